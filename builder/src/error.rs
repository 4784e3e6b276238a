//! Why work failed, and what to do about it.

use std::fmt::Write;
use std::path::PathBuf;

use nix::errno::Errno;
use rstore_core::{Advice, Damage, DerivationHash, ObjectId, StoreName};
use rstore_derivations::Sha256;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
pub(crate) type AnyError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Script(Box<Failure>),
    #[error("cannot {step} for the sandbox: {}", Errno::from_raw(*errno).desc())]
    Sandbox {
        step: String,
        errno: i32,
        hint: &'static str,
    },
    #[error("cannot download {name} (SHA-256 {sha256}):{}", indented(attempts))]
    Download {
        name: String,
        sha256: Sha256,
        attempts: Vec<String>,
    },
    #[error("cannot fetch {name}:{}", indented(attempts))]
    Upstream { name: String, attempts: Vec<String> },
    #[error("cannot unpack {package}: {reason}")]
    Package { package: String, reason: String },
    #[error("cannot lock {}: {reason}", lock.display())]
    Solve { lock: PathBuf, reason: String },
    #[error(
        "{name} is not reproducible; a second build differs in:{}",
        indented(files)
    )]
    NotReproducible {
        name: StoreName,
        files: Vec<String>,
        first: PathBuf,
        second: PathBuf,
    },
    #[error("{} is damaged: {}: {}", object.name, damage.path.display(), damage.kind)]
    Damaged { object: ObjectId, damage: Damage },
    #[error("{name} was edited by hand, but {why}")]
    EditsInTheWay { name: StoreName, why: String },
    #[error("{name}: the {step} cannot be read as shell text from its line {line} on")]
    Unreadable {
        name: StoreName,
        step: String,
        line: usize,
    },
    #[error("{name} {reason}")]
    NotApplicable { name: StoreName, reason: String },
    #[error("Slurm's {0} is not on PATH")]
    NoSlurm(&'static str),
    #[error("{program} failed: {said}")]
    Slurm { program: &'static str, said: String },
    #[error("Slurm's {program} gave no answer within {} seconds", limit.as_secs())]
    SlurmSilent {
        program: &'static str,
        limit: std::time::Duration,
    },
    /// What no caller tells apart. Each line of `hint` is one next step.
    #[error("{problem}")]
    Other {
        problem: String,
        hint: String,
        blames_request: bool,
    },
    #[error("{typed} has not been built with these options")]
    NotBuilt { typed: String },
    /// Of work that went on side by side.
    #[error("several builds failed")]
    Several(Vec<Error>),
    #[error("the build was stopped")]
    Cancelled,
    #[error(transparent)]
    Recipe(#[from] rstore_derivations::Error),
    #[error(transparent)]
    Store(#[from] rstore_core::Error),
}

impl Error {
    pub(crate) fn if_any(mut errors: Vec<Self>) -> Result<()> {
        match errors.len() {
            0 | 1 => errors.pop().map_or(Ok(()), Err),
            _ => Err(Self::Several(errors)),
        }
    }

    pub(crate) fn failed(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Other {
            problem: problem.into(),
            hint: hint.into(),
            blames_request: false,
        }
    }

    pub(crate) fn wrong_request(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Other {
            problem: problem.into(),
            hint: hint.into(),
            blames_request: true,
        }
    }
}

/// A phase or a check that did not succeed.
#[derive(Debug)]
pub struct Failure {
    pub drv: DerivationHash,
    pub name: StoreName,
    pub step: String,
    pub is_check: bool,
    pub cause: String,
    pub out_of_memory: bool,
    /// The lines around the first compiler error, or else the last lines.
    pub excerpt: Vec<String>,
    pub log: PathBuf,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.is_check { "check" } else { "phase" };
        write!(
            f,
            "{}: the {kind} `{}` {}",
            self.name, self.step, self.cause
        )?;
        f.write_str(&quoted_lines(&self.excerpt))?;
        write!(f, "\n  log: {}", self.log.display())
    }
}

fn indented(lines: &[String]) -> String {
    lines.iter().fold(String::new(), |mut text, line| {
        let _ = write!(text, "\n  {line}");
        text
    })
}

impl Advice for Error {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Script(failure) if failure.out_of_memory => {
                "run it again with fewer --cores or more memory; it goes on where it stopped".to_owned()
            }
            Self::Sandbox { hint, .. } => (*hint).to_owned(),
            Self::Download { .. } => {
                "check the network and the pin (`rstore lock --update` renews a lock of packages, and with `--only URL` a hash in rstore.lock), or name a mirror under [mirrors] in the store's config.toml".to_owned()
            }
            Self::Damaged { .. } => "run `rstore verify --repair TARGET`".to_owned(),
            Self::EditsInTheWay { .. } => "`rstore shell` still has the edits; put them in the recipe, and build with --fresh".to_owned(),
            Self::Unreadable { .. } => "mend it; or, if the shell takes it, move that part into a file of its own, or give the derivation `sandbox = 1`".to_owned(),
            Self::Upstream { .. } => "check the URL and any revision, or name a mirror under [mirrors] in the store's config.toml".to_owned(),
            Self::Cancelled => "the same command goes on where it was".to_owned(),
            Self::NoSlurm(_) => "run this on a host from which jobs are submitted".to_owned(),
            Self::SlurmSilent { .. } => "try again once `scontrol ping` says that the controller is up".to_owned(),
            Self::Slurm { .. } => "check --sbatch, and [slurm] in the store's config.toml".to_owned(),
            Self::Solve { .. } => "check the packages' names, and that their repository can be reached".to_owned(),
            Self::NotReproducible { first, second, .. } => {
                format!("compare them: diff -r {} {}", first.display(), second.display())
            }
            Self::Other { hint, .. } if !hint.is_empty() => hint.clone(),
            Self::Recipe(error) => return error.hint(),
            Self::Store(error) => return error.hint(),
            _ => return None,
        })
    }

    fn blames_request(&self) -> bool {
        match self {
            Self::NotApplicable { .. } => true,
            Self::Other { blames_request, .. } => *blames_request,
            Self::Recipe(error) => error.blames_request(),
            Self::Store(error) => error.blames_request(),
            _ => false,
        }
    }
}

impl From<rstore_core::Malformed> for Error {
    fn from(error: rstore_core::Malformed) -> Self {
        Self::Store(error.into())
    }
}

/// Lines of a log, as they follow an error's message.
pub fn quoted_lines(lines: &[String]) -> String {
    lines.iter().map(|line| format!("\n  | {line}")).collect()
}
