//! `rstore lock` against repositories that GnuPG has signed.

use rstore_tests::{Ran, Site, tool};

use crate::repository::{add_rpms, lock};

/// `key NAME [ALGORITHM USES EXPIRY]` and `subkey NAME [EXPIRY]` keep NAME.asc and NAME.fpr, and
/// `publish NAME [FIELD]` signs a DEB repository. All happens in 2020, unless `$when` is set.
const GPG: &str = r#"
    export GNUPGHOME=$PWD/gnupg; mkdir -pm 700 gnupg; trap 'gpgconf --kill gpg-agent' EXIT
    g() { gpg -q --batch --yes --passphrase= --faked-system-time ${when:-20200101}T000000! "$@"; }
    save() { g -a --export "=$1" > $1.asc; }
    key() { g --quick-gen-key $1 ${2:-ed25519} ${3:-sign} ${4:-never}; save $1
      g -k --with-colons "=$1" | awk -F: '/^fpr/ { print $10; exit }' > $1.fpr; }
    subkey() { g --quick-add-key $(cat $1.fpr) ed25519 sign ${2:-never}; save $1; }
    publish() ( mkdir -p deb/dists/stable/main/binary-amd64; cd deb/dists/stable; list=main/binary-amd64/Packages.xz
      printf 'Package: sdk\nVersion: 1\nFilename: sdk.deb\nSHA256: %064d\n' 0 | xz > $list
      printf "Suite: stable\n$2SHA256:\n $(sha256sum < $list | cut -c-64) 1 $list\n" > Release
      g -u "=$1" $flags --clearsign -o InRelease Release )
"#;

fn gpg(site: &Site, script: &str) {
    tool("/usr/bin/gpg", "gpg");
    tool("/usr/bin/gpg-agent", "gpg-agent");
    site.sh(&format!("{GPG}{script}")).ok();
}

fn pin(site: &Site, key: &str) -> String {
    site.read(format!("{key}.fpr")).trim().to_owned()
}

fn deb(site: &Site) -> String {
    format!("deb file://{} stable main", site.path("deb").display())
}

/// Locks afresh, trusting one key.
fn lock_with(site: &Site, repository: &str, key: &str, file: &str) -> Ran {
    site.sh("rm -f v.lock").ok();
    let keys = format!(
        r#"packages = ["sdk"], keys = ["{} {file}"]"#,
        pin(site, key)
    );
    lock(site, repository, &keys)
}

fn lock_deb(site: &Site, key: &str) -> Ran {
    lock_with(site, &deb(site), key, &format!("{key}.asc"))
}

#[track_caller]
fn refused(site: &Site, ran: Ran, cause: &str) {
    ran.exits(1).says(cause);
    assert!(!site.path("v.lock").exists());
}

#[test]
fn a_deb_repository_needs_the_pinned_keys_signature_on_every_byte() {
    let site = &Site::default();
    gpg(
        site,
        "key ours rsa2048 cert; cp ours.asc old.asc; subkey ours; key theirs; publish ours; g --export > both.gpg",
    );
    let signed = format!("is signed by {}", pin(site, "ours"));
    lock_deb(site, "ours").ok().says(&signed);
    lock_with(site, &deb(site), "ours", "both.gpg").ok();
    for (key, file, cause) in [
        ("theirs", "theirs.asc", "by no pinned key"),
        ("theirs", "both.gpg", "by no pinned key"),
        ("ours", "old.asc", "its file lacks this subkey"),
        ("ours", "theirs.asc", "does not hold the key"),
        ("ours", "rstore.star", "holds no OpenPGP public key"),
        ("ours", "absent.asc", "cannot get the key"),
    ] {
        refused(site, lock_with(site, &deb(site), key, file), cause);
    }
    let detached = "rm InRelease; g -u =ours -b -o Release.gpg Release";
    for (change, cause) in [
        (
            "sed -i 's/ 1 main/ 2 main/' InRelease",
            "InRelease has changed since",
        ),
        (
            "echo | xz >> main/*/Packages.xz",
            "Packages.xz has the hash",
        ),
        ("rm InRelease", "Release has no signature"),
        ("rm InRelease Release", "it has no signed Release"),
        ("cp Release InRelease", "is not a signed OpenPGP text"),
        (
            &format!("{detached}; echo >> Release"),
            "/Release has changed since",
        ),
        (
            "sed s/stable/old/ Release | g -u =ours --clearsign > InRelease",
            "is that of old",
        ),
        (
            "sed s/SHA256/SHA1/ Release | g -u =ours --clearsign > InRelease",
            "has no SHA-256 of",
        ),
    ] {
        gpg(
            site,
            &format!("rm -r deb; publish ours; cd deb/dists/stable; {change}"),
        );
        refused(site, lock_deb(site, "ours"), cause);
    }
    gpg(
        site,
        &format!("publish ours; cd deb/dists/stable; {detached}"),
    );
    lock_deb(site, "ours").ok().says(&signed);

    gpg(
        site,
        r"publish ours 'Valid-Until: Thu, 02 Jan 2020 00:00:00 UTC\n'",
    );
    refused(site, lock_deb(site, "ours"), "valid only until 2020-01-02");
    let snapshot = deb(site).replacen(' ', " [check-valid-until=no] ", 1);
    lock_with(site, &snapshot, "ours", "ours.asc")
        .ok()
        .says(&signed);
}

