//! `build --slurm` on a real Slurm.

use rstore_tests::{Cluster, Site};
use serde_json::json;

/// `low` is two small derivations, and `big` does what the option `word` says.
const GRAPH: &str = r#"
    one = make("one", "echo 1 > $out/f")
    low = make("low", f"cat {one}/f > $out/f", checks = {"ok": "test -s $out/f"})
    script = {"one": "true", "fail": "echo no such luck; false"}.get(options.word, "until test -e go; do echo >> runs; sleep 1; done")
    big = make("big", f"{script}; cat {low}/f > $out/f", resumable = ["install"], resources = {"time": "1h", "memory": "3 GiB"})
    return {"low": low, "top": make("top", f"cat {big}/f > $out/f")}
"#;

fn cluster(site: &Site) -> Cluster<'_> {
    let cluster = Cluster::start(site, 2);
    cluster.configure(&site.store);
    cluster
}

#[test]
fn jobs_give_the_names_of_a_local_build_and_arguments_stay_text() {
    let site = Site::new(GRAPH);
    let cluster = cluster(&site);
    let ran = cluster.sh(
        r#"rstore build .#top --slurm --json --build-dir 'a b/$(touch x);%j' \
        --sbatch "--comment 'a b; \$(touch x)'""#,
    );
    let ran = ran
        .says("submitted job 1: one, low\n")
        .says("building big: install")
        .json();
    assert_eq!(ran["built"], json!(["one", "low", "big", "top"]));
    let local = site.rstore("build .#top --no-link --store local").path();
    assert_eq!(
        site.path("result").read_link().unwrap().file_name(),
        local.file_name()
    );
    cluster.until_idle();
    let asked = cluster
        .sh("squeue -h -t all -S i -o '%j %C %m %l %k'; ls 'a b'; find . -name x")
        .ok();
    assert_eq!(
        asked.stdout,
        "rstore-low 1 1G 19:00 a b; $(touch x)\nrstore-big 2 6G 1:16:00 a b; $(touch x)\n\
         rstore-top 1 1G 17:00 a b; $(touch x)\n$(touch x);%j\n"
    );
    cluster
        .sh("rstore build .#top --slurm")
        .ok()
        .never_says("submitted");
    cluster
        .sh("rstore build .#top --slurm --set word=x --sbatch --nonsense")
        .exits(1)
        .says("--nonsense");
}

#[test]
fn a_failure_shows_its_log_and_cancels_what_depends_on_it() {
    let site = Site::new(GRAPH);
    let cluster = cluster(&site);
    cluster
        .sh("rstore build .#top --slurm --set word=fail")
        .exits(1)
        .says("in job 2, big: the phase `install` failed")
        .says("| no such luck");
    cluster.until_idle();
    cluster
        .sh("rstore status")
        .exits(1)
        .says("3  cancelled  top")
        .says("| no such luck");
    let report = cluster.sh("rstore report .#top --set word=fail").ok();
    report
        .says("| low | passed |")
        .says("| big | FAILED")
        .says("| top | not built |")
        .says("\n    no such luck\n");
}

#[test]
fn a_new_check_below_a_finished_target_runs_in_a_job() {
    let site = Site::new(GRAPH);
    let cluster = cluster(&site);
    site.rstore("build .#top").ok();
    site.recipes(&GRAPH.replace("test -s", "test -f"));
    let ran = cluster.sh("rstore build .#top --slurm --json --sbatch --mem-per-cpu=100");
    let report = ran.says("submitted job 1: low").json();
    assert_eq!(
        [&report["built"], &report["checked"]],
        [&json!([]), &json!(["low"])]
    );
}

#[test]
fn ctrl_c_cancels_the_jobs() {
    let site = Site::new(GRAPH);
    let cluster = cluster(&site);
    let script = "set -m; ./rstore build .#top --slurm --set word=wait & until ls s/work/*-big/build/runs; do sleep 0.2; done
        kill -INT $!; wait $!";
    cluster.sh(script).exits(1).says("cancelled the jobs");
    cluster.until_idle();
}

#[test]
fn queued_work_is_safe_from_edits_and_collection_until_its_jobs_end() {
    let site = Site::new(GRAPH);
    let cluster = cluster(&site);
    cluster
        .sh("rstore build .#top --slurm --detach --sbatch --hold")
        .ok();
    site.recipes("fail('edited')");
    cluster
        .sh("rstore gc --build-inputs; scontrol release 1")
        .ok();
    cluster.until("rstore status | grep '1  done' && [ -z \"$(squeue -h -j 1)\" ]");
    cluster
        .sh("rstore gc --build-inputs; ls s/store/*-low; rstore status")
        .ok()
        .says("2  pending  big");
    cluster
        .sh("scontrol release 2,3; rstore status --wait; cat result/f")
        .ok();
    cluster.until_idle();
    let left = cluster
        .sh("rm result; rstore gc --build-inputs >&2; find s/store s/jobs -mindepth 1")
        .ok();
    assert_eq!(left.stdout, "");
}

#[test]
fn a_job_at_its_time_limit_goes_on_where_it_was() {
    let site = Site::new(GRAPH);
    let cluster = cluster(&site);
    cluster.sh("rstore build .#low; rstore build .#top --slurm --detach --set word=wait --sbatch --time=1").ok();
    cluster.until("scontrol show job 1 | grep 'Restarts=[1-9]'");
    cluster.sh("cd s/work/*-big/build; touch go").ok();
    let ran = cluster.sh("rstore status --wait; cat result/f").ok();
    ran.says("near its time limit")
        .says("going on from the phase `install`");
}
