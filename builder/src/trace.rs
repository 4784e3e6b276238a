//! Telling `-v` of the commands that are run.

use std::process::Command;

use rstore_core::Address;

pub(crate) trait Traced {
    /// Names the program and its arguments. Its environment may hold secrets, and is left out.
    fn traced(&mut self) -> &mut Self;
}

impl Traced for Command {
    fn traced(&mut self) -> &mut Self {
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let words =
            Vec::from_iter(words.map(|it| Address::from(&*it.to_string_lossy()).to_string()));
        tracing::debug!("run {}", words.join(" "));
        self
    }
}
