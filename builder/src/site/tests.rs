//! Plans, on plain data.

use std::collections::BTreeMap;

use rstore_core::modules::Version;
use rstore_core::{Advice, MemoryTree, ObjectId, StoreName};

use super::contents::Sought;
use super::file::SiteFile;
use super::plan::plan;
use super::state::{Content, Part, State};

fn name(text: &str) -> StoreName {
    text.parse().unwrap()
}

fn object(word: &str) -> ObjectId {
    MemoryTree::new(name(word)).id()
}

/// A package `sdk` whose bytes are this word.
fn content(word: &str) -> Content {
    let part = Part {
        name: name("sdk"),
        object: Some(object(word)),
        drv: None,
        meta: [("version".to_owned(), "9".to_owned())].into(),
    };
    Content {
        parts: [part].into(),
        prefix: Some(object(&format!("profile-{word}"))),
    }
}

fn parse(text: &str) -> crate::error::Result<SiteFile> {
    SiteFile::parse(text, "/site".into())
}

fn file(lists: &str, profiles: &[(&str, &str)]) -> String {
    let tables = profiles
        .iter()
        .map(|(name, keys)| format!("[profile.{name}]\npackages = ['sdk']\n{keys}\n"));
    format!(
        "[modules]\ndir = 'm'\n{lists}\n{}",
        String::from_iter(tables)
    )
}

/// Plans with the profiles' words in the order of their names, and leaves `state` as `apply` would.
fn apply(state: &mut State, text: &str, words: &[&str]) -> Result<Vec<String>, String> {
    let site = parse(text).unwrap();
    let names = site.kept_profiles().map(|it| it.0.clone());
    let wanted = BTreeMap::from_iter(names.zip(words.iter().map(|it| content(it))));
    let planned = plan(&site, &wanted, state).map_err(|error| error.to_string())?;
    for (name, target) in &planned.targets {
        let held = state.profiles.entry(name.clone()).or_default();
        held.generations
            .insert(target.generation, wanted[name].clone());
        held.current = Some(target.generation);
        held.last_number = held.last_number.max(target.generation);
    }
    for (name, declared) in &planned.declared {
        let remembered = &mut state.profiles.get_mut(name).unwrap().modules.remembered;
        remembered.name = Some(declared.module.clone());
        remembered.places.extend(declared.places.clone());
        remembered.default = declared.held_default.clone();
        let version = Version {
            generation: planned.targets[name].generation,
            held: Default::default(),
            retired: false,
            choices: declared.choices.clone(),
        };
        remembered
            .versions
            .insert(declared.version.clone(), version);
        for (name, version) in &mut remembered.versions {
            version.retired = declared.retired.contains(name);
        }
    }
    if let Some((_, giver)) = planned.declared.iter().find(|it| it.1.gives_default) {
        for held in state.profiles.values_mut() {
            held.modules.default = giver.held_default.clone().or(Some(giver.version.clone()));
        }
    }
    for it in &planned.withdrawals {
        let versions = &mut state
            .profiles
            .get_mut(&it.profile)
            .unwrap()
            .modules
            .remembered
            .versions;
        versions.get_mut(&it.version).unwrap().retired = true;
        versions.retain(|name, _| !it.remove || *name != it.version);
    }
    state
        .profiles
        .retain(|name, _| site.profiles.get(name).is_none_or(|it| !it.delete));
    state.stale_releases.clear();
    assert_eq!(
        plan(&site, &wanted, state).unwrap().changes,
        [],
        "the second time: {text}"
    );
    Ok(planned.changes.iter().map(ToString::to_string).collect())
}

fn first_day() -> (State, String) {
    let (mut state, text) = (State::default(), file("", &[("a", "module = 'rocm/6.4'")]));
    let changes = apply(&mut state, &text, &["one"]).unwrap();
    let expected = [
        "install generation 1 of a: adds sdk",
        "publish rocm/6.4 from a",
        "make rocm/6.4 the default",
    ];
    assert_eq!(changes, expected);
    (state, text)
}

