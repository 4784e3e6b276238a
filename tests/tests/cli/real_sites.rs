//! Rollouts and jobs on a real Slurm that is set up as sites set theirs up: full, strict, asleep.

use rstore_tests::{Cluster, Ran, Site};

use crate::SAY;
use crate::release::RELEASE;
use crate::rollout::words;

/// Stands in for ssh, on this machine: it gives a login shell its words as one text, and keeps
/// nothing of the environment.
const REMOTE_SHELL: &str = r#"#!/bin/sh
echo "$@" >> "$(dirname "$0")/reached"; echo Welcome; shift 2
exec env -i SLURM_CONF=/dev/null sh -c "$*"
"#;

/// As a QOS with `MinTRESPerJob` would, which needs an accounting database.
const GPUS_ONLY: &str = r#"
function slurm_job_submit(job, partitions, user)
    if job.tres_per_node == nil then return slurm.ERROR end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"#;

fn run(cluster: &Cluster<'_>, script: &str) -> Ran {
    let names = r#"rollout="rollout stable --nodes n[1-3] $from"; set -f"#;
    cluster.sh(&format!("{RELEASE} {names}\n{script}"))
}

/// Three nodes, and the release `one` in the cache.
fn cluster<'a>(site: &'a Site, settings: &str) -> Cluster<'a> {
    let cluster = Cluster::with_settings(site, 3, settings);
    cluster.configure(&site.store);
    run(&cluster, "rstore key generate k; release one").ok();
    cluster
}

