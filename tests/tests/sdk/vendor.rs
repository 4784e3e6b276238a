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

const THROUGH_COMGR: &str = r#"
import ctypes as c, sys
def call(name, *arguments):
    if getattr(c.CDLL(sys.argv[1]), "amd_comgr_" + name)(*arguments):
        sys.exit(name + " failed")
SOURCE, HIP, TO_BITCODE, text = 1, 4, 2, b"__attribute__((global)) void kernel() {}"
data, given, made, info = (c.c_uint64() for _ in range(4))
call("create_data", SOURCE, c.byref(data))
call("set_data", data, c.c_size_t(len(text)), text)
call("set_data_name", data, b"kernel.hip")
for new in given, made:
    call("create_data_set", c.byref(new))
call("data_set_add", given, data)
call("create_action_info", c.byref(info))
call("action_info_set_language", info, HIP)
call("action_info_set_isa_name", info, b"amdgcn-amd-amdhsa--gfx90a")
call("do_action", TO_BITCODE, info, given, made)
"#;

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

    // Debian's comgr reads the variables as AMD's does. The packed one shows that they matter.
    sdk.site.write("compile.py", THROUGH_COMGR);
    let compile = |folder: &str| {
        sdk.sh(&format!(
            "dpkg -x $(ls $RSTORE_ROOT/store/*-libamd-comgr2_* | head -1) packed
             export ROCM_PATH=/wrong HIP_PATH=/wrong LLVM_PATH=/wrong LD_LIBRARY_PATH=$PWD/result/lib
             AMD_COMGR_REDIRECT_LOGS=stderr AMD_COMGR_EMIT_VERBOSE_LOGS=1 python3 compile.py {folder}/libamd_comgr.so.2"
        ))
    };
    compile("packed/usr/lib/*").exits(1).says("/wrong");
    compile("result/lib").ok().never_says("/wrong");
}

/// Puts the SDK in `root$prefix`, with plain files, the real hipcc and clang, no settings for clang,
/// and the system libraries in a folder.
const AS_AMD_SHIPS_IT: &str = r#"
    top=$PWD/root$prefix; mkdir -p $top/lib/rocm_sysdeps/lib
    rsync -a --copy-unsafe-links --chmod=u+w --exclude '*.cfg' --exclude share/rstore --exclude 'rocm*.pc' \
      --exclude /bin --exclude /llvm --exclude '/lib/llvm/bin/llvm-*' $rocm/ $top
    mkdir $top/bin; cp $(rstore build --no-link hipcc $options)/bin/{hipcc,hipconfig} $top/bin
    cp $rocm/llvm/bin/llvm-objcopy $top/lib/llvm/bin
    (cd $top/lib/llvm/bin; mv clang-real clang-21; mv clang-offload-bundler{-real,}; rm launcher.settings)
    for library in $(ldd $rocm/lib/*.so $rocm/llvm/bin/{clang-real,lld} | grep -o "$RSTORE_ROOT/[^ :]*" | sort -u); do
      find $top -name $(basename $library) | grep -q . || cp $library $top/lib/rocm_sysdeps/lib
    done
    chmod -R u+w $top
    grep -rlIZ $RSTORE_ROOT $top | xargs -0r sed -Ei "s|$RSTORE_ROOT/store/[^/\" ]*|$prefix|g"
"#;

const AS_OLD_RPMS: &str = r#"
    printf '#!/bin/sh\nls /opt/rocm/bin/hipcc /opt/rocm-6.4.3/lib/llvm\nflag=-I/opt/rocm/include; ls ${flag#-I}\n' > $top/bin/where; chmod +x $top/bin/where
    gcc -shared -nostdlib -Wl,-rpath,/opt/rocm-6.4.3/lib -xc /dev/null -o $top/lib/libalone.so
    mkdir $top/kernels; touch $top/kernels/{gfx90a,gfx942}
    rpmbuild -bb --quiet --buildroot $PWD/root -D "_rpmdir $PWD/repo" rocm.spec; createrepo_c repo"#;

/// Lists the objects from which programs load libraries.
const LOADED: &str = r#"loaded() { ldd "$@" | grep -o "$RSTORE_ROOT/[^ ]*" | xargs realpath | grep -o "$RSTORE_ROOT/store/[^/]*" | sort -u; }"#;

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
    sdk.sh(&format!(
        "prefix=/opt/rocm-6.4.3 {AS_AMD_SHIPS_IT}{AS_OLD_RPMS}"
    ))
    .ok();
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
         {LOADED}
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

/// What differs since ROCm 7.9: the device libraries' place, clang's settings, and kpack.
const AS_ROCM_10: &str = r#"
    (cd $top; echo 10.2.0 > .info/version
     rm -rf lib/llvm/lib/clang/*/lib/amdgcn; mv amdgcn lib/llvm; ln -s lib/llvm/amdgcn lib/llvm .
     printf '%s\n' "--rocm-path='<CFGDIR>/../../..'" -frtlib-add-rpath > lib/llvm/bin/rocm.cfg
     echo @rocm.cfg | tee lib/llvm/bin/clang{,++}.cfg
     mkdir .kpack; touch .kpack/blas_lib_gfx{90a,942,950}.kpack)"#;

