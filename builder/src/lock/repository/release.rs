//! A DEB repository's `Release`, which is what its key signs.

use std::time::SystemTime;

use deb822_fast::{Deb822, Paragraph};

use super::distrust::Distrust;
use super::openpgp::day;
use super::remote::Hash;
use crate::error::AnyError;

pub(super) struct Release(Paragraph);

impl Release {
    pub fn parse(text: &str) -> Result<Self, AnyError> {
        let first = Deb822::iter_paragraphs_from_reader(text.as_bytes()).next();
        Ok(Self(first.ok_or("its Release is empty")??))
    }

    /// One key signs all of an archive's suites, so a signature does not tell them apart.
    pub fn require_suite(&self, suite: &str) -> Result<(), Distrust> {
        let names = ["Suite", "Codename"].map(|field| self.0.get(field));
        let names = Vec::from_iter(names.into_iter().flatten().map(str::trim));
        let is_it = |name: &&str| *name == suite || suite.split('/').next() == Some(name);
        match names.is_empty() || names.iter().any(is_it) {
            true => Ok(()),
            false => Err(Distrust::new(
                format!("the Release of {suite} is that of {}", names.join(" or ")),
                "if that is the suite you want, call it so in `repositories`",
            )),
        }
    }

    /// An old Release keeps its good signature, and would hide every fix since.
    pub fn require_current(&self, now: SystemTime) -> Result<(), Distrust> {
        let Some(until) = self.0.get("Valid-Until").map(str::trim) else {
            return Ok(());
        };
        let in_gmt = until.replace("UTC", "GMT").replace("+0000", "GMT");
        let problem = match httpdate::parse_http_date(&in_gmt) {
            Ok(end) if now < end => return Ok(()),
            Ok(end) => format!("its Release was valid only until {}", day(end)),
            Err(_) => format!("its Release is valid until {until:?}, which is no date in UTC"),
        };
        Err(Distrust::new(
            problem,
            "use a mirror that is up to date; for a snapshot, write \"deb [check-valid-until=no] URL SUITE COMPONENT\"",
        ))
    }

    pub fn hash_of(&self, file: &str) -> Option<Hash<'_>> {
        let find = |field: &str| {
            let mut lines = self.0.get(field)?.lines();
            lines.find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
                [digits, _size, name] if name == file => Some(digits),
                _ => None,
            })
        };
        (find("SHA256").map(Hash::Sha256)).or_else(|| find("SHA512").map(Hash::Sha512))
    }
}

#[test]
fn a_release_serves_only_its_own_suite_until_its_date_and_by_strong_hashes() {
    let release = Release::parse(
        "Suite: unstable\nCodename: sid\nValid-Until: Fri, 06 Nov 2026 08:08:01 UTC\n\
         MD5Sum:\n 0a 1 weak\n 0b 1 a/Packages\nSHA256:\n 1a   9 a/Packages.xz\n 1b  10 a/Packages\n",
    )
    .unwrap();
    assert!(release.require_suite("sid").is_ok() && release.require_suite("unstable").is_ok());
    assert!(release.require_suite("trixie").is_err());
    let at = |time| release.require_current(humantime::parse_rfc3339(time).unwrap());
    assert!(at("2026-11-06T08:08:00Z").is_ok());
    let late = at("2026-11-06T08:08:01Z").unwrap_err();
    assert!(late.problem.ends_with("until 2026-11-06"));
    assert!(matches!(
        release.hash_of("a/Packages"),
        Some(Hash::Sha256("1b"))
    ));
    assert!(release.hash_of("weak").is_none());
    let vague = Release::parse("Valid-Until: soon\n").unwrap();
    assert!(vague.require_current(SystemTime::UNIX_EPOCH).is_err());
}
