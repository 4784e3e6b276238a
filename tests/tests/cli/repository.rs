//! `rstore lock` against RPM and DEB repositories. The SDK tests build from such locks.

use rstore_tests::{Daemon, Ran, Site, tool};

/// Each is a name, a version and more lines of its spec.
const PACKAGES: [(&str, &str, &str); 9] = [
    ("sdk", "1", "Requires: runtime >= 1.2, libblas.so, glibc"),
    ("runtime", "1.9", ""),
    ("runtime", "1.10", ""),
    ("blas", "1", "Provides: libblas.so\nRequires: drm"),
    ("drm", "1", ""),
    ("old-tool", "1", "Requires: runtime < 1.10"),
    ("unwanted", "1", ""),
    ("gfx90a-kernels", "1", ""),
    ("gfx942-kernels", "1", ""),
];

pub fn add_rpms(site: &Site, packages: &[(&str, &str, &str)]) {
    let rpmbuild = tool("/usr/bin/rpmbuild", "rpm");
    let createrepo = tool("/usr/bin/createrepo_c", "createrepo-c");
    for (name, version, more) in packages {
        site.write(
            format!("{name}-{version}.spec"),
            format!(
                "Name: {name}\nVersion: {version}\nRelease: 1\nSummary: -\nLicense: -\n{more}\n%description\n%files\n"
            ),
        );
    }
    site.sh(&format!(
        "{rpmbuild} -bb --quiet -D \"_rpmdir $PWD/repo\" *.spec; rm *.spec; {createrepo} repo"
    ))
    .ok();
}

pub fn lock(site: &Site, repository: &str, arguments: &str) -> Ran {
    site.write(
        "rstore.star",
        format!(
            r#"load("@rocm//vendor.star", "rocm_vendor")
defaults = {{"gfx": "gfx90a"}}
def packages(options):
    return {{"v": rocm_vendor(version = "6.4.1", lock = "v.lock", repositories = ["{repository}"], gfx = options.gfx, {arguments})}}"#
        ),
    );
    site.rstore("lock")
}

fn lock_unsigned(site: &Site, repository: &str, arguments: &str) -> Ran {
    lock(site, repository, &format!("{arguments}, unsigned = True"))
}

/// The package files that a build would unpack.
fn planned(site: &Site, flags: &str) -> String {
    let list = "grep -oE '[a-z0-9.+_-]+[.](rpm|deb)' | sed -E 's/(-1.x86_64)?[.][a-z]+$//' | sort -u | xargs";
    let ran = site.sh(&format!(
        "set -o pipefail; rstore graph --all .#v {flags} | {list}"
    ));
    ran.ok().stdout.trim().to_owned()
}

