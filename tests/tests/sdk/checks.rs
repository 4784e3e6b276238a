//! Each built-in check fails on a spoiled output.
//!
//! In a copy of the recipes, `derivation` installs something else under one name, and keeps one of
//! its checks. What the SDK does not need is left empty, so that nothing slow is built.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use crate::{Sdk, build};

const SPOILER: &str = r#"
_TOOLS = r"""
cd $out
copy() { cp -rs --no-preserve=mode "$1"/. .; }
program() { mkdir -p bin; rm -f bin/$1; printf '#!/bin/sh\n%s\n' "$2" > bin/$1; chmod +x bin/$1; }
compiles_a_failure() { program $1 'echo "echo it fails; exit 1" > a.out; chmod +x a.out'; }
"""

def spoilable(*, name, phases, checks = {}, resumable = [], **rest):
    real = derivation(name = name, phases = phases, checks = checks, resumable = resumable, **rest)
    if name not in SPOILS:
        return real
    script = _TOOLS + SPOILS[name].replace("@real", str(real))
    kept = {CHECK: checks[CHECK]} if name == CHECKED else {}
    return derivation(name = name, phases = {"install": script}, checks = kept, **rest)
"#;

/// A package, its check, what is installed in its place, and what the failure says.
type Spoil<'a> = (&'a str, &'a str, &'a str, &'a str);

/// Where an empty output would show too little.
const SPOILED: &[Spoil<'_>] = &[
    ("llvm-stage1", "compiles", "compiles_a_failure clang++", "it fails"),
    ("llvm-stage2", "compiles", "compiles_a_failure clang++", "it fails"),
    (
        "llvm-stage2",
        "llvm-config",
        "program clang; program llvm-config; compiles_a_failure clang++",
        "it fails",
    ),
    ("llvm", "compiles", "compiles_a_failure clang++", "it fails"),
    ("llvm", "compiler-rt", "compiles_a_failure clang++", "it fails"),
    (
        // Right for another target.
        "llvm",
        "compiles-for-gfx1100",
        r#"copy @real; program clang '@real/bin/clang "$@" -mcpu=gfx90a; echo compiled'"#,
        "compiled",
    ),
    (
        "device-libs",
        "links-for-gfx90a",
        "copy @real; ln -sf hip.bc amdgcn/bitcode/ocml.bc",
        "__ocml_sin",
    ),
    ("hipcc", "knows-its-platform", "program hipconfig 'echo nvidia | tee /dev/stderr'", "nvidia"),
    (
        "rocm-llvm-any-gfx",
        "openmp-offloads-for-gfx1100",
        r#"program amdclang '@real/bin/amdclang "${@/gfx1100/gfx906}"'"#,
        "holds code for ['gfx906']",
    ),
    (
        "hip-any-gfx",
        "hipcc-builds-for-gfx1100",
        r#"program hipcc '@real/bin/hipcc "${@/gfx1100/gfx90a}"'"#,
        "holds code for ['gfx90a']",
    ),
    (
        "rocm-llvm",
        "adds-only-the-gfx-set",
        "copy @real; rm amdgcn/bitcode/ocml.bc",
        "ocml.bc",
    ),
    (
        // Its default lacks a target.
        "hip",
        "adds-only-the-gfx-set",
        "cp -a @real/. .; chmod -R u+w .; sed -i /gfx1100/d lib/llvm/bin/launcher.settings",
        "> gfx1100",
    ),
    (
        // Only the first of its two programs fails.
        "rocm-any-gfx",
        "cmake-finds-hip",
        r#"copy @real; program amdclang++ 'exec @real/bin/amdclang++ "${@/%*hip_host.cpp/'$out'/host.cpp}"'
           printf '#include <cstdio>\nint main() { return puts("it fails") >= 0; }' > host.cpp"#,
        "it fails",
    ),
    (
        "hipblas-common",
        "linkage",
        "mkdir lib; touch /tmp/a.c; cc -shared /tmp/a.c -o /tmp/libhost.so
         cc -shared /tmp/a.c -Wl,--no-as-needed -L/tmp -lhost -o lib/liba.so; patchelf --remove-rpath lib/liba.so",
        "needs libhost.so, which is not on its run path",
    ),
    ("hipblas-common", "no-build-tools", "command -v sed > script", "names bootstrap-tools"),
    ("hipblas-common", "no-build-tools", "ln -s $(command -v hipcc) link", "names build-sdk"),
    (
        "hipblas-common",
        "imports",
        "mkdir -p lib/python3.12/site-packages; touch lib/python3.12/site-packages/m.py; program python3 false",
        "m cannot be imported",
    ),
    (
        "hipblas-common",
        "code-objects",
        "echo '__global__ void k() {}' > /tmp/k.hip; hipcc -include hip/hip_runtime.h -c /tmp/k.hip",
        "not for []",
    ),
    (
        "hipblas-common",
        "files",
        "mkdir -p include/hipblas-common; ln -s absent include/hipblas-common/hipblas-common.h",
        "cannot access",
    ),
    (
        "hipblas-common",
        "consumer",
        "mkdir -p include/hipblas-common; echo '#define HIPBLAS_STATUS_SUCCESS 7' > include/hipblas-common/hipblas-common.h",
        "status 7",
    ),
    (
        "asan",
        "linkage",
        "touch /tmp/a.c; x86_64-conda-linux-gnu-gcc -shared /tmp/a.c -Wl,--enable-new-dtags,-rpath,/lib -o liba.so",
        "has DT_RUNPATH",
    ),
    ("rocrand", "split", "echo k.hip differs > not-split", "k.hip differs"),
    ("rocm-smi", "commands", "program rocm-smi 'exit 7'", "status 7"),
    ("llvm-oracle", "host-code", ORACLES_SAMPLES, "the objects differ"),
    ("llvm-oracle", "gpu-code-for-gfx90a", ORACLES_SAMPLES, "the objects differ"),
];

