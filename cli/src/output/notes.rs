//! Standard error, which results and errors both write to.

use std::fmt::Display;
use std::io::{self, Write};

use rstore_core::without_credentials;

/// A note for the user. Work goes on if nobody is reading.
pub fn say(line: impl Display) {
    let _ = io::stderr().write_all(without_credentials(&format!("{line}\n")).as_bytes());
}
