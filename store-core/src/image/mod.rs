//! Closures as images, in which they run from a place other than this store.

mod oci;
mod squashfs;

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::tree::manifest::{File, Node};
use crate::tree::relocate::{Converted, Form};
use crate::{Error, Layout, Manifest, ObjectId, Result, Store, format};

/// Some objects' closure as `store/HASH-NAME`, and a link `NAME` to each of those objects.
pub struct Image {
    root: PathBuf,
    tops: Vec<ObjectId>,
    members: Vec<Member>,
}

struct Member {
    id: ObjectId,
    manifest: Manifest,
    path: PathBuf,
    here: Form,
    there: Form,
}

enum Entry<'a> {
    Folder,
    Link(PathBuf),
    File(Content<'a>),
}

/// Opens its file at the first read and closes it at the end, since an image has thousands.
struct Content<'a> {
    member: &'a Member,
    file: &'a File,
    path: PathBuf,
    opened: Option<Converted<'a>>,
    left: u64,
}

const FOLDER_MODE: u16 = 0o755;

impl Content<'_> {
    fn mode(&self) -> u16 {
        if self.file.executable { 0o555 } else { 0o444 }
    }
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            return Ok(0);
        }
        let mut opened = match self.opened.take() {
            Some(opened) => opened,
            None => (self.file.open(&self.path, &self.member.here)?)
                .into_reader(self.file.size, &self.member.there),
        };
        let count = opened.by_ref().take(self.left).read(buffer)?;
        self.left -= count as u64;
        self.opened = Some(opened).filter(|_| self.left > 0);
        Ok(count)
    }
}

impl Image {
    /// `root` is where its users will find it.
    pub fn new(store: &Store, tops: &[ObjectId], root: &Path) -> Result<Self> {
        let invalid = |rule: &'static str| Error::Invalid {
            what: "place for an image",
            text: root.display().to_string(),
            rule,
        };
        let is_plain = |part: Component<'_>| matches!(part, Component::Normal(_));
        let there = Layout::new(root.components().collect::<PathBuf>());
        if !root.is_absolute() || !root.components().skip(1).all(is_plain) {
            return Err(invalid("give an absolute path without `..`"));
        }
        if format::flaw_in_path(&there).is_some() {
            return Err(invalid("use at most 90 letters, digits and /+-._@"));
        }
        let mut tops = tops.to_vec();
        tops.sort_by(|one, other| one.name.cmp(&other.name));
        tops.dedup();
        let is_taken = |id: &&ObjectId| {
            id.name.as_str() == "store" || tops.iter().any(|top| top != *id && top.name == id.name)
        };
        if let Some(id) = tops.iter().find(is_taken) {
            return Err(Error::Invalid {
                what: "name in this image",
                text: id.name.to_string(),
                rule: "each target needs a name of its own, other than `store`",
            });
        }
        tops.iter()
            .try_for_each(|id| store.roots().hold_usable(id))?;
        let member = |id: ObjectId| {
            store.verifier().require_sound(&id)?;
            store.publisher().require_no_key(&id, None)?;
            Ok(Member {
                manifest: store.manifest(&id)?,
                path: store.path(&id),
                here: store.form_of(&id),
                there: Form::on_disk(&there.objects(), id.hash),
                id,
            })
        };
        let closure = store.closure(&tops)?.into_iter();
        Ok(Self {
            members: closure.map(member).collect::<Result<_>>()?,
            root: there.root().to_owned(),
            tops,
        })
    }

    /// Paths start from the image's root, and a folder comes before what it holds.
    fn entries(&self) -> impl Iterator<Item = (PathBuf, Entry<'_>)> {
        let place = |id: &ObjectId| Path::new("store").join(id.to_string());
        let links = self.tops.iter();
        let links = links.map(move |id| (id.name.as_str().into(), Entry::Link(place(id))));
        let objects = self.members.iter().flat_map(move |member| {
            member.manifest.entries.iter().map(move |(path, node)| {
                let entry = match node {
                    Node::Directory => Entry::Folder,
                    Node::Symlink(target) => Entry::Link(OsStr::from_bytes(target).into()),
                    Node::File(file) => Entry::File(Content {
                        member,
                        file,
                        path: path.under(&member.path),
                        opened: None,
                        left: member.there.size_of(file.size, file.sites.as_deref()),
                    }),
                };
                (path.under(&place(&member.id)), entry)
            })
        });
        links
            .chain([("store".into(), Entry::Folder)])
            .chain(objects)
    }
}
