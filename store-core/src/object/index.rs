//! The SQLite index, which says where a file's bytes already lie in the store.
//!
//! It only gives hints: each is checked before use, and the manifests can rebuild it all.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::id::hash::Digest;
use crate::tree::manifest::Keyed;
use crate::{Error, ObjectId, Result, Store, TreePath, disk};

/// Files to look up at a time, which bounds the memory that the answers take.
pub(crate) const BATCH: usize = 1 << 16;

/// An object, and a path in it.
type Place = (String, Vec<u8>);

fn open(store: &Store) -> Result<Connection> {
    let path = store.layout.index();
    if !path.exists() {
        store.open_to_append(&path)?;
    }
    // SQLite takes a file system without locks for a database that is always busy.
    let locking = if store.locks().takes_locks()? {
        "unix"
    } else {
        "unix-none"
    };
    let mut connection = Connection::open_with_flags_and_vfs(&path, OpenFlags::default(), locking)?;
    connection.busy_timeout(Duration::from_secs(600))?;
    // Never WAL, which needs one host: even a local disk may be exported by NFS.
    connection.pragma_update(None, "journal_mode", "delete")?;
    // An index that a power cut has damaged is made again.
    connection.pragma_update(None, "synchronous", "off")?;
    if !connection.table_exists(None, "files")? {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(
            "CREATE TABLE IF NOT EXISTS files (
                 key BLOB NOT NULL, object TEXT NOT NULL, path BLOB NOT NULL,
                 PRIMARY KEY (key, object)
             ) WITHOUT ROWID",
        )?;
        for id in store
            .objects()?
            .into_iter()
            .filter(|id| !store.is_borrowed(id))
        {
            // `verify` reports a manifest that cannot be read.
            if let Ok(manifest) = store.manifest(&id) {
                insert(&transaction, &id, &manifest.by_sharing_key(id.hash))?;
            }
        }
        transaction.commit()?;
    }
    Ok(connection)
}

fn find(connection: &mut Connection, keys: &[Digest]) -> rusqlite::Result<Vec<Vec<Place>>> {
    let transaction = connection.transaction()?;
    let mut query =
        transaction.prepare_cached("SELECT object, path FROM files WHERE key = ? LIMIT 16")?;
    // In the table's order, so that each of its pages is read once.
    let mut order: Vec<usize> = (0..keys.len()).collect();
    order.sort_unstable_by_key(|at| keys[*at].0);
    let mut found = vec![Vec::new(); keys.len()];
    for at in order {
        let rows = query.query_map([keys[at].0], |row| Ok((row.get(0)?, row.get(1)?)))?;
        found[at] = rows.collect::<rusqlite::Result<_>>()?;
    }
    Ok(found)
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Index(error.into())
    }
}

/// Whether the fault is in the file, and not in the disk under it or in another's use of it.
fn is_damage(error: &rusqlite::Error) -> bool {
    use ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};

    // Without a code, a row did not hold what was written.
    let code = error.sqlite_error_code();
    matches!(code, None | Some(DatabaseCorrupt | NotADatabase | Unknown))
}

fn insert(connection: &Connection, id: &ObjectId, files: &[Keyed<'_>]) -> rusqlite::Result<()> {
    let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO files VALUES (?, ?, ?)")?;
    let object = id.to_string();
    for Keyed { key, path, .. } in files {
        insert.execute((key.0, &object, path.as_path().as_os_str().as_bytes()))?;
    }
    Ok(())
}

/// Where the store already has some bytes.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn index(&self) -> Index<'_> {
        Index { store: self }
    }
}

impl Index<'_> {
    /// For each sharing key, some files that should have those bytes.
    pub(crate) fn find_files(
        &self,
        keys: impl Iterator<Item = Digest>,
    ) -> Result<Vec<Vec<PathBuf>>> {
        let keys: Vec<Digest> = keys.collect();
        let rows = self.with_index(|index| find(index, &keys))?;
        let place = |(object, path): Place| {
            let path = TreePath::new(OsString::from_vec(path)).ok()?;
            Some(path.under(&self.store.path(&object.parse().ok()?)))
        };
        Ok(rows
            .into_iter()
            .map(|row| row.into_iter().filter_map(place).collect())
            .collect())
    }

    pub(crate) fn index_object(&self, id: &ObjectId, files: &[Keyed<'_>]) -> Result<()> {
        self.with_index(|index| {
            let transaction = index.transaction_with_behavior(TransactionBehavior::Immediate)?;
            insert(&transaction, id, files)?;
            transaction.commit()
        })
    }

    pub(crate) fn unindex(&self, ids: &[ObjectId]) -> Result<()> {
        let ids = serde_json::json!(ids).to_string();
        let delete = "DELETE FROM files WHERE object IN (SELECT value FROM json_each(?))";
        self.with_index(|index| index.execute(delete, [&ids]).map(drop))
    }

    /// Makes the index again from the manifests.
    pub fn rebuild_index(&self) -> Result<()> {
        *self.store.index.lock().expect("no index user panics") = None;
        self.remove_index()?;
        self.with_index(|_| Ok(()))
    }

    fn remove_index(&self) -> Result<()> {
        for suffix in ["sqlite-wal", "sqlite-shm", "sqlite-journal", "sqlite"] {
            disk::remove_tree(&self.store.layout.index().with_extension(suffix))?;
        }
        Ok(())
    }

    fn with_index<T>(&self, act: impl Fn(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut slot = self.store.index.lock().expect("no index user panics");
        let mut attempt = || -> Result<T> {
            let mut index = slot.take().map_or_else(|| open(self.store), Ok)?;
            let value = act(&mut index)?;
            *slot = Some(index);
            Ok(value)
        };
        match attempt() {
            // A new connection also finds an index that another process has made again.
            Err(Error::Index(error)) => {
                if error.downcast_ref().is_some_and(is_damage) {
                    self.remove_index()?;
                }
                attempt()
            }
            other => other,
        }
    }
}
