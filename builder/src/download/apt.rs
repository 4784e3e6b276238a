//! Debian's files through apt's own downloader, which knows the site's mirror, proxy and
//! credentials, and needs neither root nor an index.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Url;

use super::Miss;
use crate::Progress;
use crate::event::Task;
use crate::trace::Traced;

const HELPER: &str = "/usr/lib/apt/apt-helper";

/// The Debian archives in apt's settings. There are none on a host without apt.
pub(super) fn mirrors() -> &'static [String] {
    static MIRRORS: OnceLock<Vec<String>> = OnceLock::new();
    MIRRORS.get_or_init(|| {
        let arguments = [
            "indextargets",
            "--no-release-info",
            "--format",
            "$(REPO_URI)",
        ];
        let listed = Command::new("/usr/bin/apt-get").args(arguments).output();
        let listed = listed.map(|output| output.stdout).unwrap_or_default();
        let mut mirrors: Vec<String> = String::from_utf8_lossy(&listed)
            .lines()
            .filter(|uri| uri.contains("debian") && !uri.contains("security"))
            .map(str::to_owned)
            .collect();
        mirrors.sort();
        mirrors.dedup();
        mirrors
    })
}

pub(super) fn get(url: &Url, to: &Path, task: &Task<'_>) -> Result<(), Miss> {
    let cannot_run = |error: std::io::Error| Miss::Final(format!("cannot run {HELPER}: {error}"));
    let mut helper = Command::new(HELPER)
        .args(["download-file", url.as_str()])
        .arg(to)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .traced()
        .spawn()
        .map_err(cannot_run)?;
    let status = loop {
        if let Some(status) = helper.try_wait().map_err(cannot_run)? {
            break status;
        }
        let done = to.metadata().map_or(0, |file| file.len());
        task.progress(Progress::Bytes { done, total: None });
        std::thread::sleep(Duration::from_millis(50));
    };
    if status.success() {
        return Ok(());
    }
    let mut said = String::new();
    if let Some(mut errors) = helper.stderr.take() {
        let _ = errors.read_to_string(&mut said);
    }
    // "E: Failed to fetch URL  REASON". The URL may hold a password.
    let reason = said
        .lines()
        .find_map(|line| line.strip_prefix("E: ")?.split_once("  "));
    let reason = reason
        .map_or("apt could not fetch it", |(_, reason)| reason)
        .to_owned();
    Err(if reason.starts_with('4') {
        Miss::Final(reason)
    } else {
        Miss::Passing(reason)
    })
}
