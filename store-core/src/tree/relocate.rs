//! The three forms of a file that mentions the store, and the one function between them.
//!
//! | Form    | Store directory | Its own hash |
//! |---------|-----------------|--------------|
//! | hashed  | logical         | placeholder  |
//! | logical | logical         | real         |
//! | on disk | real            | real         |

use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use serde::{Deserialize, Serialize};

use crate::ContentHash;
use crate::id::name::{LOGICAL_STORE, PLACEHOLDER};
use crate::tree::content::{Content, require};

/// Offsets in a file's hashed form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Sites {
    /// A text file may change length; any other must keep every byte in its place.
    pub text: bool,
    pub store: Vec<u64>,
    pub own: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Site {
    Store,
    Own,
}

impl Site {
    fn hashed(self) -> &'static str {
        match self {
            Self::Store => LOGICAL_STORE,
            Self::Own => PLACEHOLDER,
        }
    }

    fn hashed_length(self) -> u64 {
        self.hashed().len() as u64
    }
}

impl Sites {
    fn in_order(&self) -> Vec<(u64, Site)> {
        let store = self.store.iter().map(|at| (*at, Site::Store));
        let own = self.own.iter().map(|at| (*at, Site::Own));
        let mut sites: Vec<(u64, Site)> = store.chain(own).collect();
        sites.sort_unstable();
        sites
    }

    /// Whether the sites lie apart, and within a file of this size.
    pub fn fit(&self, size: u64) -> bool {
        let end = self.in_order().into_iter().try_fold(0, |end, (at, site)| {
            at.checked_add(site.hashed_length()).filter(|_| at >= end)
        });
        end.is_some_and(|end| end <= size)
    }
}

/// What stands at each kind of site.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    store_in_text: Vec<u8>,
    store_in_binary: Vec<u8>,
    own: String,
}

impl Form {
    pub fn hashed() -> Self {
        Self::new(Path::new(LOGICAL_STORE), PLACEHOLDER.to_owned())
    }

    pub fn logical(own: ContentHash) -> Self {
        Self::new(Path::new(LOGICAL_STORE), own.to_string())
    }

    pub fn on_disk(store: &Path, own: ContentHash) -> Self {
        Self::new(store, own.to_string())
    }

    fn new(store: &Path, own: String) -> Self {
        let store = store.as_os_str().as_bytes();
        // Leading slashes move no later byte, which keeps merged string tails and
        // length-prefixed strings right.
        let mut padded = vec![b'/'; LOGICAL_STORE.len().saturating_sub(store.len())];
        padded.extend(store);
        Self {
            store_in_text: store.to_vec(),
            store_in_binary: padded,
            own,
        }
    }

    /// How long a file is in this form.
    pub fn size_of(&self, hashed_size: u64, sites: Option<&Sites>) -> u64 {
        let count = sites
            .filter(|sites| sites.text)
            .map_or(0, |s| s.store.len());
        hashed_size - (count * (LOGICAL_STORE.len() - self.store_in_text.len())) as u64
    }

    fn bytes(&self, site: Site, text: bool) -> &[u8] {
        match site {
            Site::Store if text => &self.store_in_text,
            Site::Store => &self.store_in_binary,
            Site::Own => self.own.as_bytes(),
        }
    }
}

/// An open file in some form, which is read and written by the offsets of its hashed form.
pub(crate) struct Relocated<'a> {
    file: fs::File,
    form: &'a Form,
    text: bool,
    sites: Vec<Placed>,
}

#[derive(Clone, Copy)]
struct Placed {
    site: Site,
    hashed: u64,
    actual: u64,
}

enum Stretch {
    /// Where it starts in the file itself.
    Plain(u64),
    Within(Placed),
}

impl<'a> Relocated<'a> {
    pub fn new(file: fs::File, sites: Option<&Sites>, form: &'a Form) -> Self {
        let text = sites.is_some_and(|sites| sites.text);
        let mut shrunk = 0;
        let place = |(hashed, site): (u64, Site)| {
            let actual = hashed - shrunk;
            shrunk += site.hashed_length() - form.bytes(site, text).len() as u64;
            Placed {
                site,
                hashed,
                actual,
            }
        };
        Self {
            sites: sites
                .into_iter()
                .flat_map(Sites::in_order)
                .map(place)
                .collect(),
            file,
            form,
            text,
        }
    }