#[test]
fn a_full_cluster_is_reached_through_a_remote_shell_and_its_jobs_keep_what_they_have() {
    let site = Site::new(SAY);
    let cluster = cluster(&site, "");
    site.write("remote.sh", REMOTE_SHELL);
    run(&cluster, "install remote.sh remote; rstore $rollout; release two; readlink -f nodes/n1/profiles/rocm > old
        sbatch -N3 --exclusive --wrap 'sleep 600'").ok();
    cluster.until("[ $(sinfo -h -p all -o %C) = 6/0/0/6 ]");
    run(&cluster, "rstore $rollout --wait 2s")
        .exits(1)
        .says("no node was switched")
        .says("--remote-shell");
    run(&cluster, "rstore $rollout --remote-shell ./absent")
        .exits(1)
        .says("n1: the remote shell ./absent is not there");

    let top = site.path("").display().to_string();
    site.write(
        "test.sh",
        format!(
            "#!/bin/sh\necho $SLURMD_NODENAME \"[${{ROCR_VISIBLE_DEVICES-all}}]\" >> {top}tested"
        ),
    );
    let script = r#"printf "\nremote_shell = '$PWD/remote -x'" >> s/config.toml; install test.sh 'a $(touch x)'
        scontrol update nodename=n3 state=drain reason=test
        rstore $rollout --script 'a $(touch x)'; rstore rollout status; sort tested; sort -u reached"#;
    run(&cluster, script)
        .ok()
        .says("n1 []\nn2 []\nn3 []\n-x n1 /bin/sh\n-x n2 /bin/sh\n-x n3 /bin/sh\n");
    assert_eq!(words(&site), "two two two\n");
    run(
        &cluster,
        "rstore gc --keep 1 --store nodes/n1; $(cat old)/bin/say; rstore roots --store nodes/n1",
    )
    .ok()
    .says("one\n")
    .says("job");

    let spoil =
        "word=$(readlink -f nodes/n2/profiles/rocm/share/word); chmod u+w $word; echo owt > $word";
    run(
        &cluster,
        &format!("{spoil}; rstore rollout status --verify"),
    )
    .exits(1)
    .says("these nodes are damaged:\nn2: ")
    .never_says("n1: ");
    run(
        &cluster,
        "rstore $rollout; rstore rollout status --verify; rstore rollout undo",
    )
    .ok();
    assert_eq!(words(&site), "one one one\n");
}

#[test]
fn nodes_that_are_powered_down_are_not_woken_and_catch_up_when_they_return() {
    let site = Site::new(SAY);
    let top = site.path("").display().to_string();
    site.write("resume.sh", format!("#!/bin/sh\ncd {top}; echo $1 >> woken; ./rstore sync stable --store nodes/$1 --from cache --trust k.public"));
    site.sh("install resume.sh resume").ok();
    let settings = format!(
        "SuspendProgram=/bin/true\nResumeProgram={top}resume\nSuspendTime=3600\nSuspendTimeout=1
         NodeName=c1 NodeAddr=127.0.0.1 Port=SPARE_PORT State=CLOUD"
    );
    let cluster = cluster(&site, &settings);
    run(
        &cluster,
        "rstore $rollout; release two; scontrol update nodename=n1 state=power_down",
    )
    .ok();
    cluster.until("sinfo -h -n n1 -o %T | grep '[~%]'");
    run(&cluster, "rstore $rollout --canary 1").ok();
    assert_eq!(words(&site), "one two one\n");
    run(&cluster, "rstore rollout stable --nodes n1,c1 $from")
        .exits(1)
        .says("rstore wakes none");
    run(&cluster, "rstore rollout stable --nodes n[1-3],c1 $from")
        .ok()
        .says("nodes left powered down: 2");
    run(&cluster, "rstore rollout status")
        .ok()
        .says("n1  rocm  powered down")
        .says("c1  rocm  powered down");
    assert_eq!(words(&site), "one two two\n");
    assert!(!site.path("woken").exists());

    cluster.until("sinfo -h -n n1 -o %T | grep '~'");
    cluster
        .sh("scontrol update nodename=n1 state=power_up")
        .ok();
    cluster.until("[ $(nodes/n1/profiles/rocm/bin/say) = two ]");
}

#[test]
fn jobs_fit_a_site_that_demands_a_gpu_a_time_and_an_open_partition() {
    let site = Site::new(SAY);
    site.sh("mkdir slurm").ok();
    site.write("slurm/job_submit.lua", GPUS_ONLY);
    site.write("slurm/gres.conf", "Name=gpu File=/dev/null");
    let settings = "JobSubmitPlugins=require_timelimit,lua\nEnforcePartLimits=ALL\nGresTypes=gpu
        NodeName=DEFAULT Gres=gpu:1\nPartitionName=DEFAULT MaxTime=7
        PartitionName=closed Nodes=n2 Hidden=YES AllowGroups=root";
    let cluster = cluster(&site, settings);
    let script = "gpu=--sbatch=--gres=gpu:1; rstore $rollout $gpu; release two; rstore $rollout $gpu
        rstore rollout status $gpu; rstore rollout undo $gpu; rstore test -p rocm --script /bin/true $gpu";
    run(&cluster, script).ok();
    assert_eq!(words(&site), "one one one\n");

    let maintenance = "scontrol create reservation reservationname=m nodes=n3 start=now duration=60 users=$(id -un) flags=maint,ignore_jobs";
    cluster.sh(maintenance).ok();
    cluster.until("sinfo -h -n n3 -o %T | grep maint");
    run(&cluster, "rstore $rollout")
        .exits(1)
        .says("n3: Slurm says that it is maint")
        .never_says("staging");
    run(
        &cluster,
        "rstore rollout stable --nodes n3 $from --sbatch '--reservation m --gres gpu:1'",
    )
    .ok();
}

#[test]
fn a_build_finds_its_jobs_behind_a_wrapper_that_prints_too() {
    let site = Site::new(SAY);
    let cluster = cluster(&site, "");
    site.write(
        "wrapper",
        "#!/bin/sh\necho Hours left:; echo 500; echo Queued as $(/usr/bin/sbatch \"$@\").",
    );
    let script = "install -D wrapper bin/sbatch; PATH=$PWD/bin:$PATH; $(rstore build .#say --slurm --set word=new)/bin/say";
    cluster
        .sh(script)
        .ok()
        .says("submitted job 1: say")
        .says("new\n");
    cluster
        .sh("rstore build .#say --slurm --set word=other --sbatch '-M west'")
        .exits(2)
        .says("another cluster");
}

#[test]
fn a_later_job_with_a_lower_id_keeps_no_generation_and_a_requeued_one_does() {
    let site = Site::new(SAY);
    let cluster = cluster(&site, "FirstJobId=900");
    let sync = "rstore sync stable --store node $from";
    let collect = "rstore gc --keep 1 --store node";
    run(&cluster, &format!("old=$({sync}); echo $old > old; release two; sbatch --mem=100 --wrap 'sleep 600'; {sync}")).ok();
    cluster.until("squeue -h -t running | grep .");
    // This makes the IDs wrap.
    let later = "sed -i 's/FirstJobId=900/FirstJobId=5\\nMaxJobId=800/' slurm/slurm.conf; scontrol reconfigure
        sleep 1; [ $(sbatch --parsable --hold --wrap true) = 5 ]; scontrol requeuehold 900";
    cluster.sh(later).ok();
    cluster.until("squeue -h -j 900 -t pending | grep .");
    run(
        &cluster,
        &format!("{collect}; test -e $(cat old); scancel 900"),
    )
    .ok();
    cluster.until("[ $(squeue -h -o %i) = 5 ]");
    run(&cluster, &format!("{collect}; test ! -e $(cat old)")).ok();
}

#[test]
fn in_a_prolog_sync_finds_slurm_asks_it_only_for_a_new_release_and_drains_no_node() {
    let site = Site::new(SAY);
    let top = site.path("").display().to_string();
    let sync = "./rstore sync stable --store node --from cache --trust k.public";
    site.write(
        "prolog.sh",
        format!("#!/bin/sh\ncd {top}; opt/sbin/slurmd -c '{sync} >> said 2>&1; exit $?'"),
    );
    site.write(
        "logged",
        format!("#!/bin/sh\necho $0 >> {top}asked; exec /usr/bin/${{0##*/}} \"$@\""),
    );
    // A Slurm outside /usr/bin, as far as the prolog can tell.
    site.sh(
        "install prolog.sh prolog; install -D /bin/sh opt/sbin/slurmd
        for name in sinfo scontrol squeue; do install -D logged opt/bin/$name; done",
    )
    .ok();
    let cluster = cluster(&site, &format!("Prolog={top}prolog"));
    let job = "srun -w n1 --mem=100 node/profiles/rocm/bin/say";
    let mapped =
        "rstore profile install .#say -p other --set word=own; release two --partition first=other";
    run(&cluster, &format!("{mapped}; [ $({job}) = own ]; grep opt/bin/sinfo asked; rm asked; {job}; [ ! -e asked ]")).ok();
    run(
        &cluster,
        &format!("mv cache away; [ $({job}) = own ]; cat said"),
    )
    .ok()
    .says("there is no cache");
    cluster
        .sh(&format!(
            "SLURM_SCRIPT_CONTEXT=prolog_slurmd {sync} --drain"
        ))
        .exits(2);
}
