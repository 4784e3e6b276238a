//! The files of which a generation has its own copy.

use std::os::unix::fs::MetadataExt;

use rstore_tests::Site;

/// `where` prints its real path, and names another object.
fn site(list: &str, text: &str) -> Site {
    Site::new(&format!(
        r##"
        library = make("library", "mkdir $out/lib; echo word > $out/lib/word")
        tool = make("tool", f"""mkdir -p $out/bin $out/cmake/a $out/share/rstore/copies; cd $out
            printf '#!/bin/sh\\nreadlink -f $0; cat {text}/lib/word' > bin/where; chmod +x bin/where
            echo 1 > bin/where2; echo 2 > cmake/a/deep; printf '{list}' > share/rstore/copies/tool""")
        return {{"tool": tool, "library": library}}
        "##
    ))
}

#[test]
fn a_listed_file_sees_the_generation_and_takes_no_space() {
    let site = site(r"bin/where\\r\\n\\ncmake/", "{library}");
    let generation = site.rstore("profile install .#tool .#library").path();
    let ran = site.sh("s/profiles/default/bin/where").ok();
    assert_eq!(
        ran.stdout,
        format!("{}/bin/where\nword\n", generation.display())
    );
    let tool = site.rstore("build .#tool --no-link").path();
    let is_shared = |path: &str| {
        let [own, members] = [&generation, &tool].map(|top| top.join(path).symlink_metadata());
        own.unwrap().ino() == members.unwrap().ino()
    };
    let paths = ["bin/where", "cmake/a/deep", "bin/where2"];
    assert_eq!(paths.map(is_shared), [true, true, false]);
    site.rstore("verify").ok();

    // Without the index, which knows the equal files, it is read from the member.
    site.sh("rm s/index.sqlite*; rstore profile install .#tool -p alone; s/profiles/alone/bin/where; rstore verify")
        .ok()
        .says("-profile/bin/where\nword\n");
}

#[test]
fn a_list_that_cannot_be_followed_is_refused() {
    for (list, text, cause) in [
        (
            "bin/absent",
            "{library}",
            "list only what the package holds",
        ),
        ("../outside", "{library}", "has no `.` or `..`"),
        ("bin/where", "'$out'", "cannot name $out"),
    ] {
        let site = site(list, text);
        site.rstore("profile install .#tool").exits(2).says(cause);
        assert!(!site.path("s/profiles/default").exists());
    }
}
