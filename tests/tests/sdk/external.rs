//! `package` on a library that the host's compiler built. It needs no SDK.

use rstore_tests::tool;

use crate::{TURN, downloading, in_lasting_store};

const RECIPE: &str = r#"
load("@rocm//package.star", "package")

def packages(options):
    def on(external, **more):
        library = package(name = "library", source = source("library"), deps = [external])
        return package(name = "program", source = source("program"), deps = [library], **more)

    own = dict(name = "own", path = "HOST", files = ["include/own", "lib/multiarch/libown.so", "lib/multiarch/pkgconfig/own.pc"])
    return {
        "linked": on(external(**own)),
        "run": on(external(runnable = True, **own), commands = ["program | grep -x 42"]),
    }
"#;

const FILES: [(&str, &str); 7] = [
    ("below.c", "int below(void) { return 40; }"),
    // `dlopen` is in libc from 2.34 on, which the sandbox's glibc cannot load.
    (
        "own.c",
        "#include <dlfcn.h>\nint below(void);\nint own(void) { return below() + !!dlopen(0, RTLD_NOW); }",
    ),
    ("own.h", "int own(void);"),
    (
        "library/library.c",
        "#include <own.h>\nint library(void) { return own() + 1; }",
    ),
    (
        "library/Makefile",
        "all: ; $(CC) -shared -fPIC library.c $$(pkg-config --cflags --libs own) -o liblibrary.so\ninstall: ; install -Dt $(PREFIX)/lib liblibrary.so",
    ),
    (
        "program/main.c",
        "#include <stdio.h>\nint library(void);\nint main(void) { printf(\"%d\\n\", library()); }",
    ),
    (
        "program/Makefile",
        "all: ; $(CC) main.c -llibrary -o program\ninstall: ; install -Dt $(PREFIX)/bin program",
    ),
];

#[test]
fn a_program_runs_on_the_hosts_library_and_what_that_needs() {
    tool("/usr/bin/gcc", "gcc");
    let (_turn, site) = (TURN.read(), in_lasting_store());
    FILES.iter().for_each(|(file, text)| site.write(file, text));
    let host = site.path("host").display().to_string();
    site.write("rstore.star", RECIPE.replace("HOST", &host));
    site.sh(r#"lib=host/lib/multiarch; mkdir -p elsewhere host/include/own $lib/pkgconfig; cp own.h host/include/own
             printf 'prefix=%s\nName: own\nDescription: own\nVersion: 1\nCflags: -I${prefix}/include/own\nLibs: -lown\n' $PWD/host > $lib/pkgconfig/own.pc
             gcc -shared -fPIC below.c -o elsewhere/libbelow.so
             gcc -shared -fPIC own.c -Lelsewhere -lbelow -ldl -Wl,-rpath,$PWD/elsewhere,-soname,libown.so.1 -o $lib/libown.so.1.0
             ln -s libown.so.1.0 $lib/libown.so; ln -s libown.so.1.0 $lib/libown.so.1"#).ok();
    for package in ["linked", "run"] {
        let program = downloading(&site, &format!("build --no-link .#{package}")).path();
        let ran = site.sh(&format!("{}/bin/program", program.display()));
        assert_eq!(ran.ok().stdout, "42\n");
    }
}
