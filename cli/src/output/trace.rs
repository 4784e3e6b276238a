//! What `-v` shows.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

use crate::notes::say;

/// Is given each event whole, and takes credentials out as from any note.
struct AsNotes;

impl Write for AsNotes {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        say(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start() {
    let lines = tracing_subscriber::fmt::layer().with_writer(|| AsNotes);
    let lines = lines
        .with_timer(uptime())
        .with_level(false)
        .with_target(false);
    // Other crates' events may quote a request's headers.
    let own = Targets::new().with_target("rstore", Level::DEBUG);
    tracing_subscriber::registry().with(lines).with(own).init();
}
