use rstore_tests::{Site, tool, unpacked_tool};

use crate::SAY;

const BASE: &str = "
    umoci init --layout base; umoci new --image base:one; umoci new --image base:two
    mkdir own; cp -a tools own; umoci insert --rootless --image base:one own/tools /bin
    umoci config --image base:one --config.env KEPT=1";

#[test]
fn a_squashfs_image_is_reproducible_and_runs_at_its_place() {
    let site = Site::new(SAY);
    tool("/usr/bin/unsquashfs", "squashfs-tools");
    let ran = site.sh(
        "for store in s other; do rstore export .#say --store $store --format squashfs --at $PWD/at/ -o $store.sqfs; done
         cmp s.sqfs other.sqfs; mv s gone; unsquashfs -q -d at s.sqfs; at/say/bin/say",
    );
    assert!(ran.ok().stdout.ends_with("one\n"));
}

#[test]
fn an_oci_image_adds_to_its_base() {
    let site = Site::new(SAY);
    tool("/usr/bin/umoci", "umoci");
    let ran = site.sh(&format!(
        "{BASE}; rstore export .#say --format oci --base base:one -o image; rm -r base
         umoci unpack --rootless --image image bundle; cat bundle/config.json
         PATH=/usr/sbin:$PATH unshare -Ur chroot bundle/rootfs /opt/rstore/say/bin/say"
    ));
    let ran = ran.ok().says("KEPT=1").says("PATH=/opt/rstore/store/");
    assert!(ran.stdout.ends_with("one\n"));
}

#[test]
fn a_wrong_image_request_writes_nothing() {
    let site = Site::new(SAY);
    site.sh(BASE).ok();
    for (flags, cause) in [
        ("tar", "an archive needs --key"),
        ("squashfs", "needs --at"),
        ("squashfs --at here", "absolute path"),
        ("squashfs --at /a;b", "at most 90"),
        ("oci --base base", "several images"),
        ("oci --base base:three", "no such image"),
        ("oci --base tools", "cannot read the OCI layout tools"),
    ] {
        let ran = site.rstore(&format!("export .#say -o image --format {flags}"));
        assert_ne!(ran.says(cause).status, Some(0));
        assert!(!site.path("image").exists());
    }
    let over_base = site.rstore("export .#say -o base --format oci --base base:one");
    over_base.exits(2).says("something is there");
}

#[test]
fn the_sbom_is_valid_and_names_sources_patches_and_targets() {
    let site = Site::default();
    site.write("fix.patch", "");
    let python = unpacked_tool("cyclonedx/bin/python");
    let sbom = site.sh(&format!(
        "rstore init --gfx gfx942 >&2; sed -i 's|# \"rocr\".*|\"rocr\": {{\"patches\": [source(\"fix.patch\")]}},|' rstore.star
         rstore sbom .#rocm-libs | tee sbom; {python} -c 'if True:
           from cyclonedx.schema import SchemaVersion
           from cyclonedx.validation.json import JsonStrictValidator
           exit(JsonStrictValidator(SchemaVersion.V1_6).validate_str(open(\"sbom\").read()))'"
    ));
    let sbom = sbom.json();
    let named = |list: &serde_json::Value, name: &str| {
        let mut components = list["components"].as_array().unwrap().iter();
        components.find(|c| c["name"] == name).unwrap().clone()
    };
    let rocr = named(&sbom, "rocr").to_string();
    for fact in [
        "6.4.3",
        "NCSA",
        "1a19936c406071",
        "snapshot",
        "fix.patch",
        "gfx942",
    ] {
        assert!(rocr.contains(fact), "{fact} is not in {rocr}");
    }
    let zlib = named(&named(&sbom, "system-libraries"), "zlib");
    assert_eq!(zlib["licenses"][0]["license"]["name"], "Zlib");
}

#[test]
fn squashfs_names_a_link_that_is_too_long_and_takes_deep_and_wide_trees() {
    let site = Site::new(
        r#"return {"a": make("a", """cd $out; ln -s $(printf %0{}d 0) far; mkdir -p $(printf 'd/%.0s' $(seq 60))
            seq -w 340 | sed s/$/$(printf %0200d 0)/ | xargs touch""".format(options.word))}"#,
    );
    let export = "rstore export .#a --format squashfs --at /opt -o image --set";
    let refused = site.sh(&format!("{export} word=256")).exits(1);
    refused.says("-a/far has a target of over 255 bytes");
    assert!(!site.path("image").exists());
    let listed = site.sh(&format!(
        "{export} word=255 >&2; unsquashfs -l image | grep -c -- -a/"
    ));
    assert_eq!(listed.ok().stdout, "401\n");
}
