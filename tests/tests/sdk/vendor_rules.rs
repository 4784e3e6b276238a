//! What `rocm_vendor` keeps and refuses, on tiny libraries that have only the names of ROCm's.

use rstore_tests::{Ran, tool};

use crate::Sdk;

/// Finds its kernels as kpack does: by the path in its marker, from its own folder.
const BLAS: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
__attribute__((section(".rocm_kpack_ref"), used)) static const char marker[] = "\x91\xd9\x22../.kpack/blas_lib_@GFXARCH@.kpack";
static char large[1 << 20];
int helper(void);
int show(void) {
  Dl_info self;
  dladdr(large, &self);
  sprintf(large, "%s/../.kpack/blas_lib_gfx90a.kpack", dirname(strdup(self.dli_fname)));
  FILE *kernels = fopen(large, "r");
  return !kernels || !fgets(large, 99, kernels) || printf("%d %s", helper(), large) < 0;
}"#;

/// Makes the folder `good`. No run path leads to the helper, so each has to grow.
/// Like AMD's, the libraries are linked by lld: patchelf 0.17 damages only those.
const TREE: &str = r#"
    mkdir -p good/{.info,.kpack,bin,lib/rocm_sysdeps/lib}; cd good
    echo 10.2.0 > .info/version; echo kernels > .kpack/blas_lib_gfx90a.kpack
    library() { gcc -B$rocm/bin -fuse-ld=lld -shared -fPIC -Wl,--no-as-needed -xc "${@:2}" -o lib/$1; }
    echo 'int helper(void) { return 42; }' | library rocm_sysdeps/lib/libhelper.so -
    library libamdhip64.so /dev/null
    library libblas.so ../blas.c -Llib/rocm_sysdeps/lib -lhelper -Wl,-rpath,'$ORIGIN'
    echo 'int show(void); int main(void) { return show(); }' | gcc -xc - -Llib -lblas -Wl,--allow-shlib-undefined -o bin/show
    python3 ../trailing_headers.py lib/libblas.so bin/show; cd .."#;

fn with_tree() -> Sdk {
    let sdk = Sdk::new();
    sdk.site.write("blas.c", BLAS);
    let mover = include_str!("../../fixtures/trailing_headers.py");
    sdk.site.write("trailing_headers.py", mover);
    sdk.sh(TREE).ok();
    sdk
}

/// Builds from `files`, which `script` makes of a fresh copy of the tree, `t`.
fn build(sdk: &Sdk, script: &str, files: &[&str], arguments: &str) -> Ran {
    sdk.site.write(
        "rstore.star",
        format!(
            "load('@rocm//vendor.star', 'rocm_vendor')\ndefaults = {{'gfx': 'gfx90a'}}\n\
             def packages(options):\n  return {{'v': rocm_vendor(version = '10.2.0', gfx = options.gfx,
               archives = [source(it) for it in {files:?}], {arguments})}}"
        ),
    );
    let deb = r#"deb() { mkdir -p $1/DEBIAN; printf 'Package: p\nVersion: 1\nArchitecture: all\n' > $1/DEBIAN/control
        dpkg-deb -Znone -b $1 $2 2> /dev/null; rm -r $1; }"#;
    sdk.sh(&format!("rm -rf t; cp -r good t; {deb}; {script}"))
        .ok();
    sdk.sh("rstore build .#v")
}

const LIBRARIES: &str = "libraries_only = True";

