//! Why what a repository serves is not believed.

#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(super) struct Distrust {
    pub problem: String,
    pub hint: &'static str,
}

impl Distrust {
    pub fn new(problem: impl Into<String>, hint: &'static str) -> Self {
        let problem = problem.into();
        Self { problem, hint }
    }

    pub fn changed(problem: String) -> Self {
        let hint = "a mirror may be half updated, so try again later; if it stays so, tell the repository's owner";
        Self { problem, hint }
    }
}