#[test]
fn a_patch_gets_a_version_of_its_own_and_undoing_it_switches_back() {
    let (mut state, text) = first_day();
    assert_eq!(
        apply(&mut state, &text, &["two"]).unwrap(),
        [
            "install generation 2 of a: changes sdk",
            "publish rocm/6.4-g2 from a, since rocm/6.4 names other content",
            "make rocm/6.4-g2 the default, in place of rocm/6.4",
        ]
    );
    assert_eq!(
        apply(&mut state, &text, &["one"]).unwrap(),
        [
            "switch a to generation 1",
            "make rocm/6.4 the default, in place of rocm/6.4-g2"
        ]
    );
}

#[test]
fn a_removed_name_is_never_given_to_other_content() {
    let (mut state, text) = first_day();
    apply(&mut state, &text, &["two"]).unwrap();
    let text = file("removed = ['rocm/6.4']", &[("a", "module = 'rocm/6.4'")]);
    let changes = apply(&mut state, &text, &["two"]).unwrap();
    assert!(matches!(&changes[..], [only] if only.starts_with("remove rocm/6.4;")));
    let elsewhere = apply(&mut State::default(), &text, &["two"]).unwrap();
    assert!(elsewhere[1].starts_with("publish rocm/6.4-g1 "));
}

#[test]
fn the_default_moves_only_when_the_file_moves_it() {
    let (mut state, _) = first_day();
    let both = |lists: &str, keys: &str| {
        let new = format!("module = 'rocm/7'\n{keys}");
        file(lists, &[("0new", &new), ("a", "module = 'rocm/6.4'")])
    };
    let changes = apply(&mut state, &both("", ""), &["new", "one"]).unwrap();
    assert_eq!(changes[1..], ["publish rocm/7 from 0new"]);
    let retired = "retired = ['rocm/6.4']";
    let refusal = apply(&mut state, &both(retired, ""), &["new", "one"]).unwrap_err();
    assert!(refusal.contains("would be the default"), "{refusal}");
    assert_eq!(
        apply(
            &mut state,
            &both(retired, "default = true"),
            &["new", "one"]
        )
        .unwrap(),
        [
            "make rocm/7 the default, in place of rocm/6.4",
            "retire rocm/6.4"
        ]
    );
    let changes = apply(&mut state, &both("", ""), &["new", "one"]).unwrap();
    assert_eq!(changes, ["offer rocm/6.4 again"]);
}

#[test]
fn a_held_default_stays_through_a_patch() {
    let (mut state, _) = first_day();
    let text = file("", &[("a", "module = 'rocm/6.5'\ndefault = '6.4'")]);
    let changes = apply(&mut state, &text, &["two"]).unwrap();
    assert_eq!(
        changes[1..],
        ["publish rocm/6.5 from a", "make rocm/6.4 the default"]
    );
}

#[test]
fn what_the_file_leaves_out_stays_and_what_users_may_need_is_not_deleted() {
    let (mut state, _) = first_day();
    assert_eq!(apply(&mut state, "", &[]).unwrap(), [""; 0]);
    for (text, words, refusal) in [
        (
            file("", &[("a", "delete = true")]),
            &[][..],
            "users may need rocm/6.4",
        ),
        (file("", &[("a", "")]), &["one"], "is published as rocm"),
        (
            file("", &[("a", "module = 'hip/6.4'")]),
            &["one"],
            "is published as rocm",
        ),
        (
            file("", &[("b", "module = 'rocm/6.4'")]),
            &["two"],
            "a version of the profile a",
        ),
        (
            file("", &[("a", "module = 'rocm'\ndefault = '5'")]),
            &["one"],
            "is no version",
        ),
        (
            file("removed = ['rocm/6.4']", &[("a", "module = 'rocm/6.4'")]),
            &["one"],
            "is removed, but",
        ),
    ] {
        let said = apply(&mut state, &text, words).unwrap_err();
        assert!(said.contains(refusal), "{said}");
    }
    let text = file("removed = ['rocm/6.4']", &[("a", "delete = true")]);
    assert_eq!(
        apply(&mut state, &text, &[]).unwrap()[1],
        "delete the profile a"
    );
}

