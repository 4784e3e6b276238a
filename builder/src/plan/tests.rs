//! The planner on a store that is only a list of names.

use std::collections::BTreeSet;

use rstore_core::{CheckKey, ObjectId};
use rstore_derivations::{Options, Origin, evaluate};

use super::{Facts, Question, Walk, Work};
use crate::error::Result;
use crate::job::Job;

const RECIPES: &str = r#"
def make(name, script = "", **rest):
    return derivation(name = name, shell = "/sh", phases = {"install": script}, **rest)
def packages(options):
    stage = make("stage")
    compiler = make("compiler", f"{stage}")
    tool = make("tool")
    return {"library": make("library", f"{compiler}", checks = {"runs": f"{tool}"})}
"#;

/// Facts such as `record NAME`, `object NAME`, `passed NAME` and `cached record NAME`.
struct Listed(BTreeSet<String>);

impl Listed {
    fn has(&self, kind: &str, job: &Job<'_>) -> bool {
        self.0.contains(&format!("{kind} {}", job.derivation.name))
    }
}

impl Facts for Listed {
    fn output(&self, job: &Job<'_>) -> Result<Option<ObjectId>> {
        let output = format!("{}-{}", job.drv, job.derivation.name).parse()?;
        Ok(self.has("record", job).then_some(output))
    }

    fn has_passed(&self, job: &Job<'_>, _: CheckKey) -> bool {
        self.has("passed", job)
    }

    fn has_object(&self, job: &Job<'_>, _: &ObjectId) -> Result<bool> {
        Ok(self.has("object", job))
    }

    fn is_disowned(&self, job: &Job<'_>, _: Option<&ObjectId>) -> Result<bool> {
        Ok(self.has("disowned", job))
    }

    fn has_caches(&self) -> bool {
        self.0.iter().any(|fact| fact.starts_with("cached"))
    }
}

/// The work that `library` takes, sorted. Each fact is a kind and the names that it holds of.
fn work(facts: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rstore.star"), RECIPES).unwrap();
    let recipes = evaluate(&Origin::Folder(folder.path().into()), &Options::default()).unwrap();
    let facts = facts
        .iter()
        .flat_map(|(kind, names)| names.split(' ').map(move |name| format!("{kind} {name}")));
    let (mut store, mut done) = (Listed(facts.collect()), Vec::new());
    let top = recipes.packages["library"];
    let mut walk = Walk::new(&recipes.graph, &[top]);
    loop {
        assert!(walk.advance(&store, &|_, _| Ok(()), false).is_empty());
        let Some((job, work)) = walk.ready.pop_front() else {
            break;
        };
        let (verb, gains): (Option<&str>, &[&str]) = match work {
            Work::Make(_) => (Some("make"), &["record", "object"]),
            Work::Check(..) => (Some("check"), &["passed"]),
            Work::Ask(Question::Output) if store.has("cached record", &job) => (None, &["record"]),
            Work::Ask(Question::Checks(_)) if store.has("cached passed", &job) => {
                (None, &["passed"])
            }
            Work::Ask(Question::Object(_)) if store.has("cached object", &job) => {
                (Some("pull"), &["object"])
            }
            Work::Ask(_) => (None, &[]),
        };
        let name = &job.derivation.name;
        done.extend(verb.map(|verb| format!("{verb} {name}")));
        store
            .0
            .extend(gains.iter().map(|kind| format!("{kind} {name}")));
        walk.unblock(job.drv);
    }
    assert!(walk.known.outputs.contains_key(&top));
    done.sort();
    done.join(", ")
}

const ALL: &str = "stage compiler tool library";

#[test]
fn an_empty_store_makes_everything_once() {
    assert_eq!(
        work(&[]),
        "check library, make compiler, make library, make stage, make tool"
    );
}

#[test]
fn records_stand_in_for_objects_that_no_work_reads() {
    assert_eq!(
        work(&[
            ("record", ALL),
            ("object", "library"),
            ("passed", "library")
        ]),
        ""
    );
    assert_eq!(
        work(&[
            ("record", ALL),
            ("object", "compiler"),
            ("passed", "library")
        ]),
        "make library"
    );
}

#[test]
fn a_check_needs_only_what_it_sees() {
    assert_eq!(
        work(&[("record", ALL), ("object", "library")]),
        "check library, make tool"
    );
}

#[test]
fn a_cache_gives_the_target_without_what_it_was_built_from() {
    let cache = [
        ("cached record", ALL),
        ("cached object", ALL),
        ("cached passed", ALL),
    ];
    assert_eq!(work(&cache), "pull library");
    assert_eq!(work(&cache[..2]), "check library, pull library, pull tool");
}

#[test]
fn what_is_disowned_is_made_once_though_a_store_and_a_cache_have_it() {
    let mut facts =
        Vec::from(["record", "object", "passed", "cached object"].map(|kind| (kind, ALL)));
    facts.push(("disowned", "library"));
    assert_eq!(work(&facts), "make library");
}
