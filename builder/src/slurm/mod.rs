//! Slurm as the distributed engine. It is reached only through its own commands, and no
//! shell ever reads a name or an argument that a user gave.

mod batch;
mod commands;
mod job;
mod journal;
mod lease;
mod nodes;
mod queue;
mod remote;
mod site;
mod sizing;
mod submission;
mod submit;
mod wait;

pub use commands::in_prolog;
pub(crate) use commands::{not_started, output_within};
pub use job::Job;
pub use journal::Ending;
pub use lease::{Lease, Term};
pub use nodes::Node;

pub use crate::flags::path_flag;
#[cfg(test)]
pub(crate) use nodes::parse as parse_nodes;
pub(crate) use nodes::{Condition, States, nodes};
pub(crate) use queue::present_jobs;
pub use queue::{cluster, ended_jobs, has_ended, hides_jobs};
pub use remote::ANSWER;
pub(crate) use remote::answer;
pub use site::Site;
pub(crate) use site::{FEW_MINUTES, Limits};
pub use submission::{JobState, Submission, Submitted};
pub(crate) use submit::Submitter;
