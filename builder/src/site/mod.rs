//! A site as `site.toml` declares it, and answers about what a store has deployed.

mod adopt;
mod apply;
mod change;
mod contents;
mod file;
mod inventory;
mod modules;
mod orders;
mod plan;
mod search;
mod state;
#[cfg(test)]
mod tests;

pub use adopt::{Adopted, adopt};
pub use apply::Apply;
pub use change::Change;
pub use contents::{Contents, Found, Sought};
pub use file::SiteFile;
pub use inventory::{Deployed, Inventory, ListedModule, ListedObject, ListedProfile, objects};
pub use orders::Order;
pub use search::{Findings, Hit, Unknown, search};
