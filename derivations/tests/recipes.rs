//! Evaluating recipes, the built-in ones among them, and reading gfx lists.

use rstore_core::{Advice, DerivationHash};
use rstore_derivations::{Error, GfxSet, Kind, Options, Origin, Recipes, evaluate};

fn of_files(files: &[(&str, &str)]) -> Result<Recipes, Error> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    evaluate(&Origin::Folder(folder.path().into()), &Options::default())
}

fn built_in(gfx: &str) -> Recipes {
    with_option("gfx", gfx).unwrap()
}

fn with_option(name: &str, value: &str) -> Result<Recipes, Error> {
    let mut options = Options {
        gfx: Some("gfx90a".parse().unwrap()),
        ..Options::default()
    };
    options.set.insert(name.into(), value.into());
    evaluate(&Origin::BuiltIn, &options)
}

/// The build key, were each input's content named after its own key.
fn key(recipes: &Recipes, drv: DerivationHash) -> String {
    let path_of = |input| key(recipes, input);
    recipes.graph[drv].build_key(&path_of).to_string()
}

/// A new value here costs every user hours of compiling.
#[test]
fn the_stages_build_keys_are_pinned() {
    let recipes = built_in("gfx90a");
    let keys = ["llvm-stage1", "llvm-stage2"].map(|name| key(&recipes, recipes.packages[name]));
    assert_eq!(
        keys,
        [
            "bjabarrr28mriqe95danpq2jt3055hgr",
            "gfggbt9c9p8qgnok0e0keib25e82fpsr"
        ]
    );
}

#[test]
fn a_new_gpu_does_not_check_the_stages_again() {
    let keys = |gfx, name: &str| {
        let recipes = built_in(gfx);
        let build = recipes.graph[recipes.packages[name]].as_build().unwrap();
        let output = format!("{}-out", "0".repeat(32)).parse().unwrap();
        build.check_keys(&output, &|input| key(&recipes, input))
    };
    let same = |name| keys("gfx90a", name) == keys("gfx1100", name);
    assert_eq!(
        ["llvm-stage1", "llvm-stage2", "llvm"].map(same),
        [true, true, false]
    );
}

#[test]
fn every_package_carries_the_gfx_set_and_few_phases_see_it() {
    let (one, other) = (built_in("gfx90a"), built_in("gfx1100"));
    let by_name = |recipes: &Recipes, name: &str| {
        let path_of = |input| recipes.graph[input].name.to_string();
        recipes.graph[recipes.packages[name]].build_key(&path_of)
    };
    let mut seeing = Vec::new();
    for (name, drv) in &one.packages {
        assert_ne!(*drv, other.packages[name], "{name}");
        assert!(matches!(one.graph[*drv].kind, Kind::Build(_)));
        if by_name(&one, name) != by_name(&other, name) {
            seeing.push(name.as_str());
        }
    }
    let expected = [
        "flang",
        "rocblas",
        "rocfft",
        "rocm-llvm",
        "rocrand",
        "rocsolver",
        "rocsparse",
    ];
    assert_eq!(seeing, expected);
}

#[test]
fn each_part_of_a_split_library_sees_one_target_at_most() {
    let parts = |gfx: &str| -> Vec<(String, String)> {
        let recipes = built_in(gfx);
        let name_of = |input| recipes.graph[input].name.to_string();
        let key_of = |drv| recipes.graph[drv].build_key(&name_of).to_string();
        let inputs = recipes.graph[recipes.packages["rocrand"]].inputs();
        let parts = inputs
            .iter()
            .filter(|it| name_of(**it).starts_with("rocrand-"));
        let mut keys = Vec::from_iter(parts.map(|it| (name_of(*it), key_of(*it))));
        keys.sort();
        keys
    };
    let (few, more) = (parts("gfx942"), parts("gfx90a:xnack+,gfx90a:xnack-,gfx942"));
    let names = Vec::from_iter(more.iter().map(|(name, _)| &name["rocrand-".len()..]));
    assert_eq!(names, ["gfx90a-xnack+", "gfx90a-xnack-", "gfx942", "host"]);
    assert_eq!(few, more[2..]);
}