#[test]
fn keys_that_are_expired_revoked_or_weak_are_refused_and_a_renewed_one_is_taken() {
    let site = &Site::default();
    let edit = "g --command-fd 0 --edit-key =k";
    for (make, cause) in [
        ("key k ed25519 sign 1d; publish k", "expired on 2020-01-02"),
        (
            "key k ed25519 cert; subkey k 2d; publish k",
            "expired on 2020-01-03",
        ),
        (
            "key k ed25519 cert 3d; subkey k; publish k",
            "expired on 2020-01-04",
        ),
        (
            "key k; flags='--default-sig-expire 1d' publish k",
            "the signature of",
        ),
        (
            "key k; publish k; cp k.asc before; sed s/^:-/-/ gnupg/openpgp-revocs.d/* | g --import; save k; cat before >> k.asc",
            "is revoked",
        ),
        (
            &format!(
                r"key k ed25519 cert; subkey k; publish k; printf 'key 1\nrevkey\ny\n0\n\ny\nsave\n' | {edit}; save k"
            ),
            "is revoked",
        ),
        (
            &format!(
                r"key k; publish k; printf 'change-usage\nS\nQ\nsave\n' | when=20200105 {edit}; save k"
            ),
            "is not for signing",
        ),
        ("key k rsa1024; publish k", "under 2048 bits"),
        (
            "key k rsa2048; flags='--digest-algo SHA1' publish k",
            "signed with SHA1",
        ),
        (
            // Another key's subkey and its binding, put after the pinned key.
            "key k; key x ed25519 cert; g --export =x > bare; subkey x; publish x
             { g --export =k; g --export =x | tail -c +$(($(wc -c < bare) + 1)); } > k.asc",
            "is not a signing subkey of",
        ),
    ] {
        site.sh("rm -rf gnupg").ok();
        gpg(site, make);
        refused(site, lock_deb(site, "k"), cause);
    }
    gpg(
        site,
        "key r ed25519 sign 1d; publish r; when=20200105 g --quick-set-expire $(cat r.fpr) never; g -a --export =r >> r.asc",
    );
    lock_deb(site, "r").ok();
}

#[test]
fn an_rpm_repository_is_unsigned_only_if_the_recipe_says_so_and_its_lock_serves_on() {
    let site = &Site::default();
    add_rpms(site, &[("sdk", "1", "")]);
    let url = &format!("file://{}", site.path("repo").display());
    let (plain, plan) = (r#"packages = ["sdk"]"#, "build --dry-run .#v");
    refused(site, lock(site, url, plain), "pins no key");
    gpg(site, "key k");
    refused(site, lock_with(site, url, "k", "k.asc"), "has no signature");
    let unsigned = lock(site, url, &format!("{plain}, unsigned = True"));
    unsigned.ok().says("is taken as served");

    // As a recipe and its lock were before there were keys.
    let before = site.read("v.lock");
    lock(site, url, plain).ok();
    site.rstore(plan).ok();
    site.rstore("lock --update").exits(1).says("pins no key");
    let keyed = format!(r#"{plain}, keys = ["{} k.asc"]"#, pin(site, "k"));
    lock(site, url, &keyed).exits(1);
    site.rstore(plan).exits(2).says("run `rstore lock`");
    assert_eq!(site.read("v.lock"), before);

    gpg(
        site,
        "g -ab repo/repodata/repomd.xml; publish k; rm deb/dists/stable/*Release",
    );
    site.rstore("lock").ok().says("is signed by");
    site.sh(&format!("mv k.asc away; rstore {plan}; mv away k.asc"))
        .ok();
    let both = format!(r#"{url}", "{}"#, deb(site));
    lock(site, &both, &keyed).exits(1).says("repository 2");
    let mixed = lock(
        site,
        &both,
        &format!(r#"{keyed}, unsigned = ["{}"]"#, deb(site)),
    );
    mixed.ok().says("is signed by").says("is taken as served");
    let all = lock(site, &both, &format!("{keyed}, unsigned = True"));
    all.exits(2).says("would check nothing");

    for (file, cause) in [
        ("*primary.xml*", "has the hash"),
        ("repomd.xml", "has changed since"),
    ] {
        site.sh(&format!("echo >> $(ls repo/repodata/{file})")).ok();
        refused(site, lock_with(site, url, "k", "k.asc"), cause);
    }
}