#[test]
fn kpack_stays_beside_its_library_which_still_loads_wherever_it_goes() {
    let sdk = with_tree();
    tool("/usr/bin/unsquashfs", "squashfs-tools");
    tool("/usr/bin/umoci", "umoci");
    build(&sdk, "tar czf t.tgz -C t .", &["t.tgz"], LIBRARIES).ok();
    let ran = sdk.sh(r#"readelf -d result/lib/libblas.so | grep -F 'rpath: [$ORIGIN:$ORIGIN/rocm_sysdeps/lib]' >&2
        test -z "$(readelf -l result/lib/libblas.so result/bin/show 2>&1 > /dev/null)"
        loads() { $1/bin/show; python3 -c "import ctypes; exit(ctypes.CDLL('$1/lib/libblas.so').show())"; }
        loads $PWD/result
        rstore profile install -p $p .#v >&2; (eval "$(rstore env -p $p)"; loads $ROCM_PATH)
        rstore key generate k >&2; id=$(rstore push .#v --to cache --key k.secret)
        rstore pull --store second --from cache --trust k.public $id >&2; loads $PWD/second/store/*-rocm-vendor
        rstore export .#v --format squashfs --at $PWD/at -o image.sqfs >&2; unsquashfs -q -d at image.sqfs >&2
        loads $PWD/at/rocm-vendor
        umoci init --layout base; umoci new --image base:empty
        rstore export .#v --format oci --at /mnt --base base -o image >&2; umoci unpack --rootless --image image bundle
        loads $PWD/bundle/rootfs/mnt/store/*-rocm-vendor"#);
    let said = ran.ok().stdout;
    assert_eq!(said.matches("42 kernels\n").count(), 10, "{said}");
}

#[test]
fn comgr_and_its_llvm_see_the_modules_variables_and_the_program_sees_its_own() {
    let sdk = with_tree();
    let libraries = r#"library() { gcc -shared -fPIC -D_GNU_SOURCE -include stdio.h -include stdlib.h -xc - "${@:2}" -o t/lib/$1; }
        echo 'char *driver(char *name) { return getenv(name); }' | library libLLVM.so
        echo 'char *driver(char *); int ask(char *name) { return printf("%s %s\n", secure_getenv(name) ?: "-", driver(name) ?: "-"); }' |
          library libamd_comgr.so.3 -Lt/lib -lLLVM"#;
    build(&sdk, libraries, &["t"], LIBRARIES).ok();
    let ran = sdk.sh(r#"export ROCM_PATH=/a HIP_PATH=/b LLVM_PATH=/c HIP_DEVICE_LIB_PATH=/d AMD_COMGR_CACHE=0
        python3 -c "import ctypes as c, sys
for name in sys.argv[1:]: c.CDLL('result/lib/libamd_comgr.so.3').ask(name.encode())
c.CDLL(None).fflush(None); c.CDLL(None).system(b'echo \$ROCM_PATH')"           ROCM_PATH HIP_PATH LLVM_PATH HIP_DEVICE_LIB_PATH AMD_COMGR_CACHE | sed "s|$(realpath result)|own|g""#);
    assert_eq!(ran.ok().stdout, "own own\nown own\n- -\n- -\n0 0\n/a\n");
}

#[test]
fn what_is_not_a_usable_rocm_of_that_version_is_refused_with_the_cause() {
    let sdk = with_tree();
    let refused = build(&sdk, "true", &["t"], "").exits(1);
    refused.says("no bin/hipcc").says("libraries_only = True");
    let newer_glibc = "echo 'GLIBC_99.1 { global: *; };' > versions
        echo 'int later;' | gcc -shared -nostdlib -xc - -Wl,--version-script=versions,-soname,libc.so.6 -o later.so
        echo 'extern int later; int *use = &later;' | gcc -shared -nostdlib -xc - -xnone later.so -o t/lib/libnew.so";
    for (change, cause) in [
        ("rm -r t; echo '<html>' > t", "t cannot be unpacked"),
        ("mkdir t/new; mv t/{bin,lib} t/new", "this is no ROCm"),
        ("echo 10.2.1 > t/.info/version", "this is ROCm 10.2.1"),
        ("rm t/.info/version", "does not say its version"),
        (
            "mv t/.kpack/*90a* t/.kpack/blas_lib_gfx942.kpack",
            "no kernels for gfx90a",
        ),
        (
            "rm t/lib/libblas.so t/bin/show; mkdir -p t/share/therock; echo '\"gfx942\"' > t/share/therock/dist_info.json",
            "no kernels for gfx90a",
        ),
        (
            "mkdir -p t/lib/rocblas/library; touch t/lib/rocblas/library/TensileLibrary_lazy_gfx942.dat",
            "rocBLAS has no kernels for gfx90a, only for gfx942",
        ),
        (
            "rm t/lib/libblas.so t/bin/show; mv t/.kpack/*90a* t/.kpack/blas_lib_gfx942.kpack",
            "no kernels for gfx90a",
        ),
        (
            "truncate -s 900 t/lib/libamdhip64.so",
            "libamdhip64.so cannot be loaded",
        ),
        (
            newer_glibc,
            "libnew.so needs glibc 99.1, and this host has glibc 2.",
        ),
    ] {
        let ran = build(&sdk, change, &["t"], LIBRARIES);
        ran.exits(1).says(cause).never_says("Traceback");
    }
    build(&sdk, "true", &["t"], LIBRARIES).ok();
    sdk.sh("rstore build .#v --gfx gfx9-4-generic")
        .exits(1)
        .says("no kernels for gfx9-4-generic");
    let mute_compiler = "mkdir -p t/{include/hip,lib/llvm/{bin,lib/clang/24,amdgcn/bitcode}}
        touch t/include/hip/hip_runtime.h t/lib/llvm/amdgcn/bitcode/ocml.bc
        cp /bin/true t/bin/hipcc; cp /bin/true t/lib/llvm/bin/clang";
    let ran = build(&sdk, mute_compiler, &["t"], "");
    ran.exits(1).says("cannot compile HIP for gfx90a");
}

#[test]
fn a_file_has_one_owner_and_links_are_followed_in_any_order() {
    let sdk = with_tree();
    let both = ["a.deb", "b.deb"];
    let first = "top=opt/rocm/core-10.2; mkdir -p a/opt/rocm b/$top/{bin,llvm,share/doc}
        mkdir -p t/share/doc t/lib/llvm; touch {t,b/$top}/share/doc/licence; ln -s lib/llvm t/llvm
        ln -s core-10.2 a/opt/rocm/core; ln -s core/bin a/opt/rocm/bin; mv t a/$top; deb a b.deb";
    let through_a_link = format!(
        "{first}; echo /opt/rocm/core-10.2/bin/show /opt/rocm/core/lib > b/$top/llvm/paths
         ln -s /opt/rocm/core-10/bin/show b/$top/llvm/show; deb b a.deb"
    );
    build(&sdk, &through_a_link, &both, LIBRARIES).ok();
    sdk.sh("cd result; ls $(cat lib/llvm/paths) core/.info/version core-10.2/bin; lib/llvm/show")
        .ok()
        .says("42 kernels");

    let twice = format!("{first}; cp good/bin/show b/$top/bin; deb b a.deb");
    let ran = build(&sdk, &twice, &both, LIBRARIES);
    ran.exits(1).says("a.deb and b.deb both own bin/show");
    let older = format!("{first}; mv b/$top b/opt/rocm/core-10.1; deb b a.deb");
    let ran = build(&sdk, &older, &both, LIBRARIES);
    ran.exits(1).says("a.deb gave /opt/rocm/core-10.1");

    let families =
        "tar cf one.tar t; mv t/.kpack/* t/.kpack/blas_lib_gfx942.kpack; tar cf two.tar -C t .";
    build(&sdk, families, &["one.tar", "two.tar"], LIBRARIES).ok();
    sdk.sh("ls result/.kpack/blas_lib_gfx{90a,942}.kpack").ok();
    let differing = "echo > t/bin/show; tar cf two.tar -C t .";
    let ran = build(&sdk, differing, &["one.tar", "two.tar"], LIBRARIES);
    ran.exits(1)
        .says("archive 1 (one.tar) and archive 2 (two.tar) both own bin/show");
}
