//! What the host provides, on a plain derivation.

use rstore_tests::Site;
use serde_json::json;

/// `host` has the package `mpi`, and a file that is none of its.
fn site(script: &str) -> Site {
    let site = Site::new("return {}");
    for file in ["include/mpi.h", "lib/libmpi.so.1", "lib/libother.so"] {
        site.write(format!("host/{file}"), "first\n");
    }
    site.recipes(&format!(
        r#"
        mpi = external(name = "mpi", path = "{}", files = ["include", "lib/libmpi.*"], version = "4.1")
        lib = make("lib", phases = {{"first": f"ls {{mpi}}", "second": f"{script}"}})
        checked = make("checked", "true", checks = {{"reads": f"cat {{mpi}}/include/mpi.h"}})
        absent = external(name = "absent", path = "/absent")
        return {{"app": make("app", f"ln -s {{lib}} $out/lib"), "checked": checked, "lacking": make("lacking", f"ls {{absent}}")}}
        "#,
        site.path("host").display()
    ));
    site
}

const COPY: &str = "cat {mpi}/include/mpi.h > $out/copy; find {mpi} -type f > $out/seen";

#[test]
fn a_sandbox_has_just_its_files_at_their_paths_and_they_are_in_the_key() {
    let site = site(&format!(
        "{COPY}; if echo > {{mpi}}/lib/libmpi.so.1; then exit 1; fi"
    ));
    let work = || {
        let done = site.rstore("build .#app .#checked --json").json();
        json!([done["built"].as_array().unwrap().len(), done["checked"]])
    };
    assert_eq!(work(), json!([3, ["checked"]]));
    let seen = site.sh("sort result/lib/seen");
    assert_eq!(
        site.seen(&seen),
        "SITE/host/include/mpi.h\nSITE/host/lib/libmpi.so.1\n"
    );
    site.write("host/lib/libother.so", "second\n");
    assert_eq!(work(), json!([0, []]));
    site.write("host/include/mpi.h", "second\n");
    assert_eq!(work(), json!([2, ["checked"]]));
    assert_eq!(site.read("result/lib/copy"), "second\n");
    site.rstore("build .#lacking")
        .exits(2)
        .says("this host has no /absent");
}

#[test]
fn info_the_sbom_and_doctor_name_it_in_any_store_and_it_is_never_copied() {
    let site = site(COPY);
    site.write("host/lib/libmpi.so.1", "the vendor's own");
    site.sh("rstore key generate k; rstore profile install .#app; rstore release create stable --to cache --key k.secret
             rstore sync stable --store node --from cache --trust k.public; ! grep -r \"vendor's own\" s node").ok();
    let sbom = site.rstore("sbom .#app").json();
    let mut components = sbom["components"].as_array().unwrap().iter();
    let mpi = components.find(|it| it["name"] == "mpi").unwrap();
    assert_eq!(mpi["version"], "4.1");
    assert_eq!(mpi["properties"][0]["value"], json!(site.path("host")));
    site.rstore("info node/profiles/default/ --store node")
        .ok()
        .says("mpi 4.1 at /");

    let doctor = |store: &str| site.rstore(&format!("doctor --store {store}"));
    doctor("node").says("is unchanged since lib was built");
    site.write("host/lib/libmpi.so.1", "updated");
    for store in ["s", "node"] {
        doctor(store).exits(1).says("lib/libmpi.so.1 differs");
    }
    site.rstore("profile install .#app").ok();
    doctor("s").never_says("has changed");
}

#[test]
fn a_change_during_a_build_records_nothing() {
    let site =
        site("echo > /build/waiting; until grep second {mpi}/include/mpi.h; do sleep 0.05; done");
    let child = site
        .command("build .#app")
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    rstore_tests::wait_until("the phase runs", || {
        !site.sh("find s/work -name waiting").stdout.is_empty()
    });
    site.write("host/include/mpi.h", "second\n");
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(
        said.contains("of the external mpi changed during the build"),
        "{said}"
    );
    site.sh("ls s/store").never_says("-lib");
}
