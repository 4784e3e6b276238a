//! A node's driver and GPUs against a release, on a sysfs that the test writes.

use rstore_tests::{Cluster, Ran, Site};

use crate::release::RELEASE;

/// Its `word` is its version of ROCm.
const ROCM: &str = r#"
    script = "mkdir -p $out/bin; echo " + options.word + " > $out/version"
    return {"say": make("say", script, gfx = options.gfx, meta = {"stack": options.word})}"#;

/// Runs a command on a host with this module and an MI250 whose ECC is on.
const ON_HOST: &str = r#"[ "$inside" ] || inside=1 exec unshare -Urm bash -e "$0" "$@"
    mount -t tmpfs none /sys/class; mount -t tmpfs none /sys/module
    gpu=/sys/class/kfd/kfd/topology/nodes/1; mkdir -p $gpu /sys/module/amdgpu/parameters
    printf 'gfx_target_version 90010\ncapability 746037888\n' > $gpu/properties
    echo ${noretry--1} > /sys/module/amdgpu/parameters/noretry
    [ $1 = in-tree ] || echo $1 > /sys/module/amdgpu/version
    shift; "$@""#;

fn site() -> Site {
    let site = Site::new(ROCM);
    site.write("on-host", ON_HOST);
    site.rstore("key generate k").ok();
    site
}

fn on_host(site: &Site, module: &str, command: &str) -> Ran {
    site.sh(&format!("{RELEASE} bash on-host {module} {command}"))
}

#[test]
fn doctor_and_sync_hold_the_driver_and_the_gpus_modes_against_the_release() {
    let site = &site();
    let release = |version: &str, gfx: &str| {
        let install = format!("rstore profile install .#say -p rocm --gfx {gfx}");
        site.sh(&format!("{RELEASE} {install}; release {version}"))
            .ok();
    };
    let (doctor, sync) = (
        "rstore doctor -p rocm",
        "rstore sync stable --store node $from",
    );
    let at = || site.read("node/profiles/rocm/version");

    release("7.2.4", "gfx90a:sramecc+");
    on_host(site, "6.12.12", doctor)
        .says("ok       the amdgpu driver 6.4 (module 6.12.12) supports ROCm 7.2.4");
    on_host(site, "6.12.12", sync).ok().never_says("unknown");

    for (version, gfx, cause) in [
        (
            "10.2.0",
            "gfx90a",
            "ROCm 10.2.0 needs a driver from 30.30 to 31.70",
        ),
        (
            "7.1.0",
            "gfx90a:sramecc-",
            "say is built for gfx90a:sramecc-, and this host has gfx90a:sramecc+:xnack-",
        ),
        (
            "7.1.0",
            "gfx942",
            "say is built for gfx942, and this host has gfx90a",
        ),
    ] {
        release(version, gfx);
        on_host(site, "6.12.12", doctor).says(&format!("problem  {cause}"));
        on_host(site, "6.12.12", sync).exits(1).says(cause);
        assert_eq!(at(), "7.2.4\n");
    }

    release("10.2.0", "gfx90a:xnack+");
    let findings = on_host(site, "in-tree", doctor).says("export HSA_XNACK=1");
    findings.says("unknown  the amdgpu driver (that of Linux");
    for setting in ["HSA_XNACK=1", "noretry=0"] {
        let ran = site.sh(&format!("{setting} bash on-host 6.16.13 {doctor}"));
        ran.says("supports ROCm 10.2.0").never_says("built for");
    }
    let synced = on_host(site, "6.99.1", sync).ok();
    synced.says("(6.99.1) is unknown").says("HSA_XNACK=1");
    assert_eq!(at(), "10.2.0\n");
}

#[test]
fn one_old_driver_stops_a_rollout_and_an_unknown_one_is_named() {
    let site = &site();
    let cluster = Cluster::start(site, 2);
    cluster.configure(&site.store);
    site.write(
        "before",
        r#"case "$*" in *stage*) exec bash "$site/on-host" $(cat "$site/$SLURMD_NODENAME") "$site/rstore" "$@";; esac"#,
    );
    let roll_out = |script: &str| {
        cluster.sh(&format!(
            "{RELEASE} {script}; rstore rollout stable --nodes n1,n2 $from"
        ))
    };
    let at = || site.sh("cat nodes/*/profiles/rocm/version").ok().stdout;
    roll_out("echo 6.16.13 > n1; echo 6.14.14 > n2; release 7.2.4").ok();
    let refused = roll_out("release 10.2.0").exits(1);
    refused
        .says("n2: ROCm 10.2.0 needs a driver")
        .never_says("n1:");
    assert_eq!(at(), "7.2.4\n7.2.4\n");
    roll_out("echo 6.99.1 > n2")
        .ok()
        .says("n2: the amdgpu driver (6.99.1) is unknown");
    assert_eq!(at(), "10.2.0\n10.2.0\n");
}
