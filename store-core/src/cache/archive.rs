//! A cache of one closure as a `.tar.zst`, to carry across an air gap.

use std::fs::File;
use std::io;
use std::path::Path;

use walkdir::WalkDir;

use super::push::Makers;
use super::record::{CONTENTS, Record};
use super::{Cache, Folder, PublicKey, SecretKey, Top};
use crate::{Error, IoContext, Limited, ObjectId, Result, Store, StoreName, disk};

/// Its packs are compressed already.
const LEVEL: i32 = 1;
/// Its files are compressed already, so only a hostile one grows by more.
const MAX_GROWTH: u64 = 4;
const ROOM_FOR_HEADERS: u64 = 64 << 20;

/// Signed files that carry closures across an air gap.
#[derive(Clone, Copy)]
pub struct Archives<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn archives(&self) -> Archives<'_> {
        Archives { store: self }
    }
}

impl Archives<'_> {
    /// Runs `work` on an empty folder of the store's, and removes the folder.
    fn in_scratch<T>(&self, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let folder = self
            .store
            .roots()
            .temporary_in(&self.store.layout.downloads())?;
        let result = self
            .store
            .create_folder(&folder)
            .and_then(|()| work(&folder));
        disk::remove_tree(&folder)?;
        result
    }

    /// The same objects and key always give the same bytes.
    pub fn export(&self, tops: &[Top], key: &SecretKey, archive: &Path) -> Result<()> {
        self.in_scratch(|folder| {
            let cache = Cache::open(
                archive.display().to_string(),
                Box::new(Folder::new(folder)),
                Vec::new(),
            );
            cache.prepare(self.store, tops)?;
            cache.write_record(&cache.send(self.store, tops, key, Makers::LeftOut)?, key)?;
            disk::replace(archive, |temporary| {
                let mut tar = tar::Builder::new(zstd::Encoder::new(
                    disk::create_file(temporary, 0o644)?,
                    LEVEL,
                )?);
                tar.mode(tar::HeaderMode::Deterministic);
                for entry in WalkDir::new(folder).sort_by_file_name() {
                    let entry = entry?;
                    if let (true, Ok(name)) = (
                        entry.file_type().is_file(),
                        entry.path().strip_prefix(folder),
                    ) {
                        tar.append_path_with_name(entry.path(), name)?;
                    }
                }
                tar.into_inner()?.finish()?.sync_all()
            })
        })
    }

    /// Returns the objects that the archive is of.
    pub fn import(&self, archive: &Path, trusted: Vec<PublicKey>) -> Result<Vec<ObjectId>> {
        self.in_scratch(|folder| {
            let cache = Cache::open(
                archive.display().to_string(),
                Box::new(Folder::new(folder)),
                trusted,
            );
            match unpack(archive, folder) {
                // The system's errors have numbers, and zstd's and tar's have none.
                Err(error) if error.raw_os_error().is_none() => Err(Error::BadArchive {
                    path: archive.to_owned(),
                    reason: error.to_string(),
                }),
                other => other.doing("unpack", archive),
            }?;
            cache.exists()?;
            let Some(Record::Contents {
                tops,
                builds,
                checks,
            }) = cache.read_record(CONTENTS, &cache.trusted)?
            else {
                return Err(Error::Invalid {
                    what: "archive of rstore's",
                    text: archive.display().to_string(),
                    rule: "`rstore export` writes one",
                });
            };
            let outputs: Vec<Option<ObjectId>> = builds
                .iter()
                .map(|key| cache.built(*key))
                .collect::<Result<_>>()?;
            cache.pull(self.store, &tops, &Default::default(), &|_, _| ())?;
            cache.correct(self.store)?;
            for (key, output) in builds.into_iter().zip(outputs) {
                output.map_or(Ok(()), |output| {
                    self.store.records().adopt_build(key, &output)
                })?;
            }
            for (keys, output) in checks {
                keys.into_iter()
                    .try_for_each(|key| self.store.records().record_check(key, &output))?;
            }
            Ok(tops)
        })
    }
}

fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    let file = File::open(archive)?;
    let limit = file.metadata()?.len() * MAX_GROWTH + ROOM_FOR_HEADERS;
    let refusal = format!(
        "it holds over {MAX_GROWTH} times its size, plus {} MiB",
        ROOM_FOR_HEADERS >> 20
    );
    let contents = Limited::new(zstd::Decoder::new(file)?, limit, refusal);
    for entry in tar::Archive::new(contents).entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let is_name =
            |part: &str| part.parse::<StoreName>().is_ok() || part.parse::<ObjectId>().is_ok();
        let is_plain = name
            .to_str()
            .is_some_and(|name| name.splitn(2, '/').all(is_name));
        if !is_plain || !entry.header().entry_type().is_file() {
            return Err(io::Error::other(format!(
                "{name:?} is not a file of a cache"
            )));
        }
        let place = folder.join(name);
        std::fs::create_dir_all(place.parent().unwrap_or(folder))?;
        io::copy(&mut entry, &mut disk::create_file(&place, 0o644)?)?;
    }
    Ok(())
}
