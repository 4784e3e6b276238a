//! A Git revision as a tar, whose bytes depend on nothing but the revision's files.
//!
//! `git archive` would not do: it obeys `.gitattributes` and the user's settings, and its output
//! has changed between releases. The host's `git` fetches, so that the user's keys work.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rstore_core::{Address, TreePath};
use rstore_derivations::Revision;
use tar::{EntryType, Header};

use super::Mirrors;
use super::mirrors::joined;
use crate::error::AnyError;
use crate::trace::Traced;

pub(super) struct Commit {
    pub id: String,
    /// It was asked for by a name that is meant to move.
    pub is_branch: bool,
}

pub(super) struct Packer<'a, W: Write> {
    pub mirrors: &'a Mirrors,
    /// For the repositories.
    pub scratch: &'a Path,
    pub tar: tar::Builder<W>,
}

struct Repository(tempfile::TempDir);

fn is_local(url: &str) -> bool {
    url.starts_with('/') || url.starts_with("file:")
}

impl<W: Write> Packer<'_, W> {
    /// Adds the revision's files under `top`, from the first place that has it.
    pub fn pack(
        &mut self,
        urls: &[Address],
        revision: &Revision,
        top: &Path,
    ) -> Result<Commit, AnyError> {
        let mut attempts = Vec::new();
        for place in self.places(urls) {
            let repository = Repository::new(self.scratch)?;
            let fetched = match self.mirrors.offline && !is_local(place.expose()) {
                true => Err("not tried, being offline".into()),
                false => repository.fetch(place.expose(), revision.rev()),
            };
            match fetched {
                Ok(commit) => {
                    let parent = revision.submodules.then(|| urls[0].expose());
                    self.add_files(&repository, &commit.id, parent, top)?;
                    return Ok(commit);
                }
                Err(error) => attempts.push(format!("{place}: {error}")),
            }
        }
        Err(attempts.join("\n  ").into())
    }

    fn places(&self, urls: &[Address]) -> Vec<Address> {
        let mut places = Vec::new();
        for url in urls {
            for (prefix, mirrors) in &self.mirrors.prefixes {
                if let Some(rest) = url.expose().strip_prefix(prefix.expose()) {
                    places.extend(mirrors.iter().map(|it| joined(it.expose(), rest).into()));
                }
            }
        }
        [&places, urls].concat()
    }

    /// `parent` is the repository's URL, if its submodules are wanted.
    fn add_files(
        &mut self,
        repository: &Repository,
        commit: &str,
        parent: Option<&str>,
        top: &Path,
    ) -> Result<(), AnyError> {
        let listing = repository.run(&["ls-tree", "-r", "-z", commit])?;
        let mut reader = repository.git(&["cat-file", "--batch"]);
        let mut reader = reader
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut asked = reader.stdin.take().expect("it is piped");
        let mut blobs = BufReader::new(reader.stdout.take().expect("it is piped"));
        let mut lines = listing.split(|byte| *byte == 0).filter(|it| !it.is_empty());
        let added = lines.try_for_each(|line| -> Result<(), AnyError> {
            let tab = memchr::memchr(b'\t', line).ok_or("git's listing is damaged")?;
            let path = TreePath::new(OsStr::from_bytes(&line[tab + 1..]))?;
            let (path, place) = (path.as_path(), top.join(path.as_path()));
            let about: Vec<&str> = std::str::from_utf8(&line[..tab])?.split(' ').collect();
            match (&about[..], parent) {
                ([mode, "blob", id], _) => {
                    writeln!(asked, "{id}")?;
                    self.add_blob(mode, &place, &mut blobs)
                }
                ([_, _, id], Some(parent)) => {
                    let url = submodule_url(parent, &repository.submodule(commit, path)?)?;
                    let revision = Revision::new(id, true)?;
                    self.pack(&[url.into()], &revision, &place).map(drop)
                }
                // As a checkout has it.
                _ => {
                    let mut folder = header(EntryType::Directory, 0o755, 0);
                    Ok(self.tar.append_data(&mut folder, place, io::empty())?)
                }
            }
        });
        drop((asked, blobs));
        reader.wait()?;
        added
    }

    /// Takes one answer of `cat-file --batch`.
    fn add_blob(
        &mut self,
        mode: &str,
        place: &Path,
        blobs: &mut impl BufRead,
    ) -> Result<(), AnyError> {
        let mut head = String::new();
        blobs.read_line(&mut head)?;
        let size = head.trim_end().rsplit(' ').next().unwrap_or_default();
        let size: u64 = (size.parse()).map_err(|_| format!("git lacks {}", place.display()))?;
        let mut blob = blobs.take(size);
        if mode == "120000" {
            let mut target = Vec::new();
            blob.read_to_end(&mut target)?;
            let mut link = header(EntryType::Symlink, 0o777, 0);
            (self.tar).append_link(&mut link, place, OsStr::from_bytes(&target))?;
        } else {
            let mode = if mode == "100755" { 0o755 } else { 0o644 };
            let mut file = header(EntryType::Regular, mode, size);
            self.tar.append_data(&mut file, place, blob)?;
        }
        // The line end is missing if git ended part of the way.
        Ok(blobs.read_exact(&mut [0])?)
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header
}

