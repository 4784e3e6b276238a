//! Rollouts to nodes with stores of their own, on a real Slurm.

use rstore_tests::{Cluster, Ran, Site};

use crate::SAY;
use crate::release::RELEASE;

fn run(cluster: &Cluster<'_>, script: &str) -> Ran {
    cluster.sh(&format!(
        "{RELEASE} rollout=\"rollout stable --nodes n[1-3] $from\"; set -f\n{script}"
    ))
}

/// Three nodes at the release `one`, with `two` ready in the cache.
fn rolled_out(site: &Site) -> Cluster<'_> {
    let cluster = Cluster::start(site, 3);
    cluster.configure(&site.store);
    run(
        &cluster,
        "rstore key generate k; release one; rstore $rollout; release two",
    )
    .ok();
    cluster
}

pub fn words(site: &Site) -> String {
    site.sh("echo $(for node in nodes/*; do $node/profiles/rocm/bin/say; done)")
        .ok()
        .stdout
}

#[test]
fn a_canary_drifts_the_rest_follow_and_undo_steps_back_once() {
    let site = Site::new(SAY);
    let cluster = rolled_out(&site);
    run(&cluster, "rstore $rollout --canary 1")
        .ok()
        .says("tests ran on a GPU: 0 of 1");
    assert_seen!(site, cluster.sh("rstore rollout status").exits(1));
    run(&cluster, "rstore $rollout; rstore rollout status").ok();
    assert_eq!(words(&site), "two two two\n");
    run(
        &cluster,
        "rstore rollout undo; rstore rollout undo; rstore sync stable --store nodes/n1 $from",
    )
    .ok()
    .says("was undone here");
    assert_eq!(words(&site), "one one one\n");

    let mapped = "rstore profile install .#say -p other --set word=own; release three --partition first=other";
    run(
        &cluster,
        &format!("{mapped}; rstore $rollout; rstore rollout status"),
    )
    .ok();
    assert_eq!(words(&site), "own three three\n");
    let as_if_first = "rstore sync stable --store nodes/n3 --partition first $from";
    run(
        &cluster,
        &format!("{as_if_first}; rstore rollout status --sbatch '--gpus 1'"),
    )
    .exits(1)
    .says("have drifted");
}

#[test]
fn no_node_switches_if_one_is_down_full_or_failing_and_it_is_named() {
    let site = Site::new(SAY);
    let cluster = rolled_out(&site);
    let refused = |script: &str, why: &str| {
        run(&cluster, script)
            .exits(1)
            .says("no node was switched")
            .says(why)
            .never_says("n1: ");
        assert_eq!(words(&site), "one one one\n");
    };
    site.write("test.sh", "#!/bin/sh\nsay; [ $SLURMD_NODENAME != n3 ]");
    refused(
        "install test.sh ours; rstore $rollout --script ours",
        "n3: the test ours failed\n    | two",
    );

    site.write(
        "before",
        r#"[ $SLURMD_NODENAME != n2 ] || exec unshare -Urm sh -c 'cp -a $0/nodes/n2 $0/copy; mount -t tmpfs -o size=4m none $0/nodes/n2
           cp -a $0/copy/. $0/nodes/n2; cat /dev/zero > $0/nodes/n2/filler; exec $0/rstore "$@"' $site "$@""#,
    );
    refused("release three; rstore $rollout", "No space left on device");

    refused(
        "rm -f before; scontrol update nodename=n2 state=down reason=test; rstore $rollout",
        "n2: Slurm says that it is down",
    );
    run(&cluster, "rstore rollout stable --nodes 'n[1-4]' $from")
        .exits(2)
        .says("\"n4\"");
    run(
        &cluster,
        "rstore rollout stable --nodes '$(touch x);' $from",
    )
    .exits(2);
    assert!(!site.path("x").exists());
}

#[test]
fn a_killed_coordinator_leaves_whole_releases_and_a_second_run_finishes() {
    let site = Site::new(SAY);
    let cluster = rolled_out(&site);
    for (phase, left) in [("stage", "one one one\n"), ("switch", "two one two\n")] {
        site.write(
            "before",
            format!(
                "[ $2$SLURMD_NODENAME != {phase}n2 ] || {{ touch $site/{phase}; exec sleep 600; }}"
            ),
        );
        let others = "[ $(squeue -h | wc -l) = 1 ] && [ -e nodes/n1/generations/rocm/staged.json ]";
        run(&cluster, &format!("./rstore $rollout &> log & until [ -e {phase} ] && sleep 2 && {others}; do sleep 0.2; done; kill -9 $!; scancel --me")).ok();
        cluster.until_idle();
        assert_eq!(words(&site), left);
    }
    site.write("before", "[ $2$SLURMD_NODENAME != switchn2 ] || kill -9 $$");
    run(&cluster, "rstore $rollout")
        .exits(1)
        .says("n2  did not answer")
        .says("the same command finishes it");
    run(
        &cluster,
        "rm -f before; rstore $rollout; rstore rollout status",
    )
    .ok();
    assert_eq!(words(&site), "two two two\n");
}

#[test]
fn a_jobs_toolchain_outlives_a_rollout_and_a_collection_until_the_job_ends() {
    let site = Site::new(SAY);
    let cluster = rolled_out(&site);
    // The path is only in a file, so no look at the job's process finds it.
    let job = "readlink -f nodes/n1/profiles/rocm > old
        sbatch -w n1 --mem=100 -o said --wrap 'until [ -e go ]; do sleep 0.2; done; $(cat old)/bin/say'";
    let collect = "rstore gc --keep 1 --store nodes/n1";
    run(
        &cluster,
        &format!("{job}; rstore $rollout; {collect}; touch go"),
    )
    .ok();
    cluster.until_idle();
    assert_eq!(site.read("said"), "one\n");
    run(&cluster, &format!("{collect}; [ ! -e $(cat old) ]")).ok();
}
