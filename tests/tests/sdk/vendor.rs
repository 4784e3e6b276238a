//! `rocm_vendor` on real binaries: Debian's, and this SDK laid out and packed as AMD's is.

use std::path::Path;

use rstore_tests::{Daemon, module_systems, tool};

use crate::environment::{HIPCC_AND_OPENMP, LOOK_ALIKE, WRONG};
use crate::{Sdk, downloading};

fn write_recipe(sdk: &Sdk, arguments: &str) {
    sdk.site.write(
        "rstore.star",
        format!(
            "load('@rocm//vendor.star', 'rocm_vendor')\ndefaults = {{'gfx': 'gfx90a'}}\n\
             def packages(options):\n  return {{'v': rocm_vendor(gfx = options.gfx, lock = 'v.lock', {arguments})}}"
        ),
    );
}

#[test]
fn debians_hip_runtime_runs_from_one_object() {
    let sdk = Sdk::new();
    write_recipe(
        &sdk,
        "version = '5.2.3', repositories = ['deb debian: bookworm main'], packages = ['libamdhip64-5'],
         keys = ['B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8 /usr/share/keyrings/debian-archive-keyring.gpg'],
         host_packages = ['libc6', 'libgcc-s1', 'libstdc++6'], libraries_only = True",
    );
    downloading(&sdk.site, "lock").ok();
    downloading(&sdk.site, "build .#v").ok();
    let ran = sdk.sh(
        "python3 -c \"import ctypes as c; v = c.c_int(); c.CDLL('result/lib/libamdhip64.so.5').hipRuntimeGetVersion(c.byref(v)); print('HIP', v.value)\"
         ldd result/lib/libamdhip64.so.5 | grep -E 'hsa|comgr|numa|drm' | grep -v /result/ || echo all its own",
    );
    ran.ok().says("HIP 502").says("all its own");
}

