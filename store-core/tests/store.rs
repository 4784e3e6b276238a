//! Objects in and out of a store, and the encodings that name them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ciborium::{Value, cbor};
use rstore_core::{Error, LOGICAL_STORE, Manifest, Store, StoreName, TreePath, disk};

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> (Self, Store, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let (store, tree) = (folder.path().join("s"), folder.path().join("tree"));
        fs::create_dir(&tree).unwrap();
        (Self(folder), Store::open(&store).unwrap(), tree)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        disk::remove_tree(self.0.path()).unwrap();
    }
}

fn name(text: &str) -> StoreName {
    text.parse().unwrap()
}

fn listed(tree: &Path) -> Manifest {
    Manifest::of_source(tree, name("tree"), |_| true).unwrap()
}

#[test]
fn the_encoding_is_pinned_and_another_decoder_reads_it() {
    let (_scratch, _, tree) = Scratch::new();
    fs::write(tree.join("f"), "hi").unwrap();
    symlink("f", tree.join("l")).unwrap();
    let manifest = listed(&tree);
    let bytes = |bytes: &[u8]| Value::Bytes(bytes.to_vec());
    let digest = bytes(blake3::hash(b"hi").as_bytes());
    let expected = cbor!({"name" => "tree", "references" => [], "entries" => {
        bytes(b"") => "directory",
        bytes(b"f") => {"file" => {"digest" => digest, "size" => 2, "executable" => false}},
        bytes(b"l") => {"symlink" => bytes(b"f")},
    }});
    let mut encoded = Vec::new();
    ciborium::into_writer(&expected.unwrap(), &mut encoded).unwrap();
    assert_eq!(manifest.encode(), encoded);
    assert_eq!(
        manifest.id().to_string(),
        "97m7vp504ljt7phafg4lkh7ppmmfv5uk-tree"
    );
}

#[test]
fn a_changed_manifest_is_refused_or_is_another_object() {
    let (_scratch, _, tree) = Scratch::new();
    fs::create_dir(tree.join("ab")).unwrap();
    fs::write(tree.join("ab/cd"), LOGICAL_STORE).unwrap();
    let manifest = Manifest::of_output(&tree, name("tree"), &BTreeSet::new()).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut bytes = manifest.encode();
        let at = random.usize(..bytes.len());
        bytes[at] ^= random.u8(1..);
        if let Ok(other) = Manifest::decode(&bytes) {
            assert_ne!(other.id(), manifest.id());
            assert_eq!(other.encode(), bytes);
        }
    }
}

#[test]
fn no_path_leads_out_of_an_object() {
    for path in ["..", "a/../b", "/a", "a//b", "a/", "./a", "a\0"] {
        assert!(TreePath::new(path).is_err(), "{path:?}");
    }
}

#[test]
fn files_relocate_there_and_back() {
    let (_scratch, store, tree) = Scratch::new();
    let mut random = fastrand::Rng::with_seed(2);
    let own = name("tree").placeholder_path();
    let mut originals = Vec::new();
    for number in 0..60 {
        // Some start so that a site lies across two of the blocks that are scanned.
        let padding = [0, (256 << 10) - random.usize(..300)][number % 2];
        let pieces = [&own, LOGICAL_STORE, &LOGICAL_STORE[..50], "x\n", "\0"];
        let kinds = pieces.len() - usize::from(number % 3 > 0);
        let pieces = (0..12).map(|_| pieces[random.usize(..kinds)]);
        originals.push(" ".repeat(padding) + &pieces.collect::<String>());
        fs::write(tree.join(number.to_string()), &originals[number]).unwrap();
    }
    let manifest = Manifest::of_output(&tree, name("tree"), &BTreeSet::new()).unwrap();
    let id = store.publisher().add(&manifest, &tree).unwrap();
    let twin = store.publisher().logical_tree(&id).unwrap();
    let real = store.layout().objects().display().to_string();
    for (number, original) in originals.iter().enumerate() {
        let read = |top: &Path| fs::read_to_string(top.join(number.to_string())).unwrap();
        let logical = original.replace(&own, &id.logical_path());
        let width = if original.contains('\0') { 96 } else { 0 };
        let on_disk = logical.replace(LOGICAL_STORE, &format!("{real:/>width$}"));
        assert!(read(&twin) == logical && read(&store.path(&id)) == on_disk);
    }
    assert_eq!(store.verifier().verify(&id).unwrap(), []);
}

