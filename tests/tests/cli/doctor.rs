use rstore_tests::Site;

use crate::SAY;

/// Shell text that runs `script` on a host whose driver reports a CPU, an MI250 and a W7900.
fn with_gpus(script: &str) -> String {
    format!(
        "unshare -Urm bash -ec 'mount -t tmpfs none /sys/class
         for v in 0 90010 110000; do
           mkdir -p /sys/class/kfd/kfd/topology/nodes/$v
           printf \"simd_count 1\\ngfx_target_version $v\\n\" > /sys/class/kfd/kfd/topology/nodes/$v/properties
         done; {script}'"
    )
}

#[test]
fn names_variables_and_search_paths_that_lead_elsewhere() {
    let site = Site::new(SAY);
    site.rstore("profile install .#say").ok();
    site.write("old/bin/hipcc", "");
    site.write("old/lib/libamdhip64.so.5", "");
    let ran = site.sh(
        "ROCM_PATH=$PWD/old PATH=$PATH:$PWD/old/bin LD_LIBRARY_PATH=$PWD/old/lib rstore doctor",
    );
    let ran = ran
        .exits(1)
        .says("`unset ROCM_PATH`")
        .says("no device libraries");
    ran.says(" PATH has another ROCm's hipcc")
        .says("LD_LIBRARY_PATH has another ROCm's libamdhip64.so.5");
    let clean = site
        .rstore("doctor")
        .says("the sandbox works")
        .says("has locks");
    clean
        .never_says("ROCM_PATH")
        .never_says("another ROCm's lib");
}

#[test]
fn names_the_variables_that_keep_libraries_from_their_kernels() {
    let site = Site::new(SAY);
    site.rstore("profile install .#say").ok();
    for name in ["DISABLE", "PATH", "PATH_PREFIX"] {
        let ran = site.sh(&format!("ROCM_KPACK_{name}=/a.kpack rstore doctor"));
        ran.exits(1).says(&format!("`unset ROCM_KPACK_{name}`"));
    }
    let harmless =
        "ROCM_KPACK_DISABLE=0 ROCM_KPACK_DEBUG=1 ROCM_KPACK_PATH= ROCM_KPACK_PATH_PREFIX=:";
    site.sh(&format!("{harmless} rstore doctor"))
        .says("no variable leads to another");
}

#[test]
fn names_gpus_that_the_profile_lacks() {
    let site = Site::new(SAY);
    site.rstore("profile install .#say").ok();
    site.sh(&with_gpus("rstore doctor"))
        .exits(1)
        .says("--gfx gfx90a,gfx1100");
    site.rstore("profile install .#say --gfx gfx90a:xnack-,gfx11-generic")
        .ok();
    site.sh(&with_gpus("rstore doctor"))
        .says("GPUs: gfx1100, gfx90a")
        .never_says("built for");
}

#[test]
fn gfx_native_is_the_hosts_gpus() {
    let site = Site::new(SAY);
    site.sh(&with_gpus("rstore show .#say --gfx native"))
        .ok()
        .says("gfx1100,gfx90a");
    let none =
        "unshare -Urm bash -ec 'mount -t tmpfs none /sys/class; rstore show .#say --gfx native'";
    site.sh(none).exits(2).says("no AMD GPU");
}

#[test]
fn names_a_refused_namespace() {
    let script = "unshare -Ur bash -c 'echo 0 > /proc/sys/user/max_pid_namespaces; rstore doctor'";
    Site::default()
        .sh(script)
        .exits(1)
        .says("user.max_pid_namespaces");
}

#[test]
fn a_user_of_a_sites_module_hears_only_of_what_they_need() {
    let site = Site::new(
        r#"return {"cc": make("cc", "mkdir -p $out/bin $out/amdgcn/bitcode; echo > $out/bin/hipcc")}"#,
    );
    site.rstore("profile install .#cc -p rocm").ok();
    // A node that refuses namespaces, has a ROCm of its own, and mounts the store read-only.
    let on_node = |doctor: &str| {
        site.sh(&format!(
            "eval \"$(rstore env -p rocm)\"; unset RSTORE_ROOT
             unshare -Urm bash -ec 'echo 0 > /proc/sys/user/max_pid_namespaces
                mount -t tmpfs none /opt; mkdir /opt/rocm; mount --bind -o ro s s; {doctor}'"
        ))
    };
    on_node("rstore doctor")
        .ok()
        .says("you only read this store");
    on_node("rstore doctor --store s -p rocm").ok();
    assert!(!site.path(".local").exists());
    on_node("HIP_PATH=/opt/rocm rstore doctor")
        .exits(1)
        .says("`unset HIP_PATH`");
    on_node("rstore doctor --store own")
        .exits(1)
        .says("user.max_pid_namespaces");
}
