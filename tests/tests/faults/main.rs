//! Kills, failing calls, odd file systems, crowds and excess, through the real binary.

mod disks;
mod hazards;
mod limits;
mod order;
mod points;
mod soak;

use rstore_tests::{Site, tool};

/// `app` prints the option `word`, which it reads from `lib`.
const APP: &str = r##"
    lib = make("lib", "cd $out; echo %s > word; seq 9 > same" % options.word)
    app = make("app", checks = {"runs": "$out/bin/app"}, phases = {
        "build": "mkdir $out/bin",
        "install": f"printf '#!/bin/sh\\ncat {lib}/word' > $out/bin/app; chmod +x $out/bin/app",
    })
    return {"app": app}
"##;

const FROM: &str = "--from cache --trust k.public";

/// A site whose store `far` has made `app` for each word, and put it into `cache`.
/// The file `WORD.name` names that object.
fn site_with_cache(words: &[&str]) -> Site {
    let site = Site::new(APP);
    site.rstore("key generate k").ok();
    for word in words {
        site.sh(&format!(
            "export RSTORE_ROOT=far; app=$(rstore build --no-link .#app --set word={word})
             rstore push $app --to cache --key k.secret; basename $app > {word}.name"
        ))
        .ok();
    }
    site
}

/// Compiles `shim.c` into the site, as `shim.so`.
fn add_shim(site: &Site) {
    site.write("shim.c", include_str!("shim.c"));
    let cc = tool("/usr/bin/gcc", "gcc");
    site.sh(&format!(
        "{cc} -shared -fPIC -U_FORTIFY_SOURCE -w shim.c -o shim.so"
    ))
    .ok();
}