#[test]
fn a_site_gives_open_mpi_its_own_libraries() {
    let with = |change: &str| {
        let site = format!(
            "load('@rocm//stack.star', 'OPTIONS', 'stack')
defaults = dict(OPTIONS, gfx = 'gfx90a')
def packages(options):
    own = external(name = 'own', path = '/usr', files = ['bin/env'])
    return stack(options, changes = {{'openmpi': {change}}})"
        );
        let recipes = of_files(&[("rstore.star", &site)]).map_err(|error| error.to_string())?;
        let all = recipes.graph.in_order(&[recipes.packages["openmpi"]]);
        let names = Vec::from_iter(all.iter().map(|it| recipes.graph[*it].name.as_str()));
        Ok::<_, String>(["libfabric", "pmix", "own"].map(|name| names.contains(&name)))
    };
    assert_eq!(with("{}"), Ok([true, true, false]));
    assert_eq!(with("{'libfabric': own}"), Ok([false, true, true]));
    assert_eq!(with("{'pmix': own}"), Ok([true, false, true]));
    assert!(with("{'pmix': '/usr'}").unwrap_err().contains("`external`"));
}

#[test]
fn nobody_waits_for_flang_who_did_not_ask_for_it() {
    let recipes = built_in("gfx90a");
    let needs_flang = |name: &str| {
        let needed = recipes.graph.in_order(&[recipes.packages[name]]);
        needed.contains(&recipes.packages["flang-compiler"])
    };
    assert_eq!(
        ["flang", "aomp", "rocm-llvm", "rocm", "rocm-libs"].map(needs_flang),
        [true, true, false, false, false]
    );
}

#[test]
fn tuned_gemm_refuses_a_target_that_it_has_no_kernels_for() {
    let with_gfx = |gfx: &str| {
        let mut options = Options {
            gfx: Some(gfx.parse().unwrap()),
            ..Options::default()
        };
        options.set.insert("tensile".into(), "debian".into());
        evaluate(&Origin::BuiltIn, &options)
    };
    with_gfx("gfx90a:xnack-,gfx1100").unwrap();
    let error = with_gfx("gfx90a,gfx942").unwrap_err().to_string();
    assert!(error.contains("no kernels for gfx942, only"), "{error}");
}

#[test]
fn rocblas_refuses_a_target_that_it_does_not_support() {
    let admit = |gfx: &str| {
        let recipes = built_in(gfx);
        recipes.graph.admit(&[recipes.packages["rocm-libs"]])
    };
    admit("gfx906,gfx90a:xnack+").unwrap();
    for target in ["gfx950", "gfx906:xnack+"] {
        let error = admit(&format!("gfx90a,{target}")).unwrap_err().to_string();
        let cause = format!("does not support {target}, only gfx900");
        assert!(
            error.contains("rocblas") && error.contains(&cause),
            "{error}"
        );
    }
}

