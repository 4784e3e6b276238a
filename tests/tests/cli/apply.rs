//! A site that is run by `site.toml`.

use rstore_tests::{Cluster, Ran, Site, module_systems};
use serde_json::json;

use crate::SAY;

/// `say` prints what the patches in `PATCHES` say, and its GPU targets.
pub const STACK: &str = r##"
    patches = " ".join(["%s" % source(name) for name in PATCHES])
    lib = make("lib", "mkdir $out/share; (echo sdk; cat /dev/null %s) > $out/share/word" % patches,
        meta = {"version": "6.4.1", "license": "MIT"})
    sdk = make("sdk", """mkdir $out/bin
        printf "#!/bin/sh\\ncat %s/share/word && echo %s" > $out/bin/say; chmod +x $out/bin/say"""
        % (lib, " ".join(options.gfx)), gfx = options.gfx, meta = {"version": "6.4.1"})
    return {"sdk": sdk, "tool": make("tool", "mkdir $out/bin; echo > $out/bin/tool")}
"##;

pub fn with_patches(site: &Site, patches: &[&str]) {
    for name in patches {
        site.write(name, format!("{}\n", name.trim_end_matches(".patch")));
    }
    site.recipes(&STACK.replace("PATCHES", &format!("{patches:?}")));
}

/// Every file's name, size and time.
fn listing(site: &Site) -> String {
    site.sh("find . -printf '%p %s %T@ %C@\\n' | sort")
        .ok()
        .stdout
}

/// Also that the dry run said the same and wrote nothing, and that nothing is left to do.
#[track_caller]
fn apply(site: &Site, file: &str) -> Ran {
    site.write("site.toml", file);
    site.rstore("inventory").ok();
    let before = listing(site);
    let forecast = site.rstore("apply --check").exits(3).stdout;
    assert_eq!(listing(site), before);
    let ran = site.rstore("apply").ok();
    for change in ran.stdout.lines().filter(|it| !it.starts_with("collect")) {
        assert!(
            forecast.contains(change),
            "{change:?} is not in:\n{forecast}"
        );
    }
    let after = listing(site);
    assert_eq!(site.rstore("apply --json").json()["changes"], json!([]));
    assert_eq!(listing(site), after);
    ran
}

