//! What format version 1 wrote must work in every later release. Never change the fixture.
//!
//! It holds a store made at /mnt/s, with two generations of the profile `rocm`, a module of
//! each and a pin; a cache with the release `stable`; an archive; and the public key.

use rstore_tests::{Ran, Site};

use crate::SAY;

fn in_version_1(script: &str) -> Ran {
    let site = Site::new(SAY);
    site.write(
        "fixture.tar.gz",
        include_bytes!("../../fixtures/version-1.tar.gz"),
    );
    site.write("script", script);
    site.sh("mkdir mnt; tar -xzf fixture.tar.gz -C mnt
         unshare -Urm bash -ec 'mount --bind mnt /mnt; RSTORE_ROOT=/mnt/s bash -e script'")
}

#[test]
fn a_store_verifies_runs_rolls_back_collects_and_takes_new_builds() {
    let ran = in_version_1(
        "exec {out}>&1 >&2; say() { rstore run -p rocm -- say >&$out; }
         rstore verify; say; rstore profile rollback -p rocm; say
         rstore gc --keep 1 --build-inputs; rstore profile switch 2 -p rocm; say
         rstore profile install .#say -p rocm --set word=new; say; ls /mnt/modules/rocm >&$out
         rstore verify --repair; rstore roots",
    );
    let ran = ran.ok().says("objects verified: 5").says("pin");
    assert_eq!(
        ran.stdout,
        "two\none\ntwo\nnew\n0-g1.lua\n0-g2.lua\n1.0-g3.lua\n"
    );
}

#[test]
fn a_cache_a_release_and_an_archive_reach_a_new_store() {
    let ran = in_version_1(
        "trust='--trust /mnt/k.public'
         $(rstore sync stable --from /mnt/cache $trust --store a)/bin/say; rstore verify --store a
         $(rstore import /mnt/say.tar.zst $trust --store b)/bin/say; rstore verify --store b",
    );
    assert_eq!(ran.ok().stdout, "two\none\n");
}

#[test]
fn a_generation_keeps_its_environment() {
    let ran = in_version_1(
        "rstore run -p rocm -- printenv ROCM_PATH HIP_PATH | uniq | grep -c profile$
         rstore profile install .#say -p rocm >&2
         grep -c 'family..rocm\\|ROCM_PATH' /mnt/modules/rocm/0-g1.lua",
    );
    assert_eq!(ran.ok().stdout, "1\n2\n");
}
