//! What the processes on this host use of the store.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Root, RootKind};
use crate::Collector;
use crate::id::hash::HASH_LENGTH;
use crate::{ObjectId, Result, disk};

/// Linkers put a file's run path near its start.
const HEAD: u64 = 16 << 20;

struct Inspector<'a> {
    /// As the store's files name it, and as this host's kernel does.
    prefixes: BTreeSet<PathBuf>,
    by_hash: HashMap<Vec<u8>, &'a ObjectId>,
    files: HashMap<PathBuf, BTreeSet<ObjectId>>,
}

impl Collector<'_> {
    /// A root for each process that uses any of `objects`, and how many could not be inspected.
    pub(super) fn process_roots(&self, objects: &BTreeSet<ObjectId>) -> Result<(Vec<Root>, usize)> {
        let stores = [self.store].into_iter().chain(self.store.upstream());
        let named = stores.map(|store| store.layout.objects());
        let prefixes =
            named.flat_map(|named| [named.canonicalize().unwrap_or(named.clone()), named]);
        let by_hash = objects.iter().map(|id| (id.hash.to_string().into(), id));
        let mut inspector = Inspector {
            prefixes: prefixes.map(|prefix| prefix.join("")).collect(),
            by_hash: by_hash.collect(),
            files: HashMap::new(),
        };
        let (mut roots, mut closed) = (Vec::new(), 0);
        let names = disk::names_in(Path::new("/proc"))?;
        let pids = names.iter().flat_map(|name| name.parse::<u32>());
        for pid in pids.filter(|pid| *pid != std::process::id()) {
            let process = PathBuf::from(format!("/proc/{pid}"));
            match inspector.inspect(&process) {
                Ok(used) if !used.is_empty() => {
                    let command = fs::read_to_string(process.join("comm")).unwrap_or_default();
                    let name = format!("{pid} ({})", command.trim_end().escape_debug());
                    roots.push(Root::new(RootKind::Process, name, used));
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied => closed += 1,
                // Or it has ended.
                _ => {}
            }
        }
        Ok((roots, closed))
    }
}

impl Inspector<'_> {
    fn mentioned(&self, bytes: &[u8]) -> BTreeSet<ObjectId> {
        let starts = self.prefixes.iter().flat_map(|prefix| {
            let prefix = prefix.as_os_str().as_bytes();
            memchr::memmem::find_iter(bytes, prefix).map(|at| at + prefix.len())
        });
        let hashes = starts.filter_map(|at| bytes.get(at..at + HASH_LENGTH));
        hashes
            .filter_map(|hash| self.by_hash.get(hash).copied().cloned())
            .collect()
    }

    fn inspect(&mut self, process: &Path) -> io::Result<BTreeSet<ObjectId>> {
        let maps = fs::read(process.join("maps"))?;
        let mut used = self.mentioned(&maps);
        if !used.is_empty() {
            // A map shows where links led. Only the run paths in the user's own files show
            // the prefix through which the next library will be looked for.
            for line in maps.split(|byte| *byte == b'\n') {
                let path = &line[memchr::memchr(b'/', line).unwrap_or(line.len())..];
                let is_code = memchr::memmem::find(line, b" r-xp ").is_some();
                if is_code && self.mentioned(path).is_empty() {
                    used.extend(self.mentioned_in(Path::new(OsStr::from_bytes(path))));
                }
            }
        }
        for file in ["environ", "cmdline"] {
            used.extend(self.mentioned(&fs::read(process.join(file))?));
        }
        let open = fs::read_dir(process.join("fd"))?
            .flatten()
            .map(|fd| fd.path());
        for target in open.chain([process.join("cwd")]).flat_map(fs::read_link) {
            used.extend(self.mentioned(target.as_os_str().as_bytes()));
        }
        Ok(used)
    }

    fn mentioned_in(&mut self, path: &Path) -> BTreeSet<ObjectId> {
        if !self.files.contains_key(path) && path.is_file() {
            let mut head = Vec::new();
            // What cannot be read is still covered by the maps.
            let _ = File::open(path).and_then(|file| file.take(HEAD).read_to_end(&mut head));
            self.files.insert(path.to_owned(), self.mentioned(&head));
        }
        self.files.get(path).cloned().unwrap_or_default()
    }
}
