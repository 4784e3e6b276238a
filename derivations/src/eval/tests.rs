//! Recipe folders on disk: their errors, their pins and their frozen copies.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rstore_core::{Advice, DerivationHash, Store, disk};

use crate::{Collection, Entry, Error, Options, Origin, Project, Recipes, RepositoryLock};

const HELPER: &str = r#""""Helpers of the site."""
load("//lib/inner.star", _tool = "tool")

FLAGS = ["-O2"]  # for all
tool = _tool
"#;

const INNER: &str = r#"
def tool(name, *, flags = []):
    """Builds a tool.

    flags: for the compiler,
        in order.
    """
    if not name:
        fail("name is empty")
    return _make(name, " ".join(["cc"] + flags))

def _make(name, line):
    scripts = source("//scripts")
    return derivation(name = name, shell = "sh", phases = {"build": f"{line} | {scripts}/run"})
"#;

struct Folder(tempfile::TempDir);

impl Drop for Folder {
    fn drop(&mut self) {
        disk::remove_tree(&self.path("store")).unwrap();
    }
}

fn collection(files: &[(&str, &str)]) -> Result<Arc<Collection>, Error> {
    let entry = |(path, text): &(&str, &str)| {
        let (bytes, executable) = (text.as_bytes().to_vec().into(), text.starts_with("#!"));
        (PathBuf::from(path), Entry::File { bytes, executable })
    };
    Collection::new("site", files.iter().map(entry).collect()).map(Arc::new)
}

fn site_collection() -> Arc<Collection> {
    let files = [
        ("tool.star", HELPER),
        ("lib/inner.star", INNER),
        ("scripts/run", "#!/bin/sh\n"),
        ("scripts.txt", ""),
    ];
    collection(&files).unwrap()
}

fn said(error: Error) -> String {
    format!("{error}; {}", error.hint().unwrap_or_default())
}

impl Folder {
    /// `a` is the one package, and may use `tool` of the pinned collection `@site//`.
    fn with(head: &str, a: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.recipe(head, a);
        folder.pin(site_collection());
        folder
    }

    fn recipe(&self, head: &str, a: &str) {
        let load = "load('@site//tool.star', 'tool')";
        let text = format!("{load}\n{head}\ndef packages(options):\n    return {{'a': {a}}}\n");
        self.write("own/rstore.star", &text);
    }

    fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join(inside)
    }

    fn write(&self, inside: &str, text: &str) {
        disk::create_folders(self.path(inside).parent().unwrap(), 0o755).unwrap();
        disk::write_atomically(&self.path(inside), text.as_bytes()).unwrap();
    }

    fn project(&self) -> Project {
        Project::open(&Origin::Folder(self.path("own"))).unwrap()
    }

    fn pin(&self, collection: Arc<Collection>) -> Vec<PathBuf> {
        let mut project = self.project();
        (project.pin(&"site".parse().unwrap(), collection, None, None)).unwrap();
        project.save().unwrap().set_aside
    }

    fn evaluate(&self) -> Result<Recipes, Error> {
        self.project().evaluate(&Options::default())
    }

    fn admitted(&self) -> Result<DerivationHash, String> {
        let recipes = self.evaluate().map_err(said)?;
        let drv = recipes.packages["a"];
        recipes.graph.admit(&[drv]).map(|()| drv).map_err(said)
    }

    /// Freezes `a`, and checks that the copy gives it again.
    fn freeze(&self, recipes: &Recipes) -> Result<PathBuf, String> {
        let drv = recipes.packages["a"];
        let tree = recipes.freeze(&recipes.graph, &[drv]).map_err(said)?;
        let store = Store::open(&self.path("store")).unwrap();
        let frozen = store.path(&store.publisher().add_tree(&tree).unwrap());
        let again = crate::evaluate(&Origin::Folder(frozen.clone()), &Options::default()).unwrap();
        again.graph.admit(&[again.packages["a"]]).unwrap();
        assert_eq!(again.packages["a"], drv);
        Ok(frozen)
    }
}

fn all_text(folder: &Path) -> String {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.flat_map(|it| fs::read_to_string(it.path())).collect()
}