#[test]
fn any_spelling_of_cuda_capabilities_is_one_set_that_only_prefixes_carry() {
    let packages = |typed| with_option("cuda_cc", typed).unwrap().packages;
    let (plain, cuda) = (packages(""), packages("7.5,8.0"));
    for typed in ["80 75", "SM_80;compute_75;8.0", "['7.5', 'sm80']"] {
        assert_eq!(packages(typed), cuda, "{typed}");
    }
    assert_ne!(packages("8.0")["rocm-llvm"], cuda["rocm-llvm"]);
    for (name, changes) in [
        ("rocm-llvm", true),
        ("aomp", true),
        ("llvm", false),
        ("flang-compiler", false),
        ("openmp", false),
        ("build-sdk", false),
    ] {
        assert_eq!(plain[name] != cuda[name], changes, "{name}");
    }
    for (name, typed, cause) in [
        ("cuda", "on", "--set cuda_cc=8.0"),
        ("cuda_cc", "3.5", "no capability \"3.5\""),
        ("cuda_cc", "gfx90a", "give it to --gfx"),
    ] {
        let error = with_option(name, typed).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn aomp_adds_what_its_components_need_and_names_a_missing_source() {
    let aomp = |typed| {
        let recipes = with_option("components", typed).map_err(|error| error.to_string())?;
        let aomp = recipes.packages["aomp"];
        let admitted = recipes.graph.admit(&[aomp]);
        admitted.map(|()| aomp).map_err(|error| error.to_string())
    };
    assert_eq!(
        aomp("").unwrap(),
        aomp("Comgr roct flang rocminfo").unwrap()
    );
    assert_eq!(
        aomp("roctracer").unwrap(),
        aomp("vdi;comgr;roctracer").unwrap()
    );
    assert_eq!(aomp("pgmath").unwrap(), aomp("flang").unwrap());
    assert_ne!(aomp("openmp").unwrap(), aomp("flang").unwrap());
    assert_ne!(aomp("openmp").unwrap(), aomp("").unwrap());
    assert!(
        aomp("openmp,extras")
            .unwrap_err()
            .contains("extras (ROCm/aomp-extras)")
    );
    assert!(aomp("opnmp").unwrap_err().contains("libdevice, openmp"));
}

#[test]
fn a_sites_patch_changes_its_component_and_what_is_above() {
    let site = r#"
load("@rocm//stack.star", "OPTIONS", "stack")
defaults = dict(OPTIONS, gfx = "gfx90a")
def packages(options):
    return stack(options, changes = {"rocr": {"patches": [source("fix.patch")]}})
"#;
    let patched = of_files(&[("rstore.star", site), ("fix.patch", "")]).unwrap();
    let plain = built_in("gfx90a").packages;
    let changed = plain.keys().filter(|p| plain[*p] != patched.packages[*p]);
    let changed: Vec<&str> = changed.map(String::as_str).collect();
    for above in ["rocr", "hip-runtime", "openmp", "rocm", "rocblas"] {
        assert!(changed.contains(&above), "{above}");
    }
    for other in ["llvm-stage2", "llvm", "device-libs", "comgr", "hipcc"] {
        assert!(!changed.contains(&other), "{other}");
    }
}

#[test]
fn a_patch_to_llvm_is_applied_apart_from_the_frozen_stages() {
    let site = r#"
load("@rocm//stack.star", "OPTIONS", "stack")
defaults = dict(OPTIONS, gfx = "gfx90a")
def packages(options):
    return stack(options, changes = {"llvm": {"patches": [source("fix.patch")]}})
"#;
    let recipes = of_files(&[("rstore.star", site), ("fix.patch", "")]).unwrap();
    let name_of = |input| recipes.graph[input].name.to_string();
    for stage in ["llvm-stage1", "llvm-stage2"] {
        let drv = recipes.packages[stage];
        let direct = Vec::from_iter(recipes.graph[drv].inputs().into_iter().map(name_of));
        let all = Vec::from_iter(recipes.graph.in_order(&[drv]).into_iter().map(name_of));
        assert!(direct.contains(&"llvm-source".into()) && !direct.contains(&"fix.patch".into()));
        assert!(all.contains(&"fix.patch".into()));
    }
}

#[test]
fn a_change_can_replace_the_built_in_edits_and_must_name_a_component_of_the_stack() {
    let with_changes = |rocm: &str, changes: &str| {
        let site = format!(
            "load('@rocm//stack.star', 'OPTIONS', 'stack')
defaults = dict(OPTIONS, gfx = 'gfx90a', rocm = '{rocm}')
def packages(options):
    return stack(options, changes = {changes})"
        );
        of_files(&[("rstore.star", &site)])
    };
    for name in ["comgr", "rocrand"] {
        let recipes =
            with_changes("mix", &format!("{{'{name}': {{'prepare': 'own edit'}}}}")).unwrap();
        let build = recipes.graph[recipes.packages[name]].as_build().unwrap();
        let phases = build.render_phases(&|input| recipes.graph[input].name.to_string());
        assert!(phases[0].script.ends_with("own edit") && !phases[0].script.contains(".patch"));
    }
    // What only shortens a build must not stand in the way of a site's source.
    for (changes, is_quicker) in [("{}", true), ("{'comgr': {'cmake': {}}}", false)] {
        let recipes = with_changes("mix", changes).unwrap();
        let shown = format!("{:?}", recipes.graph.describe(recipes.packages["comgr"]));
        for shortcut in ["bytes-as-strings.patch", "PRECOMPILED"] {
            assert_eq!(shown.contains(shortcut), is_quicker, "{shortcut}");
        }
    }
    let error = with_changes("6.4.3", "{'gdb': {}}")
        .unwrap_err()
        .to_string();
    assert!(error.contains("the stack 6.4.3 does not have"), "{error}");
}

/// A new value here makes every site's lock stale.
#[test]
fn the_hash_of_a_repository_request_is_pinned() {
    let request = rstore_derivations::RepositoryRequest {
        version: String::new(),
        repositories: vec!["deb debian: bookworm main".parse().unwrap()],
        names: vec!["hip".into()],
        per_gfx: vec!["{gfx}kdb".into()],
        host_packages: vec!["libc6".into()],
    };
    assert_eq!(request.hash(), "fj7cmgjt0af12v6asse6kg8t28u8lvfh");
}

#[test]
fn a_wrong_recipe_names_its_line_and_the_cause() {
    for (body, cause) in [
        (
            "derivation(name = 'a b', shell = '', phases = {})",
            "valid name",
        ),
        (
            "derivation(name = 'a', shell = 1, phases = {})",
            "found int",
        ),
        ("source('absent')", "No such file"),
        ("download(urls = ['u'], sha256 = 'f00')", "not a SHA-256"),
        ("undefined", "undefined"),
        ("packages(options)", "stack"),
    ] {
        let text = format!("def packages(options):\n    return {{'a': {body}}}\n");
        let error = of_files(&[("rstore.star", &text)]).unwrap_err().to_string();
        assert!(
            error.contains(cause) && error.contains("rstore.star:2"),
            "{error}"
        );
    }
}

#[test]
fn loads_stay_in_the_folder_and_cycles_are_named() {
    let error = |files: &[(&str, &str)]| of_files(files).unwrap_err().to_string();
    assert!(error(&[("rstore.star", "load('../a.star', 'a')")]).contains("outside"));
    let cycle = error(&[
        ("rstore.star", "load('a.star', 'a')"),
        ("a.star", "load('rstore.star', 'a')"),
    ]);
    assert!(cycle.contains("a.star -> "), "{cycle}");
}

#[test]
fn any_spelling_of_a_gfx_list_is_one_set() {
    let spellings = [
        ["gfx1100", "GFX1100", "amdgcn-amd-amdhsa--gfx1100"],
        ["gfx942", "MI300A", "mi300x"],
        [
            "gfx90a:sramecc+:xnack-",
            "gfx90a:xnack-:sramecc+",
            "gfx90A:XNACK-:sramecc+",
        ],
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let mut words = vec!["gfx000"];
        for choices in spellings {
            words.extend((0..random.u8(1..3)).map(|_| choices[random.usize(..3)]));
        }
        random.shuffle(&mut words);
        let text = words.join(random.choice([",", ";", " ", "\r\n", "', '"]).unwrap());
        let set: GfxSet = text.parse().unwrap();
        assert_eq!(set.to_string(), "gfx1100,gfx90a:sramecc+:xnack-,gfx942");
    }
}

#[test]
fn a_wrong_gfx_list_gets_the_right_thing_to_type() {
    for (text, hint) in [
        ("gfx941", "gfx942"),
        ("90a", "`gfx90a`"),
        ("sm_80", "NVIDIA"),
        ("gfx1100:xnack+", "plain `gfx1100`"),
        ("gfx90a:xnack", "xnack+ or xnack-"),
        ("gfx900,gfx900:xnack-", "in all"),
        ("gfx90a:xnack+:xnack-", "gfx90a:xnack+,gfx90a:xnack-"),
    ] {
        let found = text.parse::<GfxSet>().unwrap_err().hint().unwrap();
        assert!(found.contains(hint), "{text}: {found}");
    }
}
