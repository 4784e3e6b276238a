//! Files that hold checksums of their own bytes, which relocation would break.

use std::fs::File;
use std::io;
use std::path::Path;

use memchr::memmem;

use crate::disk;
use crate::tree::content::Content;
use crate::tree::relocate::Sites;

/// gzip, xz, zstd, lz4, lzip, 7z and PNG. Each leaves what it cannot shorten as it is.
const COMPRESSED: [&[u8]; 7] = [
    b"\x1f\x8b\x08",
    b"\xfd7zXZ\0",
    b"\x28\xb5\x2f\xfd",
    b"\x04\x22\x4d\x18",
    b"LZIP\x01",
    b"7z\xbc\xaf\x27\x1c",
    b"\x89PNG\r\n",
];
const TAR_BLOCK: u64 = 512;
const PIECE: u64 = 1 << 20;
/// As much of a zip's headers as is looked at.
const ZIP_HEADER: u64 = 10;

/// Whether a checksum in the file covers one of its sites.
pub(crate) fn covers(path: &Path, size: u64, sites: &Sites) -> io::Result<bool> {
    let file = disk::open_regular(path)?;
    let offsets: Vec<u64> = sites.store.iter().chain(&sites.own).copied().collect();
    let read = |start: u64, length: u64| file.piece(start, length.min(size - start));
    let is_tar_header = |start: u64| -> io::Result<bool> {
        Ok(read(start, TAR_BLOCK)?.get(257..262) == Some(b"ustar"))
    };
    let head = read(0, 8)?;
    if COMPRESSED.iter().any(|magic| head.starts_with(magic)) {
        return Ok(true);
    }
    if sites.text {
        return Ok(false);
    }
    if is_tar_header(0)? {
        for at in &offsets {
            if is_tar_header(at / TAR_BLOCK * TAR_BLOCK)? {
                return Ok(true);
            }
        }
    }
    let zips = zips_in(&file, size)?;
    let is_inside = |at: &u64| zips.iter().any(|(start, end)| (start..end).contains(&at));
    Ok(offsets.iter().any(is_inside))
}

/// From first member to closing record. A zip may follow a script or a program, or lie in a tar.
fn zips_in(file: &File, size: u64) -> io::Result<Vec<(u64, u64)>> {
    let (mut zips, mut start) = (Vec::new(), None);
    for offset in (0..size).step_by(PIECE as usize) {
        let bytes = file.piece(offset, (PIECE + ZIP_HEADER).min(size - offset))?;
        for at in memmem::find_iter(&bytes, b"PK").take_while(|at| (*at as u64) < PIECE) {
            match bytes[at + 2..] {
                // With a version and a method, unlike the constant in a program that reads zips.
                [3, 4, 10..=63, 0 | 3, _, _, 0..=99, 0, ..] => {
                    start.get_or_insert(offset + at as u64);
                }
                [5, 6, 0, 0, 0, 0, ..] | [5, 6, 0xff, 0xff, ..] => {
                    // A zip in a zip closes first, and the outer one goes on.
                    let start = start.take().or(zips.last().map(|(start, _)| *start));
                    zips.extend(start.map(|start| (start, offset + at as u64)));
                }
                _ => {}
            }
        }
    }
    Ok(zips)
}

#[test]
fn only_a_path_under_a_checksum_is_refused() {
    use crate::{Manifest, StoreName};

    let name: StoreName = "a".parse().unwrap();
    let out = name.placeholder_path().into_bytes();
    let zip = |text: &[u8]| [b"PK\x03\x04\x0a\0\0\0\0\0", text, b"PK\x05\x06\0\0\0\0"].concat();
    let tar = |link: &[u8], text: &[u8]| {
        let mut header = [0; 512];
        header[157..157 + link.len()].copy_from_slice(link);
        header[257..262].copy_from_slice(b"ustar");
        [&header, text].concat()
    };
    let far = vec![0; PIECE as usize - 3];
    for (bytes, is_refused) in [
        (zip(&out), true),
        ([far, zip(&out)].concat(), true),
        (zip(&[zip(b"inner"), out.clone()].concat()), true),
        (tar(b"", &zip(&out)), true),
        (tar(&out[..100], b""), true),
        ([b"\x28\xb5\x2f\xfd", &out[..]].concat(), true),
        ([b"#!", &out[..], &zip(b"app")].concat(), false),
        ([b"PK\x03\x04\0", &out[..], b"PK\x05\x06\0"].concat(), false),
        (tar(b"", &out), false),
    ] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("bundle"), &bytes).unwrap();
        let listed = Manifest::of_output(folder.path(), name.clone(), &Default::default());
        let said = listed.err().map(|error| error.to_string());
        let expected = is_refused.then_some(true);
        let names_it = said.map(|said| said.contains("bundle") && said.contains("checksum"));
        assert_eq!(names_it, expected, "{}", bytes.len());
    }
}
