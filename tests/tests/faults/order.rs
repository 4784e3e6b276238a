//! A kill does not model a power cut, so the order of flushes and renames is read from a trace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rstore_tests::{Site, tool};

use crate::{FROM, site_with_cache};

/// What is under these may be lost without harm.
const SCRATCH: [&str; 7] = [
    "work",
    "downloads",
    "logs",
    "last",
    "roots/running",
    "roots/unfinished",
    "logical",
];

/// Runs a command, and fails where a power cut could leave a name without what it stands for.
/// Returns the names that it published.
fn published_in_order(site: &Site, command: &str) -> Vec<PathBuf> {
    let strace = tool("/usr/bin/strace", "strace");
    let calls = "write,pwrite64,openat,mkdir,symlink,linkat,fsync,syncfs,rename,renameat2";
    site.sh(&format!(
        "{strace} -fzy -s0 -qq -e trace={calls} -o trace bash -c 'rstore {command}'"
    ))
    .ok();
    let is_kept = |path: &Path| {
        let inside = path.strip_prefix(&site.store);
        inside.is_ok_and(|inside| !SCRATCH.iter().any(|folder| inside.starts_with(folder)))
    };
    // Files and folders that have changed, and folders that hold a new name, since their flush.
    let (mut changed, mut renamed_in) = (BTreeSet::<PathBuf>::new(), BTreeSet::<PathBuf>::new());
    let mut published = Vec::new();
    for line in site.read("trace").lines() {
        let Some((call, arguments)) = line.split_once('(') else {
            continue;
        };
        let named: Vec<&Path> = arguments
            .split('"')
            .skip(1)
            .step_by(2)
            .map(Path::new)
            .collect();
        let opened = PathBuf::from(arguments.split(['<', '>']).nth(1).unwrap_or_default());
        let folder = named
            .last()
            .and_then(|path| path.parent())
            .map(Path::to_owned);
        match call.rsplit(' ').next().unwrap() {
            "write" | "pwrite64" => drop(changed.insert(opened)),
            "openat" if !arguments.contains("O_CREAT") => {}
            "openat" | "mkdir" | "symlink" | "linkat" => changed.extend(folder),
            "fsync" => drop((changed.remove(&opened), renamed_in.remove(&opened))),
            "syncfs" => (changed, renamed_in) = Default::default(),
            "rename" | "renameat2" if is_kept(named[1]) => {
                let unflushed = changed.iter().find(|path| path.starts_with(named[0]));
                assert_eq!(unflushed, None, "at {line}");
                // A build's record, a link or a profile must not outlast the object that it names.
                let names_an_object = ["records/builds", "roots", "generations", "profiles"];
                if names_an_object
                    .iter()
                    .any(|it| named[1].starts_with(site.store.join(it)))
                {
                    assert!(!renamed_in.contains(&site.store.join("store")), "at {line}");
                }
                if named[1].starts_with(site.store.join("store")) {
                    assert!(
                        !renamed_in.contains(&site.store.join("manifests")),
                        "at {line}"
                    );
                }
                renamed_in.extend(folder);
                published.push(named[1].strip_prefix(&site.store).unwrap().to_owned());
            }
            _ => {}
        }
    }
    assert_eq!(renamed_in, BTreeSet::new(), "never flushed by {command}");
    published
}

#[test]
fn data_is_flushed_then_renamed_then_its_folder_is_flushed_and_only_then_is_it_recorded() {
    let site = site_with_cache(&["new"]);
    site.sh("mkdir many; for n in {1..100}; do echo $n > many/$n; done")
        .ok();
    for (command, last) in [
        ("build .#app -j1", "records/builds"),
        ("add many", "store"),
        (&format!("pull $(cat new.name) {FROM}"), "store"),
        ("profile install .#app", "profiles"),
    ] {
        let published = published_in_order(&site, command);
        let place = |folder: &str| {
            published
                .iter()
                .rposition(|path| path.starts_with(folder))
                .unwrap()
        };
        assert!(
            place("manifests") < place("store") && place("store") <= place(last),
            "{published:?}"
        );
    }
}
