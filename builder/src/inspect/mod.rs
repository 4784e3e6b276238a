//! Questions about one target. None builds anything.

mod facts;
mod logs;
mod why;

pub use facts::ObjectFacts;
pub use logs::Logs;
pub use why::{Dependency, Mention, why};