/// Splits the tree into a folder for each package, and lists them in `packages` with their needs.
const SPLIT: &str = r#"
    part() { mkdir -p $1$prefix/$(dirname $2); mv $top/$2 $1$prefix/$2; echo "$1 ${*:3}" >> packages; }
    for gfx in gfx90a gfx942 gfx950; do
      part amdrocm-blas10.2-$gfx .kpack/blas_lib_$gfx.kpack amdrocm-runtime10.2
      mkdir amdrocm-core-sdk10.2-$gfx; echo amdrocm-core-sdk10.2-$gfx amdrocm-blas10.2-$gfx >> packages
    done
    part amdrocm-llvm10.2 lib/llvm amdrocm-runtime10.2
    mv root amdrocm-runtime10.2; echo amdrocm-runtime10.2 amdrocm-llvm10.2 >> packages
    mkdir amdrocm-blas10.2; echo amdrocm-blas10.2 amdrocm-blas10.2-gfx{90a,942,950} >> packages

    export GNUPGHOME=$PWD/gnupg; mkdir -m 700 gnupg repo; trap 'gpgconf --kill gpg-agent' EXIT
    gpg -q --batch --passphrase= --quick-gen-key vendor ed25519; gpg -a --export > key.asc
    fingerprint=$(gpg -k --with-colons | awk -F: '/^fpr/ { print $10; exit }')
    rstore init --vendor 10.2.0 --packages --gfx gfx942
    sed -Ei "s|keys = .*|keys = ['$fingerprint $url/key.asc'],|" rstore.star"#;

const AS_RPMS: &str = r#"
    while read name needs; do
      printf '%s\n' "Name: $name" 'Version: 10.2.0' 'Release: 1' 'Summary: -' 'License: -' 'AutoReqProv: no' \
        "Requires: $needs" %description %post 'exit 1' %files $(test ! -d $name/opt || echo $prefix) > part.spec
      rpmbuild -bb --quiet --buildroot $PWD/$name -D "_rpmdir $PWD/repo" -D '__spec_install_pre true' \
        -D '__spec_install_post true' -D '_binary_payload w1.zstdio' -D '_binary_filedigest_algorithm 1' \
        -D '_build_id_links none' part.spec
    done < packages
    createrepo_c repo; gpg -ab repo/repodata/repomd.xml
    sed -Ei "s|https://stable[^\"]*|$url/repo|" rstore.star"#;

