use std::os::unix::fs::MetadataExt;

use rstore_tests::{Reply, Server, Site, run, tool};

/// What a phase prints.
fn seen_inside(script: &str, flags: &str) -> String {
    let site = Site::new(&format!(
        "return {{'a': make('a', r'''exec > $out/seen 2>&1; {script}''')}}"
    ));
    let mut build = site.command(&format!("build .#a {flags}"));
    run(build.env("ROCM_PATH", "/opt/rocm")).ok();
    site.read("result/seen")
}

#[test]
fn nothing_of_the_host_is_there() {
    let script = "ls / | grep -v ^rstore_; ls /dev; id; hostname; umask; env | cut -d= -f1 | sort";
    let seen = seen_inside(&format!("({script}) | xargs"), "");
    insta::assert_snapshot!(seen);
}

#[test]
fn a_build_has_no_privilege_terminal_or_stray_descriptor() {
    let script = "grep -E 'CapEff|NoNewPrivs' /proc/self/status; ls /proc/self/fd | xargs; \
                  tty || true; ls /proc/1/fd || true";
    insta::assert_snapshot!(seen_inside(script, ""));
}

#[test]
fn a_build_has_its_own_session_and_is_refused_what_no_namespace_hides() {
    let site = Site::new(
        r#"return {"a": make("a", "$probe > $out/seen", env = {"probe": source("probe"), "word": options.word})}"#,
    );
    site.write("probe.c", include_str!("probe.c"));
    let gcc = tool("/usr/bin/gcc", "gcc");
    site.sh(&format!(
        "{gcc} -static probe.c -o probe; rstore build .#a 7< probe.c"
    ))
    .ok();
    let seen = site.read("result/seen");
    assert!(
        seen.starts_with("session 1\ndescriptor 7: EBADF\nkeyring: ENOSYS\n"),
        "{seen}"
    );
    assert!(seen.contains("datagram pair: done"), "{seen}");
    site.rstore("build .#a --socket-filter --set word=two").ok();
    assert!(
        site.read("result/seen")
            .contains("datagram pair: EPERM\nstream pair: done")
    );
    site.rstore("shell .#a -c $probe")
        .ok()
        .says("typing: EPERM");
}

#[test]
fn inputs_and_the_root_are_read_only() {
    let script = "for path in $PATH/busybox $PATH /; do chmod u+w $path || true; done";
    let seen = seen_inside(script, "");
    assert_eq!(seen.matches("Read-only file system").count(), 3, "{seen}");
}

#[test]
fn a_build_cannot_reach_the_hosts_network() {
    let server = Server::start(|_| Reply::Body(b"reached".into()));
    let script = format!("wget -qO- http://{} || true", server.address);
    Site::default()
        .sh(&format!("busybox {script}"))
        .says("reached");
    assert!(seen_inside(&script, "").contains("refused"));
    assert!(seen_inside(&script, "--socket-filter").contains("not permitted"));
}

#[test]
fn checks_cannot_change_the_output_and_only_they_see_their_inputs() {
    let site = Site::new(
        r#"
        probe = make("probe", "true")
        return {"a": make("a", "ls $out/.. > $out/seen; test -z \"$gfx\"", gfx = options.gfx, checks = {
            "sees": f"test -d {probe}; test $gfx = gfx1100,gfx90a",
            "read-only": "if chmod u+w $out; then exit 1; fi",
        })}
        "#,
    );
    site.rstore("build .#a --gfx gfx90a,gfx1100").ok();
    let seen = site.read("result/seen");
    assert!(seen.contains("-tools") && !seen.contains("probe"), "{seen}");
}

#[test]
fn sealing_drops_special_modes_and_follows_no_link() {
    let site = Site::new(
        r#"
        return {"a": make("a", "cd $out; echo > f; chmod 6777 f; ln -s /etc/hostname link"),
                "pipe": make("pipe", "mkfifo $out/p")}
        "#,
    );
    site.rstore("build .#a").ok();
    let mode = site.path("result/f").metadata().unwrap().mode();
    assert_eq!(mode & 0o7777, 0o555);
    assert!(site.path("result/link").is_symlink());
    site.rstore("build .#pipe").exits(1).says("not a regular");
}

#[test]
fn a_refused_namespace_names_its_setting() {
    let site = Site::new(r#"return {"a": make("a", "true")}"#);
    let without = |kind: &str, flags: &str| {
        site.sh(&format!(
            "unshare -Ur bash -c 'echo 0 > /proc/sys/user/max_{kind}_namespaces
             rstore build .#a {flags}'"
        ))
    };
    without("user", "")
        .exits(1)
        .says("user.max_user_namespaces");
    without("net", "").exits(1).says("--socket-filter");
    without("net", "--socket-filter").ok();
    site.rstore("info result").says("with the socket filter");
}