#[test]
fn a_year_of_a_site() {
    let site = Site::new(SAY);
    let [(format, start), _] = module_systems();
    let user = |script: &str| site.sh(&format!("{start}; {script}"));
    let says = |module: &str| {
        user(&format!("module load {module}; echo $(say)"))
            .ok()
            .stdout
    };
    let program = || site.sh("echo $(sh program)").stdout;
    let file = |lists: &str, tables: &[&str]| {
        let tables = tables.join("\n");
        format!(
            "[modules]\ndir = '{format}'\nformat = '{format}'\n{lists}\n[gc]\nkeep = 1\nbuild_inputs = true\n{tables}"
        )
    };
    let mi250 = "[profile.mi250]\npackages = ['sdk']\ngfx = 'gfx90a'\nmodule = 'rocm/6.4'";
    let mi300 =
        "[profile.mi300]\npackages = ['sdk', 'tool']\ngfx = 'gfx942'\nmodule = 'rocm/6.4-mi300'";
    let next = "[profile.next]\npackages = ['sdk']\ngfx = ['gfx90a', 'gfx942']\nmodule = 'rocm/7'";
    let release = "[release.stable]\nprofile = 'mi250'\npartitions = { new = 'mi300' }\ncache = 'cache'\nkey = 'k.secret'";
    let default = "default = true";

    // A first install. The program names the generation, as a run path would.
    with_patches(&site, &[]);
    apply(&site, &file("", &[mi250]));
    user("module load rocm; echo exec $(command -v say) > program").ok();
    assert_eq!(program(), "sdk gfx90a\n");

    // A patch.
    with_patches(&site, &["fix.patch"]);
    apply(&site, &file("", &[mi250])).says("publish rocm/6.4-g2");
    assert_eq!(
        [says("rocm"), says("rocm/6.4")],
        ["sdk fix gfx90a\n", "sdk gfx90a\n"]
    );

    // A new partition.
    site.rstore("key generate k").ok();
    apply(&site, &file("", &[mi250, mi300, release])).never_says("of mi250");
    assert_eq!(
        [says("rocm"), says("rocm/6.4-mi300")],
        ["sdk fix gfx90a\n", "sdk fix gfx942\n"]
    );
    site.sh("rstore sync stable --store node --partition new --from cache --trust k.public; node/profiles/mi250/bin/say")
        .ok()
        .says("fix\ngfx942");

    // A new default, and the way back from it.
    apply(&site, &file("", &[mi250, mi300, next, default, release])).never_says("release stable");
    assert_eq!(says("rocm"), "sdk fix gfx90a gfx942\n");
    apply(&site, &file("", &[mi250, default, mi300, next, release]));
    assert_eq!(says("rocm"), "sdk fix gfx90a\n");

    // A patch that is taken back.
    let tables = [mi250, default, mi300, next, release];
    with_patches(&site, &["fix.patch", "bad.patch"]);
    apply(&site, &file("", &tables)).says("release stable");
    assert_eq!(says("rocm"), "sdk fix bad gfx90a\n");
    with_patches(&site, &["fix.patch"]);
    apply(&site, &file("", &tables)).says("switch mi250 to generation 2");
    assert_eq!(says("rocm"), "sdk fix gfx90a\n");

    // A retirement. Every step so far has collected, too.
    apply(&site, &file("retired = ['rocm/6.4']", &tables));
    user("module load rocm/6.4").ok().says("is retired");
    assert_eq!(program(), "sdk gfx90a\n");

    let removed = "removed = ['rocm/6.4', 'rocm/7', 'rocm/7-g2']";
    let tables = [mi250, default, mi300, next, "delete = true", release];
    apply(&site, &file(removed, &tables)).says("with the generations mi250/1");
    assert_eq!(program(), "\n");
    user("module load rocm/6.4 && say").never_says("sdk gfx90a");
    assert_eq!(says("rocm"), "sdk fix gfx90a\n");
    site.sh("rstore verify; rstore inventory")
        .ok()
        .never_says("next");

    // The same folder, on another cluster.
    let paths = "rstore inventory --json | grep -o '[0-9a-v]*-profile' | head -2";
    let here = site.sh(paths).ok().stdout;
    let there = format!(
        "mkdir far; cp -r site.toml rstore.star tools *.patch k.* far; cd far
        export RSTORE_ROOT=$PWD/s; rstore apply >&2; {paths}"
    );
    assert_eq!(site.sh(&there).ok().stdout, here);
}

const TWO: &str = "[modules]\ndir = 'm'
    [profile.a]\npackages = ['say']\nmodule = 'a/1'
    [profile.b]\npackages = ['say']\nmodule = 'b/1'\n";