/// The recipe also names a package that needs those of every GPU.
const AS_DEBS: &str = r#"
    suite=repo/dists/stable list=main/binary-amd64/Packages; mkdir -p $suite/main/binary-amd64
    while read name needs; do
      file=${name}_10.2.0-1_amd64.deb; mkdir $name/DEBIAN
      printf '%s\n' "Package: $name" 'Version: 10.2.0-1' 'Architecture: amd64' "Depends: ${needs// /, }" |
        tee $name/DEBIAN/control >> $suite/$list
      dpkg-deb -Znone -b $name repo/$file; rm -r $name
      printf 'Filename: %s\nSHA256: %s\n\n' $file $(sha256sum < repo/$file | cut -c-64) >> $suite/$list
    done < packages
    gzip $suite/$list
    printf 'Suite: stable\nSHA256:\n %s %s %s\n' $(sha256sum < $suite/$list.gz | cut -c-64) $(wc -c < $suite/$list.gz) $list.gz |
      gpg --clearsign > $suite/InRelease
    sed -Ei "s|https://stable[^\"]*|deb $url/repo stable main|; s|\"amdrocm-llvm10.2\"|&, 'amdrocm-blas10.2'|" rstore.star"#;

/// `pack` packs the tree in `$top`, and leads the recipe that `init` writes to `$url`.
fn as_rocm_10(pack: &str) -> Sdk {
    let sdk = Sdk::new();
    tool("/usr/bin/rsync", "rsync");
    tool("/usr/bin/cmake", "cmake");
    let nginx = Daemon::nginx(&sdk.site);
    sdk.sh(&format!(
        "url={} prefix=/opt/rocm/core-10.2 {AS_AMD_SHIPS_IT}{AS_ROCM_10}\n{pack}
         test -z \"$(grep amd.com rstore.star)\"",
        nginx.url
    ))
    .ok();
    let [(_, lmod), _] = module_systems();
    let ran = sdk.sh(&format!(
        r#"rstore lock; rstore profile install -p $p .#rocm; rstore module -p $p --dir lua
         {lmod}; set -x; module load $p; own=$ROCM_PATH; ls $own/.kpack > kpacks; ls -d $own/core* > cores || true
         {LOOK_ALIKE} export {}
         {HIPCC_AND_OPENMP}; hipcc sine.hip -o default; ./default
         amdclang -D__HIP_PLATFORM_AMD__ -I$own/include hiprtc.c -lhiprtc; AMD_COMGR_CACHE=0 ./a.out gfx942 > kernel
         {LOADED}; unset LD_LIBRARY_PATH; loaded sine sum a.out > objects"#,
        WRONG.join(" ")
    ));
    ran.ok().says("sum 500500");
    let objects = sdk.site.read("objects");
    assert!(objects.lines().count() == 1 && objects.ends_with("-rocm-vendor\n"));
    assert_eq!(sdk.code_objects("default"), ["gfx942"]);
    sdk
}

fn as_packages(pack: &str) {
    tool("/usr/bin/gpg", "gpg");
    tool("/usr/bin/gpg-agent", "gpg-agent");
    let sdk = as_rocm_10(&format!("{SPLIT}{pack}"));
    assert_eq!(sdk.site.read("kpacks"), "blas_lib_gfx942.kpack\n");
    assert_eq!(sdk.site.read("cores").lines().count(), 3);
    let requests = sdk.site.read("access.log");
    assert!(requests.contains("gfx942") && !requests.contains("gfx950"));
}

#[test]
fn the_sdk_as_a_tarball_compiles_whatever_the_variables_say() {
    let sdk = as_rocm_10(
        "tar cf therock-dist-linux-gfx94X-dcgpu-10.2.0.tar.gz -C $top .; rm -r root
         rstore init --vendor 10.2.0 --gfx gfx942; sed -i \"s|https://stable.*/tarball|$url|\" rstore.star",
    );
    let pins = sdk.site.read("rstore.lock");
    assert!(pins.contains("gfx94X-dcgpu-10.2.0.tar.gz"));
}

#[test]
fn the_sdk_as_amdrocm_rpms_compiles_whatever_the_variables_say() {
    tool("/usr/bin/rpmbuild", "rpm");
    tool("/usr/bin/createrepo_c", "createrepo-c");
    as_packages(AS_RPMS);
}

#[test]
fn the_sdk_as_amdrocm_debs_compiles_whatever_the_variables_say() {
    as_packages(AS_DEBS);
}
