//! Keeps what a script prints, and picks out its progress and its first error.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rstore_core::{IoContext, LOGICAL_STORE, Result, Store, StoreName, disk};

use crate::Progress;

/// What one phase or check may print.
pub(crate) const MAX_OUTPUT: u64 = 1 << 30;
const MAX_LINE: usize = 1 << 20;
const SHOWN_LINES: usize = 20;
const SHOWN_BEFORE_ERROR: usize = 4;
const SHOWN_WIDTH: usize = 400;

pub(crate) struct Log {
    pub path: PathBuf,
    file: File,
    /// Each logical path, and what a reader should see in its place.
    real_paths: [(String, String); 2],
    unfinished_line: Vec<u8>,
    pub step_size: u64,
    shown: VecDeque<String>,
    found_error: bool,
}

impl Log {
    pub fn open(
        store: &Store,
        path: PathBuf,
        name: &StoreName,
        keep_earlier: bool,
    ) -> Result<Self> {
        if !keep_earlier {
            disk::remove_tree(&path)?;
        }
        let objects = store.layout().objects().display().to_string();
        Ok(Self {
            file: store.open_to_append(&path)?,
            path,
            real_paths: [
                (name.placeholder_path(), "$out".to_owned()),
                (LOGICAL_STORE.to_owned(), objects),
            ],
            unfinished_line: Vec::new(),
            step_size: 0,
            shown: VecDeque::new(),
            found_error: false,
        })
    }

    pub fn begin_step(&mut self, title: &str) -> Result<()> {
        (self.step_size, self.found_error) = (0, false);
        self.shown.clear();
        self.remark(title)
    }

    /// Adds a line of rstore's own.
    pub fn remark(&mut self, text: &str) -> Result<()> {
        self.file
            .write_all(format!("==> {text}\n").as_bytes())
            .doing("write", &self.path)
    }

    /// Takes more output, or with none the end of it. Returns the latest progress in it.
    pub fn take(&mut self, output: &[u8]) -> Result<Option<Progress>> {
        self.step_size += output.len() as u64;
        self.unfinished_line.extend(output);
        let whole = if output.is_empty() || self.unfinished_line.len() > MAX_LINE {
            self.unfinished_line.len()
        } else {
            memchr::memrchr(b'\n', &self.unfinished_line).map_or(0, |last| last + 1)
        };
        let text = String::from_utf8_lossy(&self.unfinished_line[..whole]);
        let mut text = rstore_core::without_credentials(&text).into_owned();
        self.unfinished_line.drain(..whole);
        for (logical, real) in &self.real_paths {
            text = text.replace(logical, real);
        }
        if output.is_empty() && !text.is_empty() {
            text.push('\n');
        }
        self.file
            .write_all(text.as_bytes())
            .doing("write", &self.path)?;
        text.lines().for_each(|line| self.consider(line));
        Ok(text.lines().rev().find_map(ninja_count))
    }

    fn consider(&mut self, line: &str) {
        if !self.found_error {
            self.found_error = is_compiler_error(line);
            let room = if self.found_error {
                SHOWN_BEFORE_ERROR
            } else {
                SHOWN_LINES - 1
            };
            self.shown.drain(..self.shown.len().saturating_sub(room));
        }
        if self.shown.len() < SHOWN_LINES {
            self.shown
                .push_back(line.chars().take(SHOWN_WIDTH).collect());
        }
    }

    pub fn excerpt(&self) -> Vec<String> {
        self.shown.iter().cloned().collect()
    }
}

/// The last lines of a log.
pub fn tail(path: &Path) -> Result<Vec<String>> {
    let mut end = Vec::new();
    let read = File::open(path).and_then(|mut file| {
        let size = file.metadata()?.len();
        file.seek(SeekFrom::Start(size.saturating_sub(MAX_LINE as u64)))?;
        file.take(MAX_LINE as u64).read_to_end(&mut end)
    });
    read.doing("read", path)?;
    let text = String::from_utf8_lossy(&end);
    let lines: Vec<&str> = text.lines().collect();
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter();
    Ok(last
        .map(|line| line.chars().take(SHOWN_WIDTH).collect())
        .collect())
}

fn is_compiler_error(line: &str) -> bool {
    let signs = [": error: ", ": fatal error: ", "undefined reference to"];
    line.starts_with("CMake Error") || signs.iter().any(|sign| line.contains(sign))
}

fn ninja_count(line: &str) -> Option<Progress> {
    let (done, total) = line.strip_prefix('[')?.split_once(']')?.0.split_once('/')?;
    Some(Progress::Steps {
        done: done.parse().ok()?,
        total: total.parse().ok()?,
    })
}
