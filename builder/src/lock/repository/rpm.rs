//! Reading an RPM repository's `repodata`.

use serde::Deserialize;

use super::distrust::Distrust;
use super::remote::{Hash, Remote, unpacked, whole};
use super::{Listing, Need, Package};
use crate::error::AnyError;

const SIGNS: [(&str, &str); 5] = [
    ("LT", "<"),
    ("LE", "<="),
    ("EQ", "="),
    ("GE", ">="),
    ("GT", ">"),
];

#[derive(Deserialize)]
struct Index {
    data: Vec<Data>,
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "@type")]
    kind: String,
    checksum: Option<Checksum>,
    location: Location,
}

#[derive(Deserialize)]
struct Location {
    #[serde(rename = "@href")]
    file: String,
}

#[derive(Deserialize)]
struct Primary {
    #[serde(default)]
    package: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    arch: String,
    version: Entry,
    checksum: Checksum,
    location: Location,
    format: Relations,
}

#[derive(Deserialize)]
struct Checksum {
    #[serde(rename = "@type")]
    kind: String,
    #[serde(rename = "$text")]
    digits: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Relations {
    provides: Entries,
    requires: Entries,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entries {
    entry: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@flags")]
    flags: String,
    #[serde(rename = "@epoch")]
    epoch: Option<String>,
    #[serde(rename = "@ver")]
    version: Option<String>,
    #[serde(rename = "@rel")]
    release: Option<String>,
}

impl Data {
    fn hash(&self) -> Result<Hash<'_>, Distrust> {
        match self.checksum.as_ref().map(|it| (&*it.kind, &*it.digits)) {
            Some(("sha256", digits)) => Ok(Hash::Sha256(digits)),
            Some(("sha512", digits)) => Ok(Hash::Sha512(digits)),
            _ => Err(Distrust::new(
                format!("its repomd.xml has no SHA-256 of {}", self.location.file),
                "its owner must run `createrepo_c --checksum sha256`",
            )),
        }
    }
}

impl Entry {
    fn version(&self) -> Option<String> {
        let epoch = self.epoch.iter().filter(|epoch| *epoch != "0");
        let mut text: String = epoch.map(|epoch| format!("{epoch}:")).collect();
        text += self.version.as_ref()?;
        text.extend(self.release.iter().map(|release| format!("-{release}")));
        Some(text)
    }

    /// Of RPM's boolean needs, only `(A or B)` is read. No repository offers the others by name.
    fn choices(&self) -> Vec<Need> {
        let inside = self
            .name
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'));
        let choice = |text: &str| {
            let (name, bound) = match text.split_whitespace().collect::<Vec<&str>>()[..] {
                [name] => (name, None),
                [name, sign, version] => {
                    let (_, sign) = SIGNS.into_iter().find(|(_, known)| *known == sign)?;
                    (name, Some((sign, version.to_owned())))
                }
                _ => return None,
            };
            Some(Need {
                name: name.to_owned(),
                bound,
            })
        };
        let choices = inside.and_then(|inside| inside.split(" or ").map(choice).collect());
        choices.unwrap_or_else(|| vec![self.need()])
    }

    fn need(&self) -> Need {
        let sign = SIGNS.into_iter().find(|(flags, _)| *flags == self.flags);
        Need {
            name: self.name.clone(),
            bound: sign.map(|(_, allowed)| allowed).zip(self.version()),
        }
    }
}

pub(super) fn packages(remote: &Remote<'_>, repository: usize) -> Result<Listing, AnyError> {
    const TOP: &str = "repodata/repomd.xml";
    let (index, signer) = match &remote.keyring {
        Some(keyring) => {
            (remote.read_signed(keyring, TOP, ".asc")).map(|(it, by)| (it, Some(by)))?
        }
        None => (whole(remote.fetch(TOP)?, TOP)?, None),
    };
    let index: Index = quick_xml::de::from_reader(&*index)?;
    let primary = index.data.iter().find(|data| data.kind == "primary");
    let primary = primary.ok_or("its repomd.xml names no primary list")?;
    let name = &primary.location.file;
    let mut file = remote.fetch(name)?;
    if signer.is_some() {
        primary.hash()?.require_of(&mut file, name)?;
    }
    let primary: Primary = quick_xml::de::from_reader(unpacked(file, name)?)?;
    let listed = primary.package.into_iter();
    let listed = listed.filter(|listed| matches!(listed.arch.as_str(), "x86_64" | "noarch"));
    let package = |listed: Listed| {
        let Relations { provides, requires } = listed.format;
        let provides = provides.entry.iter();
        Package {
            name: listed.name,
            version: listed.version.version().unwrap_or_default(),
            repository,
            file: listed.location.file,
            sha256: (listed.checksum.kind == "sha256").then_some(listed.checksum.digits),
            provides: provides.map(|it| (it.name.clone(), it.version())).collect(),
            needs: requires.entry.iter().map(Entry::choices).collect(),
            compare,
        }
    };
    Ok((listed.map(package).collect(), signer))
}

/// Releases count only where both sides give one.
fn compare(one: &str, other: &str) -> std::cmp::Ordering {
    let has_releases = one.contains('-') && other.contains('-');
    let [one, other] = [one, other].map(|text| match text.rsplit_once('-') {
        Some((version, _)) if !has_releases => version,
        _ => text,
    });
    rpm_version::rpm_evr_compare(one, other)
}