/// With plain files, the real hipcc and clang, no settings for clang, and the system libraries in a folder.
const AS_AMD_SHIPS_IT: &str = r#"
    top=$PWD/root/opt/rocm-6.4.3; mkdir -p $top/lib/sysdeps
    rsync -a --copy-unsafe-links --chmod=u+w --exclude '*.cfg' --exclude share/rstore --exclude 'rocm*.pc' \
      --exclude /bin --exclude /llvm --exclude '/lib/llvm/bin/llvm-*' $rocm/ $top
    mkdir $top/bin; cp $(rstore build --no-link hipcc $options)/bin/{hipcc,hipconfig} $top/bin
    cp $rocm/llvm/bin/llvm-objcopy $top/lib/llvm/bin
    (cd $top/lib/llvm/bin; mv clang-real clang-21; mv clang-offload-bundler{-real,}; rm launcher.settings)
    for library in $(ldd $rocm/lib/*.so $rocm/llvm/bin/{clang-real,lld} | grep -o "$RSTORE_ROOT/[^ :]*" | sort -u); do
      find $top -name $(basename $library) | grep -q . || cp $library $top/lib/sysdeps
    done
    chmod -R u+w $top
    grep -rlIZ $RSTORE_ROOT $top | xargs -0r sed -Ei "s|$RSTORE_ROOT/store/[^/\" ]*|/opt/rocm-6.4.3|g"
    printf '#!/bin/sh\nls /opt/rocm/bin/hipcc /opt/rocm-6.4.3/lib/llvm\nflag=-I/opt/rocm/include; ls ${flag#-I}\n' > $top/bin/where; chmod +x $top/bin/where
    gcc -shared -nostdlib -Wl,-rpath,/opt/rocm-6.4.3/lib -xc /dev/null -o $top/lib/libalone.so
    mkdir $top/kernels; touch $top/kernels/{gfx90a,gfx942}
    rpmbuild -bb --quiet --buildroot $PWD/root -D "_rpmdir $PWD/repo" rocm.spec; createrepo_c repo"#;

const SPEC: &str = "
%define __spec_install_pre true
%define __spec_install_post true
%define _binary_payload w0.gzdio
%define _binary_filedigest_algorithm 1
%define _build_id_links none
Name: hip
Version: 6.4.3
Release: 1
Summary: -
License: -
AutoReqProv: no
Requires: hip-llvm = 6.4.3
%description
%post
exit 1
%files
/opt/rocm-6.4.3
%exclude /opt/rocm-6.4.3/lib/llvm
%exclude /opt/rocm-6.4.3/kernels
";

#[test]
fn the_sdk_as_rpms_compiles_beside_the_default_stack_and_in_a_cray_module() {
    assert!(
        !Path::new("/opt/rocm").exists(),
        "this needs a host without /opt/rocm"
    );
    let sdk = Sdk::new();
    tool("/usr/bin/rsync", "rsync");
    tool("/usr/bin/rpmbuild", "rpm");
    tool("/usr/bin/createrepo_c", "createrepo-c");
    let parts = [
        ("llvm", "lib/llvm"),
        ("gfx90a", "kernels/gfx90a"),
        ("gfx942", "kernels/gfx942"),
    ];
    let parts = parts.map(|(name, files)| {
        format!("%package {name}\nSummary: -\nAutoReqProv: no\n%description {name}\n%files {name}\n/opt/rocm-6.4.3/{files}\n")
    });
    sdk.site
        .write("rocm.spec", SPEC.to_owned() + &parts.concat());
    sdk.sh(AS_AMD_SHIPS_IT).ok();
    let nginx = Daemon::nginx(&sdk.site);
    write_recipe(
        &sdk,
        &format!(
            "version = '6.4.3', repositories = ['{}/repo'], packages = ['hip'], per_gfx = ['hip-{{gfx}}'],
             unsigned = True, finish = 'echo ours > site'",
            nginx.url
        ),
    );
    let spoilt = sdk.sh("rstore lock; cp v.lock right
         sed -Ei '/hip-gfx90a/{n;s/[0-9a-f]{8}\"/00000000\"/}' v.lock; rstore build .#v");
    spoilt
        .exits(1)
        .says("hip-gfx90a-6.4.3-1.x86_64.rpm")
        .says("the file there has");

    let mislabelled = "cp right v.lock; mkdir other; cp v.lock other
         sed s/6.4.3/6.4.1/ rstore.star > other/rstore.star; rstore build other#v";
    sdk.sh(mislabelled).exits(1).says("gave /opt/rocm-6.4.3");

    let [(_, lmod), _] = module_systems();
    let ran = sdk.sh(&format!(
        r#"rstore profile install -p v$p .#v; rstore profile install -p $p rocm $options
         rstore module -p v$p --dir lua --cray --easybuild; rstore module -p $p --dir lua
         {lmod}; set -x; module load $p; module load v$p
         vendor=$(dirname $(realpath $ROCM_PATH/site)); grep ours $vendor/site; where; test $(ls $vendor/kernels) = gfx90a
         readelf -d $vendor/lib/libalone.so | grep -F 'rpath: [$ORIGIN]'
         test $CRAY_ROCM_VERSION = 6.4.3 -a $EBROOTAMD_COMGR = $ROCM_PATH -a -e $ROCM_PATH/lib/pkgconfig/$PE_PKGCONFIG_LIBS.pc
         g++ $CRAY_ROCM_INCLUDE_OPTS hip_host.cpp $CRAY_ROCM_POST_LINK_OPTS -o host; ./host
         {LOOK_ALIKE} (export {}; {HIPCC_AND_OPENMP})
         loaded() {{ ldd "$@" | grep -o "$RSTORE_ROOT/[^ ]*" | xargs realpath | grep -o "$RSTORE_ROOT/store/[^/]*" | sort -u; }}
         test "$(loaded host sine sum $vendor/llvm/bin/clang)" = $vendor
         module load $p; test -z "$CRAY_ROCM_DIR"; hipcc sine.hip -o own; loaded own > own.list"#,
        WRONG.join(" ")
    ));
    ran.ok().says("sum 500500");
    let own = sdk.site.read("own.list");
    assert!(
        own.contains("-hip-runtime") && !own.contains("vendor"),
        "{own}"
    );
    assert_eq!(sdk.code_objects("sine"), ["gfx90a"]);
}
