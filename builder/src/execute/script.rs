//! Runs one phase or check: what its sandbox holds, and watching it to its end.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use rstore_core::{IoContext, ObjectId, Usage};
use rstore_derivations::{Build, Conventions};

use crate::Failure;
use crate::error::{Error, Result};
use crate::event::Task;
use crate::execute::capacity::{Jobserver, Share};
use crate::execute::log::{Log, MAX_OUTPUT};
use crate::execute::runner::Runner;
use crate::execute::work::WorkDir;
use crate::host::memory::Kills;
use crate::job::Job;
use crate::sandbox::{Mount, Request, Sandbox};

const STOPPED: &str = "the check stopped at its line ";
const SCRIPT: &str = "/etc/rstore/script";
const POLL_MS: u16 = 250;
const KILLED_BY_SIGPIPE: i32 = 141;

const CONSTANT_VARIABLES: [(&str, &str); 7] = [
    ("HOME", "/build"),
    ("LC_ALL", "C"),
    ("PATH", "/path-not-set"),
    // 1980, the earliest time that a zip file can hold.
    ("SOURCE_DATE_EPOCH", "315532800"),
    ("TMPDIR", "/tmp"),
    ("TZ", "UTC"),
    ("USER", "builder"),
];

pub(crate) struct Script<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub conventions: Conventions,
    pub is_check: bool,
}

impl Script<'_> {
    fn kind(&self) -> &'static str {
        if self.is_check { "check" } else { "phase" }
    }

    /// As `to_run`, but a check that stops says where, if its shell can.
    fn naming_its_line(&self, job: &Job<'_>) -> Result<String> {
        let trap = format!("command trap 'echo {STOPPED}$LINENO >&2' ERR 2>/dev/null || :; ");
        Ok(String::from_iter(self.is_check.then_some(trap)) + &self.to_run(job)?)
    }

    /// Puts the script's own line in place of the trap's word for it.
    fn quote_line(&self, said: String) -> String {
        let quoted = said.strip_prefix(STOPPED).and_then(|number| {
            let line = self
                .text
                .lines()
                .nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
            Some(format!("{said}: {}", line.trim()))
        });
        quoted.unwrap_or(said)
    }

    /// What its shell is given.
    pub fn to_run(&self, job: &Job<'_>) -> Result<String> {
        crate::execute::strict::script(self.text, self.conventions, self.is_check).map_err(|line| {
            Error::Unreadable {
                name: job.derivation.name.clone(),
                step: format!("{} `{}`", self.kind(), self.name),
                line,
            }
        })
    }
}

/// Where a derivation's scripts run, one after another.
pub(crate) struct Scripts<'a> {
    pub runner: &'a Runner<'a>,
    pub job: &'a Job<'a>,
    pub task: &'a Task<'a>,
    pub work: &'a WorkDir,
    pub request: Request,
    pub share: Share<'a>,
    pub log: Log,
    /// Of every script so far, failed ones too.
    pub usage: Usage,
}

impl Runner<'_> {
    /// A sandbox that holds `visible` and a work directory, and as yet no `$out`.
    pub(crate) fn sandbox_request(
        &self,
        job: &Job<'_>,
        build: &Build,
        visible: &BTreeSet<ObjectId>,
        work: &WorkDir,
    ) -> Result<Request> {
        let shell = build.shell.render(&job.path_of());
        let constants = CONSTANT_VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut request = Request {
            mount_point: work.mount_point(),
            links: shell.links,
            argv: vec![shell.program.clone()],
            env: constants.into_iter().chain(shell.env).collect(),
            directory: "/build".to_owned(),
            socket_filter: self.settings.socket_filter,
            ..Request::default()
        };
        request.links.insert("/bin/sh".to_owned(), shell.program);
        request.set("CCACHE_DISABLE", "1");
        request.share(work.build(), "/build");
        request.share(work.tmp(), "/tmp");
        for id in visible {
            request.mounts.push(Mount {
                outside: self.store.publisher().logical_tree(id)?,
                inside: id.logical_path(),
                writable: false,
            });
        }
        self.mount_externals(job, &mut request)?;
        Ok(request)
    }
}

