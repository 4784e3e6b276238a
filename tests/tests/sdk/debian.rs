//! ROCm 7.2 as Debian builds and signs it, which needs a newer glibc than Debian 12's.

use rstore_tests::{Ran, tool};

use crate::{Sdk, downloading};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const ARCHIVE_KEY: &str = "04B54C3CDCA79751B16BC6B5225629DF75B188BD";
const SECURITY_KEY: &str = "5E04A1E3223A19A20706E20F9904613D4CCE68C6";

/// `base0` and so on are the packages of a root with sid's glibc.
const RECIPE: &str = r#"
load("@rocm//vendor.star", "rocm_vendor")
defaults = {"gfx": "gfx90a", "key": "", "archive": "debian:"}
BASE = ["libc6", "libgcc-s1", "libstdc++6"]
def packages(options):
    # A mirror may be a snapshot.
    suites = ["deb [check-valid-until=no] %s %s main" % (options.archive, it) for it in ["experimental", "sid"]]
    keys = [options.key + " keyring.gpg"]
    base = repository_packages(
        lock = "z-base.lock", repositories = suites[1:], keys = keys, names = BASE + ["libc-bin"],
        per_gfx = [], host_packages = [], gfx = [])
    return {"base%d" % number: file for number, file in enumerate(base)} | {"v": rocm_vendor(
        version = "7.2.4", lock = "v.lock", repositories = suites, keys = keys, gfx = options.gfx,
        packages = ["librocblas5", "libamdhip64-7"], host_packages = BASE, libraries_only = True)}
"#;

const PROGRAM: &str = r#"
#include <gnu/libc-version.h>
#include <stdio.h>
int hipRuntimeGetVersion(int *), rocblas_get_version_string(char *, size_t);
int main(void) {
  int hip;
  char blas[200];
  if (hipRuntimeGetVersion(&hip) || rocblas_get_version_string(blas, sizeof blas)) return 1;
  printf("HIP %d, rocBLAS %s, glibc %s\n", hip, blas, gnu_get_libc_version());
}
"#;

/// Runs its arguments in `root`, which also has this folder and the store.
const ENTER: &str = r#"
    for folder in /dev /proc /sys /tmp "$PWD" "$RSTORE_ROOT"; do
      mkdir -p "root$folder"; mount --rbind "$folder" "root$folder"
    done
    here=$PWD; mount --rbind root root; mkdir -p root/old; cd root; /sbin/pivot_root . old
    cd "$here"; "$@""#;

fn pinning(sdk: &Sdk, key: &str, arguments: &str) -> Ran {
    downloading(&sdk.site, &format!("{arguments} --set key={key}"))
}

#[test]
#[ignore = "Debian's experimental suite moves on, and this unpacks gigabytes of it"]
fn debians_signed_rocm_7_loads_on_a_new_glibc_and_is_refused_when_changed() {
    let sdk = &Sdk::new();
    let faketime = tool("/usr/bin/faketime", "faketime");
    tool(KEYRING, "debian-archive-keyring");
    sdk.site.write("rstore.star", RECIPE);
    sdk.site.write("versions.c", PROGRAM);
    sdk.site.write("enter", ENTER);
    sdk.site.copy_rstore("program");
    sdk.sh(&format!("cp {KEYRING} keyring.gpg")).ok();

    pinning(sdk, SECURITY_KEY, "lock")
        .exits(1)
        .says("by no pinned key");
    let locked = pinning(sdk, ARCHIVE_KEY, "lock").ok();
    locked.says(&format!("experimental is signed by {ARCHIVE_KEY}"));

    let options = format!("--set key={ARCHIVE_KEY}");
    sdk.sh("mkdir -p copy/dists/experimental/main/binary-amd64
         from=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep debian | grep -v security | head -1)
         for file in dists/experimental/{InRelease,main/binary-amd64/Packages.xz}; do
           /usr/lib/apt/apt-helper download-file $from$file $PWD/copy/$file
         done").ok();
    let of_copy = format!("rstore lock --dry-run {options} --set archive=file://$PWD/copy");
    let later = sdk.sh(&format!("{faketime} 2036-01-01 bash -c '{of_copy}'"));
    later.exits(1).says("expired on 2035-03-28");
    for (change, cause) in [
        (
            "printf x | dd of=$(ls copy/dists/*/main/*/Packages.xz) bs=1 seek=0 conv=notrunc",
            "Packages.xz has the hash",
        ),
        (
            "sed -i s/^Label:.D/Label:\\ d/ copy/dists/*/InRelease",
            "InRelease has changed since",
        ),
    ] {
        sdk.sh(&format!("{change}; {of_copy}")).exits(1).says(cause);
    }

    let on_host = pinning(sdk, ARCHIVE_KEY, "build .#v");
    let glibc = sdk.sh("getconf GNU_LIBC_VERSION").ok().stdout;
    if glibc.trim() < "glibc 2.38" {
        on_host.exits(1).says("needs glibc 2.").says(glibc.trim());
    }
    for number in 0..sdk.site.read("z-base.lock").matches("[[package]]").count() {
        let package = pinning(sdk, ARCHIVE_KEY, &format!("build --no-link .#base{number}")).path();
        sdk.sh(&format!("dpkg-deb -x {} root", package.display()))
            .ok();
    }
    let ran = sdk.sh(&format!(
        "ln -s usr/lib usr/lib64 usr/bin root; cp program root/bin/rstore
         unshare -Urm bash -e enter /bin/rstore build .#v {options}
         gcc versions.c -o versions -Lresult/lib -l:librocblas.so.5 -l:libamdhip64.so.7 -Wl,--allow-shlib-undefined,-rpath,$(realpath result)/lib
         unshare -Urm bash -e enter ./versions"
    ));
    println!("{}", ran.stdout);
    ran.ok().says("HIP 702").says("rocBLAS 5.2");
}
