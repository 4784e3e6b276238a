//! How a command ends badly: what happened, what to do next, and the exit status.

use std::process::ExitCode;

use console::style;
use rstore_core::Advice;

use crate::notes::say;

pub type Result<T = (), E = CommandError> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct CommandError {
    status: u8,
    /// None when there is no more to say.
    message: Option<String>,
    hints: Vec<String>,
}

impl CommandError {
    pub fn failed(message: impl ToString) -> Self {
        Self {
            message: Some(message.to_string()),
            ..Self::silent(1)
        }
    }

    pub fn wrong_request(message: impl ToString) -> Self {
        Self {
            status: 2,
            ..Self::failed(message)
        }
    }

    pub fn silent(status: u8) -> Self {
        Self {
            status,
            message: None,
            hints: Vec::new(),
        }
    }

    pub fn hint(mut self, hint: impl ToString) -> Self {
        self.hints.push(hint.to_string());
        self
    }

    pub fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            say(format!(
                "{} {message}",
                style("error:").for_stderr().red().bold()
            ));
        }
        for hint in self.hints {
            say(format!(
                "{} {hint}",
                style("hint:").for_stderr().cyan().bold()
            ));
        }
        ExitCode::from(self.status)
    }
}

impl<E: Advice> From<E> for CommandError {
    fn from(error: E) -> Self {
        Self {
            status: if error.blames_request() { 2 } else { 1 },
            message: Some(error.to_string()),
            hints: error
                .hint()
                .unwrap_or_default()
                .lines()
                .map(String::from)
                .collect(),
        }
    }
}

/// Reports all but the last error, and fails with that.
pub fn fail_with(errors: impl IntoIterator<Item = impl Into<CommandError>>) -> Result {
    let last = errors.into_iter().map(Into::into).reduce(|earlier, later| {
        earlier.report();
        later
    });
    last.map_or(Ok(()), Err)
}