fn submodule_url(parent: &str, url: &str) -> Result<String, AnyError> {
    if !url.starts_with("./") && !url.starts_with("../") {
        return match is_local(parent) || (url.contains(':') && !is_local(url)) {
            true => Ok(url.to_owned()),
            false => Err(format!("its submodule {url} is a folder of this host").into()),
        };
    }
    let mut whole = PathBuf::from(parent);
    for part in url.split('/') {
        match part {
            ".." => drop(whole.pop()),
            "." | "" => {}
            name => whole.push(name),
        }
    }
    let whole = whole.to_string_lossy().into_owned();
    match is_local(parent) || whole.contains(':') {
        true => Ok(whole),
        false => Err(format!("its submodule {url} is on no host").into()),
    }
}

impl Repository {
    fn new(scratch: &Path) -> Result<Self, AnyError> {
        let repository = Self(tempfile::tempdir_in(scratch)?);
        repository.run(&["init", "--quiet", "--bare", "--template="])?;
        Ok(repository)
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        // The last two end a transfer that has stalled, as a download's is.
        for setting in ["gc.auto=0", "http.lowSpeedLimit=1", "http.lowSpeedTime=300"] {
            git.args(["-c", setting]);
        }
        git.args(arguments).current_dir(self.0.path());
        // A Git hook that runs rstore has these for its own repository.
        for variable in ["GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            git.env_remove(variable);
        }
        git.env("GIT_DIR", ".").env("LC_ALL", "C");
        git.env("GIT_TERMINAL_PROMPT", "0").traced();
        git
    }

    fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, AnyError> {
        let ran = self.git(arguments).output();
        let ran =
            ran.map_err(|error| format!("cannot run git, which fetches revisions: {error}"))?;
        let said = String::from_utf8_lossy(&ran.stderr);
        let causes = said.lines().take_while(|line| !line.is_empty());
        match ran.status.success() {
            true => Ok(ran.stdout),
            false => Err(Vec::from_iter(causes).join("; ").into()),
        }
    }

    fn fetch(&self, url: &str, rev: &str) -> Result<Commit, AnyError> {
        let fetch =
            |flag, what: &[&str]| self.run(&[&["fetch", "-q", flag, "--", url], what].concat());
        let name = match fetch("--depth=1", &[rev]) {
            Ok(_) => "FETCH_HEAD",
            // A server may give only whole histories, and none gives a commit by its first digits.
            Err(_) if rev.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                fetch("--tags", &["+refs/heads/*:refs/remotes/*"]).map(|_| rev)?
            }
            Err(error) if error.to_string().contains("shallow") => {
                fetch("--no-tags", &[rev]).map(|_| "FETCH_HEAD")?
            }
            Err(error) => return Err(error),
        };
        let id = self.run(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]);
        let id = id.map_err(|_| format!("it has no commit {rev}"))?;
        let fetched = std::fs::read(self.0.path().join("FETCH_HEAD"))?;
        let is_branch = rev == "HEAD" || String::from_utf8_lossy(&fetched).contains("\tbranch '");
        Ok(Commit {
            id: String::from_utf8(id)?.trim().to_owned(),
            is_branch: is_branch && name == "FETCH_HEAD",
        })
    }

    /// The URL that `.gitmodules` gives for a path.
    fn submodule(&self, commit: &str, path: &Path) -> Result<String, AnyError> {
        let file = format!("{commit}:.gitmodules");
        let settings = String::from_utf8(self.run(&["config", "-z", "--list", "--blob", &file])?)?;
        let settings = settings.split('\0').filter_map(|it| it.split_once('\n'));
        let settings: HashMap<&str, &str> = settings.collect();
        let at_path = settings
            .iter()
            .filter(|(_, value)| Path::new(value) == path);
        let mut names = at_path.filter_map(|(key, _)| key.strip_suffix(".path"));
        let url = names.find_map(|name| settings.get(&*format!("{name}.url")));
        let url = url.ok_or_else(|| format!(".gitmodules has no URL for {}", path.display()))?;
        Ok((*url).to_owned())
    }
}

#[test]
fn a_submodule_is_found_from_its_parent_and_never_on_this_host() {
    let web = "https://a.org/group/top.git";
    let found = |url| submodule_url(web, url).ok();
    assert_eq!(found("../sub.git").unwrap(), "https://a.org/group/sub.git");
    assert_eq!(found("../../b/c").unwrap(), "https://a.org/b/c");
    assert_eq!(found("git@b.org:c").unwrap(), "git@b.org:c");
    for local in ["/home/me/own", "file:///home/me/own", "../../../../../own"] {
        assert_eq!(found(local), None);
    }
    assert_eq!(submodule_url("/a/top", "../sub").unwrap(), "/a/sub");
}