#[test]
fn rpms_are_resolved_with_their_needs_and_kernels_follow_the_gfx_set() {
    let site = &Site::default();
    add_rpms(site, &PACKAGES);
    let nginx = Daemon::nginx(site);
    let url = &format!("{}/repo/", nginx.url);
    let wanted = r#"packages = ["sdk"], per_gfx = ["{gfx}-kernels"], host_packages = ["drm"]"#;
    lock_unsigned(site, url, wanted).ok();
    assert_eq!(
        planned(site, ""),
        "blas-1 gfx90a-kernels-1 runtime-1.10 sdk-1"
    );
    assert_eq!(
        planned(site, "--gfx gfx942:xnack+,gfx1100"),
        "blas-1 gfx942-kernels-1 runtime-1.10 sdk-1"
    );
    assert!(!site.read("v.lock").contains("127.0.0.1"));

    add_rpms(site, &[("runtime", "2", "")]);
    lock_unsigned(site, url, r#"packages = ["sdk"]"#).ok();
    assert_eq!(planned(site, ""), "blas-1 drm-1 runtime-1.10 sdk-1");
    site.rstore("lock --update").ok();
    assert_eq!(planned(site, ""), "blas-1 drm-1 runtime-2 sdk-1");

    for (wanted, cause) in [
        (r#"packages = ["other", "sdkk"]"#, "did you mean `sdk`?"),
        (
            r#"packages = ["runtime=3"]"#,
            "no repository has that version",
        ),
        (
            r#"packages = ["old-tool", "runtime=2"]"#,
            "old-tool needs runtime < 1.10",
        ),
        (
            r#"packages = ["sdk"], per_gfx = ["{gfx}kdb"]"#,
            "for any processor",
        ),
    ] {
        lock_unsigned(site, url, wanted).exits(1).says(cause);
    }
    site.rstore("build .#v").exits(2).says("run `rstore lock`");
    lock_unsigned(
        site,
        url,
        r#"packages = ["sdk", "old-tool", "runtime=1.9"]"#,
    )
    .ok();
    assert!(planned(site, "").contains("old-tool-1 runtime-1.9"));
    let absent = lock_unsigned(site, &nginx.url, r#"packages = ["sdk"]"#);
    absent.exits(1).says("repodata/repomd.xml").says("404");
}

#[test]
fn a_library_comes_from_a_package_that_is_needed_by_name_and_a_spoilt_lock_is_kept() {
    let site = &Site::default();
    let packages = [
        (
            "sdk",
            "1",
            "Requires: libomp.so, tools, (absent or blas >= 1)",
        ),
        ("tools", "1", "Requires: omp-runtime"),
        ("omp-asan", "1", "Provides: libomp.so"),
        ("omp-runtime", "1", "Provides: libomp.so"),
        ("blas", "1", ""),
    ];
    add_rpms(site, &packages);
    let nginx = Daemon::nginx(site);
    lock_unsigned(
        site,
        &format!("{}/repo", nginx.url),
        r#"packages = ["sdk"]"#,
    )
    .ok();
    assert_eq!(planned(site, ""), "blas-1 omp-runtime-1 sdk-1 tools-1");

    for (edit, cause) in [
        ("2i <<<<<<< HEAD", "line 2"),
        ("s/version = 1/version = 2/", "a later rstore"),
    ] {
        let spoilt = site.sh(&format!("sed -i '{edit}' v.lock; rstore lock"));
        spoilt.exits(2).says(cause).says("--update");
        site.sh("rstore lock --update; rstore build --dry-run .#v")
            .ok();
    }
}

#[test]
fn debs_are_resolved_by_their_own_order_of_versions_and_alternatives() {
    let site = &Site::default();
    let index = [
        (
            "sdk",
            "1",
            "Pre-Depends: libc6\nDepends: absent | blas:any (>= 1),\n runtime (<< 2)\n",
        ),
        ("runtime", "1.0", ""),
        ("runtime", "2~rc1", ""),
        ("runtime", "2", ""),
        ("rocblas", "4", "Provides: blas (= 3)\n"),
    ];
    let index = index.map(|(name, version, more)| {
        let (file, hash) = (version.replace('~', "."), "0".repeat(64));
        format!("Package: {name}\nVersion: {version}\n{more}Filename: pool/{name}_{file}.deb\nSHA256: {hash}\n\n")
    });
    site.write("index", index.concat());
    site.sh("at=dists/jammy/main/binary-amd64; mkdir -p $at; gzip < index > $at/Packages.gz")
        .ok();
    let nginx = Daemon::nginx(site);
    let repository = format!("deb {} jammy main", nginx.url);
    lock_unsigned(site, &repository, r#"packages = ["sdk"]"#).ok();
    assert_eq!(planned(site, ""), "rocblas_4 runtime_2.rc1 sdk_1");
}

#[test]
fn init_writes_a_vendor_recipe_that_asks_for_its_lock() {
    let site = Site::default();
    let init = site.rstore("init --vendor 6.4 --gfx MI250X").ok();
    init.says("has not been tried").says("next: rstore lock");
    assert!(site.read("rstore.star").contains("/6.4/main"));
    let build = site.rstore("build .#rocm").exits(2);
    build.says("there is no ").says("rocm-vendor-6.4.0.lock");
    site.rstore("init other --vendor 6.4 --set llvm=prebuilt")
        .exits(2)
        .says("no option \"llvm\"");
    site.rstore("init other --vendor latest")
        .exits(2)
        .says("6.4.1");
}

#[test]
fn a_site_adds_a_source_release_as_the_manual_shows() {
    let site = Site::default();
    let manual = include_str!("../../../docs/rocm.md");
    let section = manual.split_once("### Adding a version").unwrap().1;
    let blocks = section.split("```").skip(1).step_by(2);
    let mut blocks = blocks.map(|block| block.split_once('\n').unwrap().1);
    site.sh(blocks.next().unwrap()).ok();
    site.write("fork/releases/7.2.3/release.star", blocks.next().unwrap());
    site.sh(blocks.next().unwrap())
        .ok()
        .says("rocm-systems-7.2.3.tar.gz")
        .says("rocr-runtime-source");
}

#[test]
fn amds_source_releases_plan_from_their_own_pins_and_say_that_they_are_untried() {
    let site = Site::default();
    for release in ["6.4.1", "6.4.3"] {
        let options = format!("--set rocm={release} --gfx gfx90a");
        for command in ["list", "build --dry-run rocm-libs"] {
            let ran = site.rstore(&format!("{command} {options}")).ok();
            assert!(ran.stderr.lines().next().unwrap().contains("experimental"));
            ran.says("rocminfo");
        }
        let graph = site
            .rstore(&format!("graph --all rocm-libs {options}"))
            .ok();
        let graph = graph.says(&format!("tensile-{release}.tar.gz"));
        graph
            .says(&format!("llvm-{release}.tar.gz"))
            .never_says(".orig.tar");
    }
    site.rstore("list").ok().never_says("experimental");
}

#[test]
fn the_release_that_is_asked_for_comes_before_a_newer_one() {
    let site = &Site::default();
    add_rpms(
        site,
        &["6.4.0", "6.4.1", "6.4.2", "6.4.10"].map(|version| ("sdk", version, "")),
    );
    let nginx = Daemon::nginx(site);
    lock_unsigned(
        site,
        &format!("{}/repo/", nginx.url),
        r#"packages = ["sdk"]"#,
    )
    .ok();
    assert_eq!(planned(site, ""), "sdk-6.4.1");
}

#[test]
fn a_gpu_that_has_no_amdrocm_package_is_refused() {
    let site = &Site::default();
    add_rpms(
        site,
        &[("amdrocm-llvm", "1", ""), ("amdrocm-sdk-gfx90a", "1", "")],
    );
    let nginx = Daemon::nginx(site);
    let wanted = r#"packages = ["amdrocm-llvm"], per_gfx = ["amdrocm-sdk-{gfx}"]"#;
    lock_unsigned(site, &format!("{}/repo/", nginx.url), wanted).ok();
    site.rstore("build .#v --dry-run").ok();
    site.rstore("build .#v --dry-run --gfx gfx90a,gfx942")
        .exits(2)
        .says("have no amdrocm-sdk-gfx942");
}
