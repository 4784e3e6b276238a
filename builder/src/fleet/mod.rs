//! Nodes with stores of their own: publishing a release, and bringing them to it.

mod node;
mod reach;
mod release;
mod rollout;
mod survey;
mod sync;
#[cfg(test)]
mod tests;

pub use node::{Follower, Standing, Step, standings};
pub use reach::{Access, Answer, Answers};
pub use release::{Offered, Publication};
pub use rollout::{Rollout, Switched, undo};
pub use survey::{Place, Status, Survey};
pub use sync::{Sync, Synced};
