//! What the end-to-end tests stand on: a scratch site, a finished command, a web server.

mod cluster;
mod daemon;
mod ran;
mod server;
mod site;
mod tools;

pub use cluster::Cluster;
pub use daemon::Daemon;
pub use ran::{Ran, run, wait_until};
pub use server::{Reply, Request, Server};
pub use site::Site;

pub use tools::{module_systems, tool, unpacked_tool};
