//! Trying a generation outside the sandbox, and reporting how builds and tests went.

mod report;
mod script;
mod suite;

pub use report::{Built, Report};
pub use script::{Trial, Verdict};
pub use suite::{Tested, Tests};
