//! The engine through the real binary, on small fixture recipes.

/// A snapshot of what the user saw, less hashes and times.
macro_rules! assert_seen {
    ($site:expr, $ran:expr) => {
        insta::with_settings!({filters => vec![
            (r"\b[0-9a-v]{32}\b", "HASH"),
            (r"\b\d+\.\ds\b", "TIME"),
            (r"\d{4}-\d\d-\d\dT[\d:]+Z", "DATE"),
        ]}, {
            insta::assert_snapshot!($site.seen(&$ran));
        })
    };
}

/// A package whose command `say` prints the option `word`, as does its file `share/word`.
const SAY: &str = r##"
    say = make("say", """mkdir $out/bin $out/share; echo %s > $out/share/word
        printf "#!/bin/sh\\ncat $out/share/word" > $out/bin/say; chmod +x $out/bin/say""" % options.word,
        gfx = options.gfx, meta = {"version": "1.0", "spack": "sayer@1.0",
            "family": "rocm", "env.ROCM_PATH": "$prefix", "env.HIP_PATH": "$prefix"})
    other = make("other", "mkdir $out/share; echo > $out/share/other")
    user = make("user", f"echo {say} > $out/uses")
    rival = make("rival", "mkdir $out/share; echo one > $out/share/word")
    return {"say": say, "other": other, "user": user, "rival": rival}
"##;

mod answers;
mod apply;
mod build;
mod cache;
mod compatibility;
mod copies;
mod doctor;
mod download;
mod external;
mod forecast;
mod gc;
mod image;
mod inspect;
mod jobs;
mod keeping;
mod lock;
mod module;
mod nodes;
mod profile;
mod publishing;
mod real_sites;
mod release;
mod repository;
mod resume;
mod rollout;
mod sandbox;
mod signatures;
mod soundness;
mod sources;
mod team;
mod trial;
mod typed;
mod upstream;
mod verify;
