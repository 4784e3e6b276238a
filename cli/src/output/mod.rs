//! Results on standard output, notes on standard error, and the way figures are shown.

pub mod forecast;
pub mod help;
pub mod markdown;

pub mod progress;
pub mod trace;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rstore_core::{Address, ObjectId, Store, without_credentials};

use crate::error::{CommandError, Result};
pub use crate::notes::say;

/// A result may quote a recipe, or a record that an earlier rstore wrote.
pub fn print(line: impl Display) -> Result {
    writeln!(io::stdout(), "{}", without_credentials(&line.to_string())).map_err(output_failed)
}

pub fn output_failed(error: io::Error) -> CommandError {
    match error.kind() {
        // The reader has all that it wants.
        io::ErrorKind::BrokenPipe => CommandError::silent(0),
        _ => CommandError::failed(format!("cannot write the result: {error}")),
    }
}

pub fn print_json(value: &serde_json::Value) -> Result {
    print(format!("{value:#}"))
}

/// Prints rows with their columns lined up.
pub fn print_table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    rows.iter().try_for_each(|row| {
        let line: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        print(line.trim_end())
    })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f32()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn date(seconds_since_1970: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799;
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds_since_1970.min(END_OF_9999));
    humantime::format_rfc3339_seconds(time).to_string()
}

/// One word for a POSIX shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.replace('\0', ""), Into::into)
}

/// rstore with these arguments, as a user could paste it.
pub fn shell_line(arguments: impl IntoIterator<Item = String>) -> String {
    // `#` and `=` are plain inside a word, though shlex would quote them.
    let is_plain = |word: &str| {
        quoted(&word.replace(['#', '=', ','], "x")).len() == word.len() && !word.starts_with('#')
    };
    let words = arguments.into_iter();
    let words = words.map(|word| if is_plain(&word) { word } else { quoted(&word) });
    format!("rstore {}", joined(words, " "))
}

/// This run's own command line, for records.
pub fn command_typed() -> String {
    let words = std::env::args_os().skip(1);
    let shown = words.map(|word| Address::from(&*word.to_string_lossy()).to_string());
    shell_line(shown.map(|word| without_credentials(&word).into_owned()))
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// Objects' paths, one a line or under `key`.
pub fn print_paths(json: bool, key: &str, store: &Store, objects: &[ObjectId]) -> Result {
    let paths: Vec<PathBuf> = objects.iter().map(|id| store.path(id)).collect();
    match json {
        true => print_json(&serde_json::json!({key: paths})),
        false => paths.iter().try_for_each(|path| print(path.display())),
    }
}