const ORACLES_SAMPLES: &str = "mkdir -p lib/{Analysis,Support,Transforms/Scalar} ocml/src
    touch lib/{Analysis,Support,Transforms/Scalar}/a.cpp ocml/src/{erf,lgamma_r,pow,tgamma,trigredlarge,j0}D.cl";

/// What the oracle compares with the prebuilt clang.
const ANOTHER_CLANG: &str = r#"program clang 'echo > "${@: -1}"'; program llvm-objdump
    install -D /dev/null lib/clang/0/include/opencl-c-base.h"#;

/// Many packages have these, with one script.
const SHARED: [&str; 8] = [
    "code-objects",
    "commands",
    "consumer",
    "files",
    "imports",
    "linkage",
    "no-build-tools",
    "split",
];

struct Recipes {
    sdk: Sdk,
    packages: BTreeSet<String>,
    unneeded: Vec<String>,
}

fn names(list: &Value) -> BTreeSet<String> {
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    list.as_array().into_iter().flatten().map(name).collect()
}

impl Recipes {
    fn new() -> Self {
        let sdk = Sdk::new();
        let copy = r#"cp -r "$0" recipes; find recipes -name '*.star' -exec sed -Ei \
            -e 's/\bderivation\(/spoilable(/' -e '1i load("//spoiler.star", "spoilable")' {} +"#;
        let recipes = concat!(env!("CARGO_MANIFEST_DIR"), "/../derivations/recipes");
        let mut bash = Command::new("bash");
        rstore_tests::run(
            bash.args(["-ec", copy, recipes])
                .current_dir(sdk.site.path("")),
        )
        .ok();
        let packages = names(&sdk.sh("rstore list --json $options").json()["packages"]);
        let below = |top| {
            names(
                &sdk.sh(&format!("rstore graph {top} --json $options"))
                    .json()["nodes"],
            )
        };
        let needed = &below("rocm") | &below("build-sdk");
        let unneeded = packages.difference(&needed).cloned().collect();
        Self {
            sdk,
            packages,
            unneeded,
        }
    }

    /// What was said instead, unless the check fails as it should.
    fn missed(&self, target: &str, (name, check, script, said): Spoil<'_>) -> Option<String> {
        let mut spoils =
            serde_json::Map::from_iter(self.unneeded.iter().map(|name| (name.clone(), "".into())));
        spoils.insert("llvm-stage2".into(), ANOTHER_CLANG.into());
        spoils.insert(name.into(), script.into());
        let head = format!(
            "SPOILS = {}\nCHECKED = {name:?}\nCHECK = {check:?}",
            Value::from(spoils)
        );
        self.sdk.site.write("recipes/spoiler.star", head + SPOILER);
        let ran = build(&self.sdk.site, &format!("recipes#{target}"));
        let failure = format!("{name}: the check `{check}` failed");
        let is_noticed = ran.stderr.contains(&failure) && ran.stderr.contains(said);
        (!is_noticed).then(|| format!("{check} of {name}:\n{}", ran.stderr))
    }
}

#[test]
fn checks_notice_an_output_that_is_nearly_right() {
    let recipes = Recipes::new();
    let mut missed = Vec::from_iter(SPOILED.iter().filter_map(|row| recipes.missed(row.0, *row)));
    let older = (
        "cuda-toolkit",
        "runs",
        "program ptxas 'echo release 11.0'",
        "",
    );
    missed.extend(recipes.missed("rocm-llvm --set cuda_cc=80", older));
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn every_other_check_notices_an_empty_output() {
    let recipes = Recipes::new();
    // Prefixes share their scripts.
    let mut scripts = BTreeSet::new();
    let mut missed = Vec::new();
    for name in &recipes.packages {
        let shown = recipes
            .sdk
            .sh(&format!("rstore show {name} --json $options"))
            .json();
        for check in shown["checks"].as_array().into_iter().flatten() {
            let (check, script) = (check["name"].as_str().unwrap(), check["text"].to_string());
            let is_tried = SPOILED
                .iter()
                .any(|row| row.1 == check && (row.0 == name || SHARED.contains(&row.1)));
            if scripts.insert(script) && !is_tried {
                missed.extend(recipes.missed(name, (name, check, "", "")));
            }
        }
    }
    assert!(
        scripts.len() > 30 && missed.is_empty(),
        "{}",
        missed.join("\n")
    );
}