    pub fn into_file(self) -> fs::File {
        self.file
    }

    /// What lies at an offset, and for how many bytes, up to `limit`.
    fn stretch(&self, at: u64, limit: usize) -> (Stretch, usize) {
        let (before, after) = self
            .sites
            .split_at(self.sites.partition_point(|placed| placed.hashed <= at));
        let until = |end: u64| (end - at).min(limit as u64) as usize;
        let room = after.first().map_or(limit, |next| until(next.hashed));
        let Some(last) = before.last() else {
            return (Stretch::Plain(at), room);
        };
        let end = last.hashed + last.site.hashed_length();
        if at < end {
            return (Stretch::Within(*last), until(end));
        }
        let actual_end = last.actual + self.form.bytes(last.site, self.text).len() as u64;
        (Stretch::Plain(actual_end + (at - end)), room)
    }

    fn check(&self, placed: Placed) -> io::Result<()> {
        let expected = self.form.bytes(placed.site, self.text);
        let mut found = vec![0; expected.len()];
        self.file.read_exact_at(&mut found, placed.actual)?;
        require(found == expected)
    }

    /// Fails with `InvalidData` where `bytes` lack a site that they should hold.
    pub fn write(&self, start: u64, bytes: &[u8]) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            let at = start + done as u64;
            let (stretch, length) = self.stretch(at, bytes.len() - done);
            let part = &bytes[done..done + length];
            match stretch {
                Stretch::Plain(actual) => self.file.write_all_at(part, actual)?,
                Stretch::Within(placed) => {
                    require(placed.hashed_from(at).starts_with(part))?;
                    let whole = self.form.bytes(placed.site, self.text);
                    self.file.write_all_at(whole, placed.actual)?;
                }
            }
            done += length;
        }
        Ok(())
    }

    /// Has the disk start on a range that is written, so that the flush finds little left.
    pub fn start_flush(&self, range: Range<u64>) {
        let (at, length) = (range.start as i64, (range.end - range.start) as i64);
        // On Linux this advice begins the write-back of dirty pages, and keeps them.
        let _ = posix_fadvise(
            &self.file,
            at,
            length,
            PosixFadviseAdvice::POSIX_FADV_DONTNEED,
        );
    }

    /// Its `size` hashed bytes from first to last, in another form.
    pub fn into_reader(self, size: u64, to: &'a Form) -> Converted<'a> {
        Converted {
            from: self,
            to,
            rest: 0..size,
            replacement: &[],
        }
    }
}

impl Placed {
    fn hashed_from(self, at: u64) -> &'static [u8] {
        &self.site.hashed().as_bytes()[(at - self.hashed) as usize..]
    }
}

impl Content for Relocated<'_> {
    fn fill(&self, start: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            let at = start + done as u64;
            let (stretch, length) = self.stretch(at, buffer.len() - done);
            let part = &mut buffer[done..done + length];
            match stretch {
                Stretch::Plain(actual) => self.file.read_exact_at(part, actual)?,
                Stretch::Within(placed) => {
                    self.check(placed)?;
                    part.copy_from_slice(&placed.hashed_from(at)[..length]);
                }
            }
            done += length;
        }
        Ok(())
    }
}

pub(crate) struct Converted<'a> {
    from: Relocated<'a>,
    to: &'a Form,
    rest: Range<u64>,
    replacement: &'a [u8],
}

impl Read for Converted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.replacement.is_empty() {
            let limit = (self.rest.end - self.rest.start).min(buffer.len() as u64);
            match self.from.stretch(self.rest.start, limit as usize) {
                (Stretch::Plain(actual), length) => {
                    self.from
                        .file
                        .read_exact_at(&mut buffer[..length], actual)?;
                    self.rest.start += length as u64;
                    return Ok(length);
                }
                (Stretch::Within(placed), _) => {
                    self.from.check(placed)?;
                    self.rest.start += placed.site.hashed_length();
                    self.replacement = self.to.bytes(placed.site, self.from.text);
                }
            }
        }
        self.replacement.read(buffer)
    }
}