#[test]
fn a_mistake_is_one_line_at_its_place_in_the_users_file() {
    let own_helper = "def mine(name):\n    return tool(name)";
    for (head, a, expected) in [
        (
            "",
            "tool('')",
            ":4: tool: name is empty; `rstore show @site//lib/inner.star` describes",
        ),
        (
            "",
            "tool('a', flags = '-g')",
            "of no use at @site//lib/inner.star:10",
        ),
        (
            "",
            "tool('a b')",
            ":4: tool: \"a b\" is not a valid name; use 1 to 128",
        ),
        (
            "",
            "tool('a', flag = [])",
            ":4: tool takes no argument `flag`; did you mean `flags`?",
        ),
        (
            "",
            "tool()",
            ":4: Missing parameter `name` for call to `tool`; `rstore show @site//lib/inner.star`",
        ),
        ("", "download(url = 'u')", "`rstore show download`"),
        ("", "source('.', nmae = 'a')", "did you mean `name`?"),
        ("", "f'echo ${HOME}'", "write ${{HOME}}"),
        ("", "f'echo ${A:-b}'", "write {{ and }}"),
        (
            "",
            "tol('a')",
            ":4: Variable `tol` not found, did you mean `tool`?",
        ),
        (
            "",
            "package(name = 'a')",
            "load(\"@rocm//package.star\", \"package\")",
        ),
        ("", "tool('a'", "rstore.star:4: Parse error"),
        ("", "fail(source('.', name = 'all'))", ":4: {all}"),
        ("", "'text'", "\"a\" is of type string"),
        (
            "",
            "git('repo', 'v1')",
            ":4: a repository is named by a URL",
        ),
        ("", "git('/repo', '--upload-pack=x')", "not a Git revision"),
        (
            own_helper,
            "mine('')",
            ":3: tool: name is empty (reached from ",
        ),
        (
            "load('@site//tol.star', 'x')",
            "1",
            ":2: there is no @site//tol.star; did you mean `tool.star`?",
        ),
        (
            "load('@sight//a.star', 'x')",
            "1",
            ":2: there is no collection @sight//",
        ),
        ("", "source('@site//../own')", "is outside @site//"),
    ] {
        let error = Folder::with(head, a).evaluate().unwrap_err();
        assert!(!error.to_string().contains('\n'), "{error}");
        assert!(
            error
                .to_string()
                .split(':')
                .next()
                .unwrap()
                .ends_with("own/rstore.star"),
            "{error}"
        );
        let said = said(error);
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn packages_must_be_a_function_of_the_options() {
    let folder = Folder::with("", "1");
    for text in [
        "",
        "packages = {}",
        "def packages():\n    return {}",
        "def packages(a, b):\n    return {}",
    ] {
        folder.write("own/rstore.star", text);
        let error = folder.evaluate().unwrap_err().to_string();
        assert!(
            error.ends_with("rstore.star: it must define `packages(options)`"),
            "{error}"
        );
    }
}

#[test]
fn help_gives_signatures_as_written_through_files_that_pass_them_on() {
    let project = Folder::with("", "1").project();
    let help = project.help("@site//tool.star").unwrap();
    assert_eq!(help.about, "Helpers of the site.");
    let found = help.definitions.iter().map(|it| (&*it.code, &*it.about));
    assert_eq!(
        Vec::from_iter(found),
        [
            ("FLAGS = [\"-O2\"]", ""),
            (
                "tool(name, *, flags = [])",
                "Builds a tool.\n\nflags: for the compiler,\n    in order."
            )
        ]
    );
    for function in ["derivation", "source", "download", "git", "conda"] {
        assert_ne!(
            crate::Help::of_function(function).unwrap().definitions[0].about,
            ""
        );
    }
}

/// A new value here means that a pinned folder no longer builds what it did.
#[test]
fn a_pinned_folder_gives_the_same_derivations_in_every_release() {
    let head =
        "zero = '0' * 64\nfile, tree = download('https://a.org/a', zero), git('/b', 'v1', zero)";
    let folder = Folder::with(head, "tool('a', flags = [str(file), str(tree)])");
    assert_eq!(
        fs::read_to_string(folder.path("own/rstore.lock")).unwrap(),
        "# Written by `rstore lock`.\nversion = 1\nengine = 2\n\n[collections.site]\ncontent = \"mca60vd27l8qlju66r2i08l4sles2lcp\"\n"
    );
    assert_eq!(
        folder.admitted().unwrap().to_string(),
        "aq9g5ob3o4h2re4sv3emje6ts7ib9ulk"
    );
}

#[test]
fn a_copy_survives_a_checkout_and_an_edit_to_it_is_named_and_kept() {
    let folder = Folder::with("", "tool('a')");
    let (pinned, copy) = (folder.admitted(), "own/rstore.pinned/site");
    let windows = format!("\u{feff}{}", INNER.trim_end().replace('\n', "\r\n"));
    folder.write(&format!("{copy}/lib/inner.star"), &windows);
    folder.write(&format!("{copy}/scripts/run"), "#!/bin/sh\r\n");
    folder.write(&format!("{copy}/scripts/.run.swp"), "");
    let lock = fs::read_to_string(folder.path("own/rstore.lock")).unwrap();
    folder.write(
        "own/rstore.lock",
        &format!("\u{feff}{}", lock.replace('\n', "\r\n")),
    );
    assert_eq!(folder.admitted(), pinned);

    folder.write(&format!("{copy}/scripts/run"), "my work");
    let error = folder.admitted().unwrap_err();
    assert!(
        error.contains("site/scripts/run has been changed"),
        "{error}"
    );
    let kept = folder.pin(site_collection());
    assert!(all_text(&kept[0]).contains("my work"));
    assert_eq!(folder.admitted(), pinned);

    // As a save leaves it that stopped after the lock was written.
    fs::rename(folder.path(copy), folder.path(&format!("{copy}~new"))).unwrap();
    assert_eq!(folder.admitted(), pinned);
    assert_eq!(folder.pin(collection(&[("a.star", "")]).unwrap()).len(), 0);
    assert_eq!(folder.pin(site_collection()).len(), 0);
}

#[test]
fn what_needs_a_later_rstore_or_cannot_be_a_collection_is_refused() {
    let refusal = |files: &[(&str, &str)]| said(collection(files).unwrap_err());
    let later = refusal(&[("collection.toml", "engine = 99\nnew = 1")]);
    assert!(later.contains("needs engine 99") && later.contains("upgrade rstore"));
    for path in ["../a.star", "/a.star", "a/b"] {
        assert!(refusal(&[("a", ""), (path, "")]).contains("cannot hold"));
    }
    let folder = Folder::with("", "1");
    let leaky = collection(&[("a.star", "URL = 'https://me:hush@a.org'")]).unwrap();
    let pinned = folder
        .project()
        .pin(&"b".parse().unwrap(), leaky, None, None);
    assert!(said(pinned.unwrap_err()).contains("@b//a.star holds a URL's password"));
    for (lock, cause) in [
        ("version = 2\nnew = 1", "a later rstore wrote it"),
        ("version = 1\nengine = 99", "needs engine 99"),
        ("version = 1\n<<<<<<< HEAD", "rstore.lock: line 2"),
    ] {
        folder.write("own/rstore.lock", lock);
        let error = said(Project::open(&Origin::Folder(folder.path("own"))).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn each_file_is_evaluated_by_the_engine_that_it_was_written_for() {
    let folder = Folder::with("", "tool('a')");
    let latest = folder.admitted();
    folder.write("own/rstore.frozen/options.toml", "");
    assert_ne!(folder.admitted(), latest);
    folder.freeze(&folder.evaluate().unwrap()).unwrap();
    let mut entries = site_collection().entries().clone();
    let stating = collection(&[("collection.toml", "engine = 2")]).unwrap();
    entries.extend(stating.entries().clone());
    folder.pin(Arc::new(Collection::new("site", entries).unwrap()));
    assert_eq!(folder.admitted(), latest);
}

#[test]
fn a_frozen_copy_holds_code_locks_and_collections_as_they_were_evaluated() {
    let head = "load('words.star', 'WORD')";
    let packages = "conda(name = 'c', lock = 'c.lock', specs = [])";
    let folder = Folder::with(head, &format!("tool(WORD, flags = [str({packages})])"));
    folder.write("own/words.star", "WORD = 'before'");
    folder.write("own/c.lock", "specs = []\n[packages]");
    let recipes = folder.evaluate().unwrap();
    folder.pin(collection(&[("tool.star", "")]).unwrap());
    for file in ["rstore.star", "words.star", "c.lock"] {
        folder.write(&format!("own/{file}"), "after");
    }
    assert!(!all_text(&folder.freeze(&recipes).unwrap()).contains("after"));
}

#[test]
fn a_frozen_copy_holds_no_password_however_its_url_is_put_together() {
    for (head, url) in [
        ("", "'https://me:hush@a.org/a'"),
        ("# was https://me:hush@a.org/old", "'https://a.org/a'"),
        ("", "'https://hush@a.org/a'"),
        ("", "'https://a.org/a?id=3&private_token=hush'"),
        ("BASE = 'https://me:hush@a.org'", "BASE + '/a'"),
        ("WORD = 'hush'", "f'https://me:{WORD}@a.org/a'"),
        ("WHO = 'me:hush'", "'https://%s@a.org/a' % WHO"),
        (
            "defaults = {'server': 'https://me:hush@a.org'}",
            "options.server + '/a'",
        ),
        (
            "defaults = {'word': 'hush'}",
            "'https://me:' + options.word + '@a.org/a'",
        ),
    ] {
        let folder = Folder::with(head, &format!("download({url}, '0' * 64)"));
        let text = all_text(&folder.freeze(&folder.evaluate().unwrap()).unwrap());
        assert!(!text.contains("hush") && text.contains("a.org"), "{text}");
    }
}

#[test]
fn a_password_that_would_reach_the_store_another_way_stops_the_plan() {
    let file = "FILE = download('https://me:hush@a.org/a', '0' * 64)";
    for (head, a, cause) in [
        (
            "",
            "tool('a', flags = ['https://me:hush@a.org'])",
            "its `build` holds a URL with a password",
        ),
        (
            file,
            "source('.', name = 'all')",
            "rstore.star, in which a URL has a password",
        ),
        (
            "WORD = 'hush'\nFILE = download(f'https://me:{WORD}@a.org/a', '0' * 64)",
            "tool(WORD)",
            "gives other packages",
        ),
    ] {
        let folder = Folder::with(head, a);
        let error = folder.freeze(&folder.evaluate().unwrap()).unwrap_err();
        assert!(error.contains(cause) && !error.contains(":hush"), "{error}");
    }
}

#[test]
fn a_repository_lock_that_hashed_a_password_still_serves_and_freezes_without_it() {
    let call = "repository_packages(lock = 'v.lock', repositories = ['https://me:hush@a.org'], names = ['v'], per_gfx = [], host_packages = [], gfx = [])";
    let folder = Folder::with("", &format!("{call}[0]"));
    let requests: BTreeMap<_, _> = folder.evaluate().unwrap().repository_locks;
    let request = rstore_core::ContentHash::of(requests.values().next().unwrap());
    let package = format!(
        "repository = 0\nfile = 'v.rpm'\nsha256 = '{}'",
        "0".repeat(64)
    );
    let lock = format!("version = 1\nrequest = '{request}'\n[[package]]\n{package}");
    assert_eq!(RepositoryLock::parse(&lock).unwrap().packages.len(), 1);
    folder.write("own/v.lock", &lock);
    assert!(!all_text(&folder.freeze(&folder.evaluate().unwrap()).unwrap()).contains("hush"));
}

#[test]
fn a_recipe_cannot_take_a_private_file_from_outside_its_folder() {
    let folder = Folder::with("", "1");
    let close = |path: &str, mode| {
        fs::set_permissions(folder.path(path), fs::Permissions::from_mode(mode)).unwrap()
    };
    for file in ["open/a", "open/.git/b", "mixed/key", ".ssh/key", "own/key"] {
        folder.write(file, "text");
    }
    for file in ["open/.git/b", "mixed/key", "own/key"] {
        close(file, 0o600);
    }
    close(".ssh", 0o700);
    std::os::unix::fs::symlink("../mixed/key", folder.path("own/link")).unwrap();
    let is_refused = |a: &str| {
        folder.recipe("", a);
        folder
            .admitted()
            .is_err_and(|error| error.contains("closed to other users"))
    };
    let key = folder.path("mixed/key").display().to_string();
    for taken in [
        "source('../mixed')",
        "source('../.ssh/key')",
        "source('link')",
        &format!("source('{key}')"),
        "conda(name = 'a', lock = '../mixed/key', specs = [])",
    ] {
        assert!(is_refused(taken), "{taken}");
    }
    folder.recipe(
        "",
        &format!("download(['https://a.org/a', 'file://{key}'])"),
    );
    let unhashed = &folder.evaluate().unwrap().unhashed[0];
    assert!(folder.project().refuse_private_upstream(unhashed).is_err());
    for taken in ["source('../open')", "source('key')"] {
        folder.recipe("", taken);
        folder.admitted().unwrap();
    }
    for (taken, is_open) in [("source('../mixed')", true), ("source('../.ssh')", false)] {
        folder.recipe("", taken);
        close("own/rstore.star", 0o600);
        assert_eq!(folder.admitted().is_ok(), is_open, "{taken}");
    }
}
