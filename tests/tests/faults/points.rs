//! Faults at the calls that change the disk. The four kinds take turns at every third call,
//! unless `RSTORE_TEST_FAULTS=all` asks for each at every call.

use rstore_tests::run;

use crate::{FROM, add_shim, site_with_cache};

const KINDS: [&str; 4] = ["kill", "ENOSPC", "EDQUOT", "EIO"];

/// The profile is at the word "two". The word "new" is in the cache and the archive only.
const SET_UP: &str = "
    rstore export $PWD/far/store/$(cat new.name) --store far --key k.secret --to new.tar.zst
    for word in one two; do rstore profile install .#app --set word=$word; done
    rstore module --dir s/modules";

const NEW_RUNS: &str = "test $(s/store/$(cat new.name)/bin/app) = new";

struct Scenario<'a> {
    set_up: &'a str,
    command: &'a str,
    /// Holds after any fault.
    always: &'a str,
    /// Holds once the command has succeeded.
    done: &'a str,
}

const PLAIN: Scenario<'_> = Scenario {
    set_up: "",
    command: "",
    always: "rstore verify; test $(s/profiles/default/bin/app) = two",
    done: NEW_RUNS,
};

impl Scenario<'_> {
    fn survives_every_fault(&self) {
        let Self {
            set_up,
            command,
            always,
            done,
        } = self;
        let site = site_with_cache(&["new"]);
        add_shim(&site);
        site.sh(&format!("{SET_UP}; {set_up}\ncp -a s before")).ok();
        let command = command.replace("NEW", site.read("new.name").trim());
        let is_thorough = std::env::var("RSTORE_TEST_FAULTS").is_ok_and(|value| value == "all");
        let mut tolerated = 0;
        for point in (1..).step_by(if is_thorough { 1 } else { 3 }) {
            let kinds = if is_thorough {
                &KINDS[..]
            } else {
                &KINDS[point % 4..][..1]
            };
            for kind in kinds {
                site.sh("chmod -R u+w s; rm -rf s result; cp -a before s")
                    .ok();
                let mut faulty = site.command(&command);
                faulty
                    .env("LD_PRELOAD", site.path("shim.so"))
                    .env("RAYON_NUM_THREADS", "1");
                let ran = run(faulty.env("FAULT", kind).env("FAULT_AT", point.to_string()));
                if !ran.stderr.contains("injected: ") {
                    ran.ok();
                    assert!(point > 10, "the shim saw only {point} calls");
                    return println!(
                        "{command}: {} points, {tolerated} faults tolerated",
                        point - 1
                    );
                }
                let context = format!("{kind} at call {point} of {command}:\n{}", ran.stderr);
                let again = match (*kind, ran.status) {
                    ("kill", None) => format!("rstore {command}"),
                    (_, Some(1)) if ran.stderr.contains("hint: ") => format!("rstore {command}"),
                    // The bytes are written all the same, so only this shows that it was noticed.
                    (_, Some(0)) if !ran.stderr.contains("close of a staged file") => {
                        tolerated += 1;
                        String::new()
                    }
                    _ => panic!("status {:?} after {context}", ran.status),
                };
                let after = site.sh(&format!("set -x; {always}\n{again}\n{done}\nrstore verify"));
                assert_eq!(
                    after.status,
                    Some(0),
                    "{context}{}{}",
                    after.stdout,
                    after.stderr
                );
            }
        }
    }
}

#[test]
fn build() {
    let done = "test $(result/bin/app) = new; rstore gc; test $(result/bin/app) = new";
    let command = "build .#app --set word=new -j1";
    Scenario {
        command,
        done,
        ..PLAIN
    }
    .survives_every_fault();
}

#[test]
fn add() {
    Scenario {
        set_up: "mkdir -p tree/folder; seq 9 > tree/same; seq 99999 > tree/folder/large; ln -s same tree/link",
        command: "add tree",
        done: "diff -r tree s/store/*-tree",
        ..PLAIN
    }
    .survives_every_fault();
}

#[test]
fn pull() {
    let done = &format!("{NEW_RUNS}; rstore profile install -p other $(cat new.name)");
    let command = &format!("pull NEW {FROM}");
    Scenario {
        command,
        done,
        ..PLAIN
    }
    .survives_every_fault();
}

#[test]
fn import() {
    let command = "import new.tar.zst --trust k.public";
    Scenario { command, ..PLAIN }.survives_every_fault();
}

#[test]
fn push() {
    Scenario {
        set_up: "rstore build --no-link .#app --set word=new",
        command: "push NEW --to s/cache --key k.secret",
        done: "rstore pull $(cat new.name) --store $(mktemp -d -p s) --from s/cache --trust k.public",
        ..PLAIN
    }
    .survives_every_fault();
}

/// The profile is at either word, and each module file leads to a whole toolchain.
fn at_two_or(word: &str) -> String {
    format!(
        "rstore verify; s/profiles/default/bin/app | grep -Ex 'two|{word}'
         for bin in $(grep -ho '/[^\"]*/bin' s/modules/default/*); do $bin/app; done"
    )
}

#[test]
fn install() {
    Scenario {
        set_up: "rstore build --no-link .#app --set word=new",
        command: "profile install NEW",
        always: &at_two_or("new"),
        done: "test $(s/profiles/default/bin/app) = new; grep $(realpath s/profiles/default) s/modules/default/*",
    }
    .survives_every_fault();
}

#[test]
fn switch() {
    Scenario {
        set_up: "",
        command: "profile switch 1",
        always: &at_two_or("one"),
        done: "test $(s/profiles/default/bin/app) = one; grep g1 s/modules/default/.modulerc.lua",
    }
    .survives_every_fault();
}

#[test]
fn collect() {
    Scenario {
        command: "gc --keep 1",
        done: "test $(ls s/store/*-lib/word | wc -l) = 1",
        ..PLAIN
    }
    .survives_every_fault();
}

#[test]
fn repair() {
    Scenario {
        set_up: "rstore build --no-link .#app --set word=new
                 file=$(grep -l new s/store/*-lib/word); chmod u+w $file; echo bad > $file",
        command: &format!("verify --repair {FROM}"),
        always: "rstore verify s/profiles/default/; test $(s/profiles/default/bin/app) = two",
        ..PLAIN
    }
    .survives_every_fault();
}