#[test]
fn a_release_follows_any_of_its_profiles() {
    let release = "[release.r]\nprofile = 'a'\npartitions = { gpu = 'b' }";
    let (mut state, text) = (
        State::default(),
        file("", &[("a", ""), ("b", ""), ("c", "")]) + release,
    );
    let mut releases = |words: [&str; 3]| {
        apply(&mut state, &text, &words)
            .unwrap()
            .contains(&"release r".to_owned())
    };
    assert!(releases(["x", "x", "x"]));
    assert!(releases(["x", "y", "x"]));
    assert!(!releases(["x", "y", "y"]));
}

#[test]
fn any_history_settles_and_no_version_ever_changes_its_content() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (mut state, mut published) = (State::default(), BTreeMap::new());
        for _ in 0..8 {
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let a = pick(&[
                "module = 'm/1'",
                "module = 'm/2'",
                "module = 'm'",
                "module = 'm/1'\ncray = true",
            ]);
            let b = pick(&[
                "module = 'm/3'",
                "module = 'm/3'\ndefault = true",
                "module = 'm'",
            ]);
            let lists = pick(&["", "", "retired = ['m/1']", "retired = ['m/3', 'm/1-g2']"]);
            let words = [(); 2].map(|()| pick(&["x", "y", "z"]));
            // A refusal changes nothing.
            let _ = apply(&mut state, &file(lists, &[("a", a), ("b", b)]), &words);
            for (profile, held) in &state.profiles {
                for (name, version) in &held.modules.remembered.versions {
                    let now = (
                        profile.clone(),
                        held.generations[&version.generation].prefix.clone(),
                    );
                    assert_eq!(*published.entry(name.clone()).or_insert(now.clone()), now);
                }
            }
        }
        assert!(!published.is_empty());
    }
}

#[test]
fn a_mistake_in_the_file_is_named() {
    let with = |keys: &str| file("", &[("a", keys)]);
    for (text, said) in [
        (with("gxf = 'gfx90a'"), "site.toml:6: unknown field `gxf`"),
        (with("set = { rocm = 6.10 }"), "text in quotes"),
        (with("module = 'rocm/../x'"), "NAME/VERSION"),
        (with("module = 'rocm/default'"), "cannot be"),
        (with("default = true"), "no module"),
        (with("time_limit = '5'"), "with its unit"),
        (
            with("module = 'm'\nsetenv = { 'A B' = 'c' }"),
            "sets \"A B\"",
        ),
        (with("[release.r]\nprofile = 'b'"), "needs the profile b"),
        (file("retired = ['rocm']", &[]), "without a version"),
        (
            file("", &[("a", "module = 'm/1'"), ("b", "module = 'm/1'")]),
            "are both m/1",
        ),
        (
            file(
                "",
                &[
                    ("a", "module = 'm'\ndefault = true"),
                    ("b", "module = 'm'\ndefault = '1'"),
                ],
            ),
            "both the default",
        ),
        (
            "[profile.a]\npackages = ['x']\nmodule = 'm'".to_owned(),
            "nowhere to write",
        ),
        ("[profile.a]".to_owned(), "no packages"),
    ] {
        let error = parse(&text).unwrap_err();
        assert!(error.to_string().contains(said), "{said}: {error}");
        assert!(error.blames_request() && error.hint().is_some());
    }
}

#[test]
fn a_version_is_sought_by_whole_parts_and_a_patch_by_its_stem() {
    let finds = |typed: &str, name: &str, version| Sought::from(typed).matches(name, version);
    assert!(finds("rocBLAS@6.4", "rocblas", Some("6.4.1")));
    assert!(!finds("rocblas@6.4", "rocblas", Some("6.40")));
    assert!(!finds("rocblas@6.4", "rocblas", None));
    assert!(!finds("blas", "rocblas", None));
    assert!(finds("patches/fix.patch", "fix.patch", None) && finds("fix", "fix.patch", None));
}
