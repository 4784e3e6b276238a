//! Questions about targets. None builds anything.

mod facts;
mod logs;
mod verify;
mod why;

pub use facts::ObjectFacts;
pub use logs::Logs;
pub use verify::{Verified, verify};
pub use why::{Dependency, Mention, why};
