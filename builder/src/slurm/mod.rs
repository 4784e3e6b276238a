//! Slurm as the distributed engine. It is reached only through its own commands, and no
//! shell ever reads a name or an argument that a user gave.

mod batch;
mod commands;
mod job;
mod journal;
mod nodes;
mod queue;
mod remote;
mod site;
mod sizing;
mod submission;
mod submit;
mod wait;

pub(crate) use commands::{not_started, output_within};
pub use job::Job;
pub use journal::Ending;
pub use nodes::{Node, nodes};
pub use queue::{cluster, ended_jobs, has_ended, hides_jobs, present_jobs};
pub(crate) use remote::answer;
pub use remote::{ANSWER, path_flag};
pub use site::Site;
pub use submission::{JobState, Submission, Submitted};
