//! `rstore test`, on a host without an AMD GPU.

use rstore_tests::{Cluster, Site};

fn site() -> Site {
    let site = Site::new(
        r##"
        return {"sdk": make("sdk", """mkdir -p $out/share/rstore/tests; cd $out/share/rstore/tests
            printf '#!/bin/sh\\nexit 77' > kernel; chmod +x kernel""")}
        "##,
    );
    site.rstore("profile install .#sdk").ok();
    site
}

#[test]
fn without_a_gpu_nothing_is_shown_as_a_pass_on_one() {
    let site = site();
    site.write(
        "fine.sh",
        "#!/bin/sh\ntest -d $CMAKE_PREFIX_PATH/share/rstore",
    );
    let ran = site.sh("install fine.sh fine; rstore test --script fine");
    let ran = ran.ok().says("kernel  only compiled: no GPU");
    ran.says("fine    passed, with no GPU")
        .says("nothing was run on one");
    site.rstore("test --require-gpu")
        .exits(1)
        .says("no AMD GPU");
    site.rstore("report -p default")
        .ok()
        .says("| sdk | passed |")
        .says("| kernel | only compiled: no GPU |");
}

#[test]
fn a_script_that_hangs_is_ended_with_its_children() {
    let site = site();
    site.write(
        "hang.sh",
        format!(
            "#!/bin/sh\necho so far; sleep 600 & echo $! > {}; wait",
            site.path("child").display()
        ),
    );
    site.sh("install hang.sh hang; rstore test --script hang --time-limit 3s")
        .exits(1)
        .says("out of time\n  | so far");
    let status = format!("/proc/{}/cmdline", site.read("child").trim());
    rstore_tests::wait_until("the child is gone", || {
        std::fs::read(&status).unwrap_or_default().is_empty()
    });
}

#[test]
fn with_sbatch_the_tests_run_in_a_job() {
    let site = site();
    let cluster = Cluster::start(&site, 2);
    cluster.configure(&site.store);
    site.write("where.sh", "#!/bin/sh\necho on $SLURMD_NODENAME; exit 1");
    cluster
        .sh("install where.sh 'a b'; rstore test --script 'a b' --sbatch '-w n2'")
        .exits(1)
        .says("| on n2");
}

#[test]
fn a_script_that_lacks_a_tool_is_skipped_and_not_called_compiled() {
    let site = site();
    site.write("lacks.sh", "#!/bin/sh\necho 'skipped: no cmake'; exit 77");
    site.sh("install lacks.sh lacks; rstore test --script lacks")
        .ok()
        .says("lacks   skipped: a tool is missing");
}