#[test]
fn if_anything_fails_nothing_is_published() {
    let broken = SAY.replace(
        "return {",
        "return {\"broken\": make(\"broken\", \"false\"), ",
    );
    let site = Site::new(&broken);
    site.write("site.toml", TWO);
    site.write("test.sh", "#!/bin/sh\nsay; exit 1");
    site.sh("rstore apply; install test.sh test; rstore key generate k
        mkdir -p m/mine closed; echo > m/mine/1.lua; chmod 500 closed")
        .ok();
    let published = || {
        site.sh("rstore inventory --json; find m -type f | sort | xargs cat")
            .ok()
            .stdout
    };
    let before = published();
    let changed = TWO.replace("module =", "set = { word = 'two' }\nmodule =");
    for (keys, said) in [
        (
            "packages = ['broken']\nset = { word = 'x' }",
            "#broken --set word=x",
        ),
        ("packages = ['sya']", "sya"),
        (
            "packages = ['say', 'rival']\nset = { word = 'two' }",
            "share/word",
        ),
        (
            "packages = ['say']\nset = { word = 'new' }\ntests = ['test']",
            "| new",
        ),
        (
            "packages = ['say']\nmodule = 'mine/1'",
            "rstore did not write it",
        ),
        (
            "packages = ['say']\nmodule = 'z/1'\nplaces = [{ dir = 'closed' }]",
            "closed",
        ),
        (
            "packages = ['other']\nmodule = 'z/1'\ncray = true",
            "a Cray module needs",
        ),
        ("packages = ['say']\nspack = 'test.sh'", "in the way"),
        (
            "packages = ['say']\n[release.r]\nprofile = 'z'\nkey = 'k.secret'\ncache = 'closed'",
            "closed",
        ),
    ] {
        site.write("site.toml", format!("{changed}[profile.z]\n{keys}"));
        assert_ne!(site.rstore("apply").says(said).status, Some(0), "{keys}");
        assert_eq!(published(), before, "{keys}");
    }
    site.rstore("apply --gfx gfx942")
        .exits(2)
        .says("in site.toml");
}

#[test]
fn changes_by_hand_are_drift_and_edits_that_change_no_package_are_not() {
    let site = Site::new(SAY);
    let file = format!("{TWO}footer = 'end.lua'\nspack = 'packages.yaml'\n");
    site.write("end.lua", "\u{feff}setenv('END', '1')");
    apply(
        &site,
        &format!("\u{feff}{}", file.replace('\n', "\r\n").trim_end()),
    );
    assert!(site.read("m/b/1.lua").ends_with("\nsetenv('END', '1')\n"));
    site.recipes(&SAY.replace("> $out/share/other", "> $out/share/another"));
    assert_eq!(
        site.seen(&site.sh("RSTORE_GFX=gfx942 rstore apply --check").ok()),
        ""
    );
    for (meddling, change) in [
        ("rm -r m/a", "rewrite the files of a/1"),
        ("echo >> m/b/.modulerc.lua", "rewrite the files of b/1"),
        ("rm packages.yaml", "packages.yaml"),
        ("rstore module retire a/1", "offer a/1 again"),
        (
            "rstore profile install .#other -p a",
            "make a/1 the default, in place of a/1-g2",
        ),
    ] {
        site.sh(meddling).ok();
        apply(&site, &file).says(change);
    }
    apply(&site, &format!("{file}description = 'mine'"));
    assert!(site.read("m/b/1.lua").contains("mine"));
}

#[test]
fn init_describes_a_store_that_was_set_up_by_hand() {
    let site = Site::new(SAY);
    site.sh("rstore profile install .#say -p a.1 --gfx gfx942 --set word=two
        echo '-- end' > end; rstore module -p a.1 --dir m --name rocm --version 1 --footer end --setenv B=\\'\\\" --setenv A=1
        rstore profile install .#other -p a.1; rstore module -p a.1 --dir t --format tcl --load gcc
        rstore module retire rocm/1
        rstore profile install .#say -p b --set word=three; rstore module -p b --dir m --name rocm --version 2 --default 2
        rstore profile install $(rstore build .#other) -p c
        rstore init site --from-store")
        .ok();
    assert_eq!(
        site.rstore("apply site --json").json()["changes"],
        json!([])
    );
    // That folder has no rocm/2.
    assert!(
        site.read("t/rocm/.modulerc")
            .contains("\"rocm/1-g2\" default")
    );
    assert!(
        site.read("site/site.toml")
            .contains("gfx = \"gfx90a\"\nset = { word = \"three\" }")
    );
    site.rstore("init site --from-store")
        .exits(2)
        .says("already exists");
}

#[test]
fn each_partition_may_have_the_same_module_in_a_folder_of_its_own() {
    let site = Site::new(SAY);
    let file = |word: &str| {
        let table = |name: &str| {
            format!(
                "[profile.{name}]\npackages = ['say']\nset = {{ word = '{name}{word}' }}
                module = 'rocm/{word}'\ndefault = true\nplaces = [{{ dir = '{name}' }}]\n"
            )
        };
        table("a") + &table("b")
    };
    apply(&site, &file("1"));
    apply(
        &site,
        &format!("[modules]\nretired = ['rocm/1']\n{}", file("2")),
    );
    let [(_, start), _] = module_systems();
    let ran = site.sh(&format!(
        "{start}; for dir in a b; do (module use $PWD/$dir; module load rocm; say); done"
    ));
    assert_eq!(ran.ok().stdout, "a2\nb2\n");
    site.rstore("sbom --module rocm/2")
        .exits(2)
        .says("several profiles");
}

#[test]
fn with_slurm_the_builds_and_the_tests_run_in_jobs() {
    let site = Site::new(SAY);
    let cluster = Cluster::start(&site, 2);
    cluster.configure(&site.store);
    site.write("where.sh", "#!/bin/sh\ntest $SLURMD_NODENAME = n2");
    let file = "[profile.a]\npackages = ['say']\nset = { word = 'far' }\ntests = ['where']\ntest_job = ['-w', 'n2']";
    site.write("site.toml", file);
    let ran = cluster.sh("install where.sh where; rstore apply --slurm; s/profiles/a/bin/say");
    ran.ok().says("submitted job").says("far\n");
}
