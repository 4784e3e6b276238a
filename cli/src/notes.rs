//! Standard error, which results and errors both write to.

use std::fmt::Display;
use std::io::{self, Write};

use rstore_core::without_credentials;

/// A note for the user. Work goes on if nobody is reading.
pub fn say(line: impl Display) {
    let _ = io::stderr().write_all(without_credentials(&format!("{line}\n")).as_bytes());
}

pub fn note(text: String) {
    say(format!("note: {text}"));
}

pub fn say_has_no_recipe(member: &rstore_core::ObjectId) {
    note(format!(
        "{} has no recipe here, so what its inputs were built from may be missing",
        member.name
    ));
}

pub fn announce(changed: &rstore_core::modules::Changed) {
    rstore_builder::host::announce(changed)
        .into_iter()
        .for_each(note);
}
