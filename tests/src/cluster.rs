//! A real Slurm cluster on loopback, run by the site's own user, with the nodes n1 to nN.

use std::process::{Child, Stdio};

use crate::daemon::free_ports;
use crate::{Ran, Site, run, tool, wait_until};

const SETTINGS: &str = "
ClusterName=test
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=5
PartitionName=all Nodes=ALL Default=YES State=UP
PartitionName=first Nodes=n1 State=UP
";

/// What jobs run as rstore. A test puts shell text in `before` to break or to pause a node.
const ON_A_NODE: &str = r#"#!/bin/bash
site=$(dirname "$0")
[ ! -e "$site/before" ] || . "$site/before"
exec "$site/rstore" "$@"
"#;

pub struct Cluster<'a> {
    site: &'a Site,
    daemons: Vec<Child>,
}

impl<'a> Cluster<'a> {
    pub fn start(site: &'a Site, nodes: usize) -> Self {
        Self::with_settings(site, nodes, "")
    }

    /// `more` are lines of slurm.conf, which come before the nodes and partitions.
    /// `SPARE_PORT` there is a port that no daemon has.
    pub fn with_settings(site: &'a Site, nodes: usize, more: &str) -> Self {
        let top = site.path("slurm").display().to_string();
        let said = site
            .sh("mkdir -p slurm; echo $(id -un) $(hostname -s)")
            .ok()
            .stdout;
        let (user, host) = said.trim().split_once(' ').expect("it is two words");
        let ports: [u16; 33] = free_ports();
        let more = more.replace("SPARE_PORT", &ports[32].to_string());
        let mut settings = format!(
            "SlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={}\nSlurmUser={user}\nSlurmdUser={user}
             AuthInfo=socket={top}/munge,cred_expire=5\nStateSaveLocation={top}/state
             SlurmdSpoolDir={top}/%n\nSlurmdPidFile={top}/%n.pid\nSlurmdLogFile={top}/%n.log
             SlurmctldPidFile={top}/controller.pid\nSlurmctldLogFile={top}/controller.log\n{more}{SETTINGS}",
            ports[0]
        );
        for (node, port) in ports.iter().enumerate().skip(1).take(nodes) {
            settings += &format!(
                "NodeName=n{node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} CPUs=2 RealMemory=8000\n"
            );
        }
        site.write("slurm/slurm.conf", settings);
        site.write("on-a-node.sh", ON_A_NODE);
        site.copy_rstore("rstore");
        site.sh("install on-a-node.sh on-a-node; head -c 128 /dev/urandom > slurm/key; chmod 600 slurm/key").ok();

        let mut cluster = Self {
            site,
            daemons: Vec::new(),
        };
        let files = [
            "key-file=slurm/key",
            "pid-file=slurm/munge.pid",
            "seed-file=slurm/seed",
        ];
        let files = files.map(|file| format!("--{file}")).join(" ");
        cluster.spawn(
            "munged",
            "munge",
            &format!("-F --force --socket={top}/munge {files}"),
        );
        wait_until("munged listens", || site.path("slurm/munge").exists());
        cluster.spawn("slurmctld", "slurmctld", "-D");
        (1..=nodes).for_each(|node| cluster.spawn("slurmd", "slurmd", &format!("-D -N n{node}")));
        cluster.until(&format!("[ $(sinfo -h -p all -t idle -o %D) = {nodes} ]"));
        cluster
    }

    fn spawn(&mut self, program: &str, package: &str, arguments: &str) {
        let mut command = self
            .site
            .program(tool(&format!("/usr/sbin/{program}"), package));
        command.env("SLURM_CONF", self.site.path("slurm/slurm.conf"));
        command
            .args(arguments.split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.daemons
            .push(command.spawn().expect("the daemon starts"));
    }

    /// Makes jobs run the rstore under test, and gives each node the store `nodes/NAME`.
    pub fn configure(&self, store: &std::path::Path) {
        let site = self.site.path("").display().to_string();
        let settings =
            format!("[slurm]\nrstore = '{site}on-a-node'\nnode_store = '{site}nodes/%n'");
        self.site.write("settings.toml", settings);
        self.sh(&format!(
            "rstore du --store {0}; cp settings.toml {0}/config.toml",
            store.display()
        ))
        .ok();
    }

    pub fn shell(&self, script: &str) -> std::process::Command {
        let mut shell = self.site.shell(script);
        shell.env("SLURM_CONF", self.site.path("slurm/slurm.conf"));
        shell
    }

    pub fn sh(&self, script: &str) -> Ran {
        run(&mut self.shell(script))
    }

    #[track_caller]
    pub fn until(&self, script: &str) {
        wait_until(script, || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.sh(script).status == Some(0)
        });
    }

    #[track_caller]
    pub fn until_idle(&self) {
        self.until("jobs=$(squeue -h); [ -z \"$jobs\" ]");
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        // A job would outlive its node's daemon.
        self.sh(
            "scancel --me; for _ in {1..100}; do [ -n \"$(squeue -h)\" ] || break; sleep 0.2; done",
        );
        for daemon in self.daemons.iter_mut().rev() {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}