impl Request {
    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.env.insert(variable.to_owned(), value.to_string());
    }

    pub fn share(&mut self, outside: std::path::PathBuf, inside: &str) {
        self.mounts.push(Mount {
            outside,
            inside: inside.to_owned(),
            writable: true,
        });
    }

    /// Gives the sandbox its cores, both as a number and as tokens.
    pub fn grant(&mut self, cores: usize, work: &WorkDir) -> Result<Jobserver> {
        let jobserver = Jobserver::create(&work.jobserver(), cores)?;
        self.set("cores", cores);
        self.share(work.jobserver(), "/dev/jobserver");
        Ok(jobserver)
    }
}

impl Scripts<'_> {
    pub fn run(&mut self, script: &Script<'_>) -> Result<()> {
        let cores = self.share.acquire(|| self.runner.is_stopping());
        let cores = cores.ok_or(Error::Cancelled)?;
        self.task.step(script.name);
        let kind = script.kind();
        self.log.begin_step(&format!("{kind} {}", script.name))?;

        let mut request = self.request.clone();
        // A file, since the kernel limits one argument to 128 KiB.
        request
            .files
            .insert(SCRIPT.to_owned(), script.naming_its_line(self.job)?);
        request.argv.extend(["-e".to_owned(), SCRIPT.to_owned()]);
        let mut jobserver = request.grant(cores, self.work)?;

        tracing::debug!(
            "{}: run the {kind} {} on {cores} cores",
            self.job.derivation.name,
            script.name
        );
        let kills = Kills::from_now();
        let (mut sandbox, mut output) = Sandbox::start(&request)?;
        let mut buffer = vec![0; 64 << 10];
        let (mut cancelled, mut starved, mut looked) = (false, false, Instant::now());
        while self.log.step_size <= MAX_OUTPUT && !cancelled && !starved {
            if poll(
                &mut [PollFd::new(output.as_fd(), PollFlags::POLLIN)],
                POLL_MS,
            )
            .is_ok_and(|n| n > 0)
            {
                let count = output.read(&mut buffer).doing("collect", &self.log.path)?;
                if let Some(progress) = self.log.take(&buffer[..count])? {
                    self.task.progress(progress);
                }
                if count == 0 {
                    break;
                }
            }
            if looked.elapsed() >= Duration::from_millis(POLL_MS.into()) {
                looked = Instant::now();
                self.share.adjust(&mut jobserver);
                // Its parent may wait for it for ever, or carry on without its work.
                starved = kills.any_in_own_group();
            }
            cancelled = self.runner.is_stopping();
        }
        let flooded = self.log.step_size > MAX_OUTPUT;
        if flooded || cancelled || starved {
            sandbox.kill();
        }
        let exit = sandbox.wait();
        self.usage += exit.usage;
        self.usage.own_ms += self.share.lap().as_millis() as u64;
        self.share.release();
        (self.runner).require_same_externals(self.job, &self.request)?;
        if exit.status == 0 && !kills.any_in_own_group() {
            return Ok(());
        }
        if cancelled {
            return Err(Error::Cancelled);
        }

        let out_of_memory = kills.any();
        let mut cause = format!("failed with status {}", exit.status);
        if flooded {
            cause = format!("was stopped for printing over {} GiB", MAX_OUTPUT >> 30);
        } else if starved || exit.status == 0 {
            cause = "was stopped, since the kernel killed a process for want of memory".to_owned();
        } else if out_of_memory {
            cause.push_str(", and the kernel killed a process for want of memory while it ran");
        } else if exit.status == KILLED_BY_SIGPIPE {
            cause.push_str(": a pipe's reader left before its writer had finished");
        }
        self.log
            .remark(&format!("{kind} {} {cause}", script.name))?;
        Err(Error::Script(Box::new(Failure {
            drv: self.job.drv,
            name: self.job.derivation.name.clone(),
            step: script.name.to_owned(),
            is_check: script.is_check,
            cause,
            out_of_memory,
            excerpt: Vec::from_iter(
                self.log
                    .excerpt()
                    .into_iter()
                    .map(|it| script.quote_line(it)),
            ),
            log: self.log.path.clone(),
        })))
    }
}
