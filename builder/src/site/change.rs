//! One difference between a site and its file, as it is shown.

use crate::Task;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use rstore_core::StoreName;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Change {
    /// A build, a check, a fetch or a download.
    Work {
        action: String,
        name: StoreName,
        estimated_seconds: Option<u64>,
        /// For totals.
        #[serde(skip)]
        task: Task,
    },
    /// A new generation. The lists name members, and compare it with the current one.
    Install {
        profile: StoreName,
        generation: u32,
        added: Vec<StoreName>,
        changed: Vec<StoreName>,
        dropped: Vec<StoreName>,
    },
    /// To a generation that already holds what is declared.
    Switch {
        profile: StoreName,
        generation: u32,
    },
    Publish {
        module: String,
        profile: StoreName,
        /// The declared version, where that name is spent.
        instead_of: Option<String>,
    },
    /// A version's files, with the same content behind them.
    Rewrite {
        module: String,
    },
    Default {
        module: String,
        was: Option<String>,
    },
    Retire {
        module: String,
    },
    Restore {
        module: String,
    },
    Remove {
        module: String,
    },
    Spack {
        profile: StoreName,
        file: PathBuf,
    },
    Release {
        name: StoreName,
    },
    DeleteRelease {
        name: StoreName,
    },
    DeleteProfile {
        profile: StoreName,
    },
    /// In a dry run, only what could go before the other changes.
    Collect {
        generations: Vec<String>,
        objects: usize,
        bytes: u64,
    },
}

fn listed(names: &[StoreName]) -> String {
    Vec::from_iter(names.iter().map(StoreName::as_str)).join(", ")
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Work {
                action,
                name,
                estimated_seconds,
                ..
            } => {
                write!(f, "{action} {name}")?;
                let time = estimated_seconds.map(|it| Duration::from_secs(it.max(1)));
                time.map_or(Ok(()), |it| {
                    write!(f, ", about {}", humantime::format_duration(it))
                })
            }
            Self::Install {
                profile,
                generation,
                added,
                changed,
                dropped,
            } => {
                let lists = [("adds", added), ("changes", changed), ("drops", dropped)];
                let lists = lists.iter().filter(|(_, names)| !names.is_empty());
                let lists =
                    Vec::from_iter(lists.map(|(verb, it)| format!("{verb} {}", listed(it))));
                write!(
                    f,
                    "install generation {generation} of {profile}: {}",
                    lists.join("; ")
                )
            }
            Self::Switch {
                profile,
                generation,
            } => {
                write!(f, "switch {profile} to generation {generation}")
            }
            Self::Publish {
                module,
                profile,
                instead_of,
            } => {
                write!(f, "publish {module} from {profile}")?;
                let spent = instead_of.as_ref();
                spent.map_or(Ok(()), |it| write!(f, ", since {it} names other content"))
            }
            Self::Rewrite { module } => write!(f, "rewrite the files of {module}"),
            Self::Default { module, was } => {
                write!(f, "make {module} the default")?;
                let was = was.as_ref().filter(|was| *was != module);
                was.map_or(Ok(()), |was| write!(f, ", in place of {was}"))
            }
            Self::Retire { module } => write!(f, "retire {module}"),
            Self::Restore { module } => write!(f, "offer {module} again"),
            Self::Remove { module } => {
                write!(
                    f,
                    "remove {module}; programs built with it break at the next collection"
                )
            }
            Self::Spack { file, .. } => write!(f, "write {}", file.display()),
            Self::Release { name } => write!(f, "release {name}"),
            Self::DeleteRelease { name } => write!(f, "delete the release {name}"),
            Self::DeleteProfile { profile } => write!(f, "delete the profile {profile}"),
            Self::Collect {
                generations,
                objects,
                bytes,
            } => {
                write!(
                    f,
                    "collect garbage (objects: {objects}; {})",
                    ByteSize(*bytes)
                )?;
                match generations.is_empty() {
                    true => Ok(()),
                    false => write!(f, ", with the generations {}", generations.join(", ")),
                }
            }
        }
    }
}
