use std::fs;
use std::os::unix::fs::symlink;

use super::*;

/// As Debian lays out MPI: a folder of its own, with a link to a library among all the others.
fn host() -> tempfile::TempDir {
    let top = tempfile::tempdir().unwrap();
    for file in ["lib/libx.so.1.2", "lib/libother.so", "x-1/include/x.h"] {
        let path = top.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, file).unwrap();
    }
    fs::create_dir(top.path().join("x-1/lib")).unwrap();
    for (link, target) in [
        ("lib/libx.so", "libx.so.1.2"),
        ("lib/libx.so.1", "libx.so.1.2"),
        ("x-1/lib/libx.so", "../../lib/libx.so.1"),
        ("x-1/others", "../lib"),
        ("x", "x-1"),
    ] {
        symlink(target, top.path().join(link)).unwrap();
    }
    top
}

fn read(path: &Path, files: &[&str]) -> Result<External, Error> {
    let declared = Declaration {
        name: "x".parse().unwrap(),
        path,
        files: &Vec::from_iter(files.iter().map(ToString::to_string)),
        version: None,
        runnable: false,
    };
    External::read(declared, &|_| Ok(()))
}

#[test]
fn it_brings_a_librarys_other_names_and_nothing_else() {
    let host = host();
    let top = host.path();
    let seen = |external: &External| -> Vec<String> {
        let inside = external.mounts.keys().flat_map(|it| it.strip_prefix(top));
        inside.map(|it| it.display().to_string()).collect()
    };
    let library = ["lib/libx.so", "lib/libx.so.1", "lib/libx.so.1.2"];
    for pattern in ["lib/libx.so", "lib/libx.*", "x/../lib/libx.so"] {
        let external = read(top, &[pattern]).unwrap();
        assert_eq!(seen(&external), library);
        assert_eq!(external.library_folders, [top.join("lib")]);
    }
    let folder = read(&top.join("x"), &[]).unwrap();
    assert_eq!(seen(&folder), [&library[..], &["x", "x-1"]].concat());
    assert_eq!(folder.library_folders, [top.join("x/lib"), top.join("lib")]);
}

#[test]
fn only_a_change_to_what_it_sees_changes_it() {
    for (file, is_seen) in [
        ("lib/libother.so", false),
        ("lib/libx.so.1.2", true),
        ("x/include/x.h", true),
        ("x/include/new.h", true),
    ] {
        let host = host();
        let before = read(&host.path().join("x"), &[]).unwrap();
        fs::write(host.path().join(file), "new").unwrap();
        let after = read(&host.path().join("x"), &[]).unwrap();
        assert_eq!(
            before.listing().id() != after.listing().id(),
            is_seen,
            "{file}"
        );
        assert_eq!(before.require_unchanged().is_err(), is_seen);
        assert_eq!(before.record.difference().is_some(), is_seen);
    }
}

#[test]
fn a_node_may_lack_what_only_builds_need() {
    let host = host();
    let record = read(host.path(), &["x/include", "lib/libx.so"])
        .unwrap()
        .record;
    fs::remove_dir_all(host.path().join("x/include")).unwrap();
    fs::remove_file(host.path().join("lib/libx.so")).unwrap();
    assert_eq!(record.difference(), None);
    fs::write(host.path().join("lib/libx.so.1.2"), "another").unwrap();
    assert!(record.difference().is_some());
}

#[test]
fn a_mistake_is_named() {
    let host = host();
    for (path, files, cause) in [
        (host.path(), &["lib/liby*"][..], "this host has no"),
        (host.path(), &["lib/["], "is not a pattern"),
        (&host.path().join("absent"), &[], "this host has no"),
        (Path::new("/usr"), &[], "much more than one package"),
        (Path::new("/"), &["usr/bin"], "much more than one package"),
        (Path::new("/etc"), &["passwd"], "cannot have the host's"),
    ] {
        let error = read(path, files).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