#[test]
fn odd_names_empty_folders_and_dangling_links_survive() {
    let (_scratch, store, tree) = Scratch::new();
    fs::write(tree.join(OsStr::from_bytes(b"caf\xe9 \n")), "").unwrap();
    fs::create_dir(tree.join("empty")).unwrap();
    symlink("nowhere", tree.join("dangling")).unwrap();
    let id = store.publisher().add(&listed(&tree), &tree).unwrap();
    assert_eq!(listed(&store.path(&id)), listed(&tree));
}

#[test]
fn a_tree_that_changes_while_it_is_added_is_not_stored() {
    let (_scratch, store, tree) = Scratch::new();
    fs::write(tree.join("f"), "old").unwrap();
    let manifest = listed(&tree);
    fs::write(tree.join("f"), "new").unwrap();
    let added = store.publisher().add(&manifest, &tree);
    assert!(matches!(added, Err(Error::WrongContent { .. })));
    assert!(
        disk::names_in(&store.layout().objects())
            .unwrap()
            .is_empty()
    );
}

#[test]
fn damage_to_a_shared_file_does_not_spread_and_a_sound_copy_repairs_it() {
    let (_scratch, store, tree) = Scratch::new();
    fs::write(tree.join("f"), "good").unwrap();
    let first = store.publisher().add(&listed(&tree), &tree).unwrap();
    let damaged = store.path(&first).join("f");
    fs::set_permissions(&damaged, fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(&damaged, "evil").unwrap();
    let inode = damaged.metadata().unwrap().ino();

    fs::write(tree.join("g"), "").unwrap();
    let second = store.publisher().add(&listed(&tree), &tree).unwrap();
    assert_eq!(store.verifier().verify(&second).unwrap(), []);
    assert!(store.verifier().repair(&first).unwrap());
    assert_eq!(fs::read_to_string(&damaged).unwrap(), "good");
    assert_ne!(damaged.metadata().unwrap().ino(), inode);
}

#[test]
fn a_root_is_taken_either_before_a_collection_decides_or_after_it_has_removed() {
    let (_scratch, writer, tree) = Scratch::new();
    let root = writer.layout().root().to_owned();
    let [early, late] = ["early", "late"].map(|text| {
        fs::write(tree.join("f"), text).unwrap();
        writer.publisher().add(&listed(&tree), &tree).unwrap()
    });
    drop(writer);
    let [builder, collector] = [(); 2].map(|()| Store::open(&root).unwrap());
    assert!(builder.roots().hold(&early).unwrap());
    std::thread::scope(|scope| {
        let mut holding = None;
        let paused = |decided: &rstore_core::Collection<'_>| {
            assert_eq!(decided.objects, std::slice::from_ref(&late));
            holding = Some(scope.spawn(|| builder.roots().hold(&late).unwrap()));
            // The kernel lists a request that waits for a lock with an arrow.
            let waiting = format!(":{} ", root.join("lock").metadata().unwrap().ino());
            let is_waiting = |line: &str| line.contains("->") && line.contains(&waiting);
            while !fs::read_to_string("/proc/locks")
                .unwrap()
                .lines()
                .any(is_waiting)
            {
                assert!(!holding.as_ref().unwrap().is_finished());
            }
        };
        collector
            .collector()
            .collect(&rstore_core::Policy::default(), paused)
            .unwrap();
        assert!(!holding.unwrap().join().unwrap());
    });
    assert_eq!(builder.verifier().verify(&early).unwrap(), []);
}
