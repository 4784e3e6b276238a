//! What the commands that build share: their flags, and how a failed build is reported.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rstore_builder::request::{Jobs, Request};
use rstore_builder::slurm::path_flag;
use rstore_builder::{Earlier, Error, Event, Settings, Targets};
use rstore_core::Store;
use rstore_core::cache::Top;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::args::caches::CacheFlags;
use crate::args::slurm::SbatchFlag;
use crate::args::target;
use crate::error::{CommandError, Result, fail_with};
use crate::output::command_typed;
use crate::output::progress::Display;
use crate::settings::context::Context;

#[derive(clap::Args, Default)]
pub struct BuildFlags {
    /// Derivations to build at a time [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Cores for all builds together [default: all that rstore may use]
    #[arg(long, value_name = "N")]
    cores: Option<NonZeroUsize>,
    /// After a failure, go on with what does not depend on it
    #[arg(long)]
    pub keep_going: bool,
    /// Go on with a failed build whose unfinished phases you have mended
    #[arg(long)]
    resume: bool,
    /// Build the targets again from nothing, in place of what is recorded, and discard unfinished builds
    #[arg(long, conflicts_with = "resume")]
    fresh: bool,
    /// Let each package's builds share a ccache folder that lasts
    #[arg(long)]
    compiler_cache: bool,
    /// Put work directories here, such as on a node's scratch disk
    #[arg(long, value_name = "DIR")]
    build_dir: Option<PathBuf>,
    /// Where network namespaces are refused, refuse sockets by a filter
    #[arg(long)]
    socket_filter: bool,
    /// Look here first for downloads, named by their SHA-256
    #[arg(long, value_name = "DIR")]
    mirror: Vec<PathBuf>,
    /// Never use the network
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    caches: CacheFlags,
}

impl BuildFlags {
    pub fn with_caches(caches: CacheFlags) -> Self {
        Self {
            caches,
            ..Self::default()
        }
    }

    pub fn settings(&self, context: &Context) -> Result<Settings> {
        let mut settings = context.settings();
        settings.jobs = self.jobs.or(settings.jobs);
        settings.cores = self.cores.or(settings.cores);
        settings.keep_going = self.keep_going;
        settings.earlier = match (self.resume, self.fresh) {
            (true, _) => Earlier::Resume,
            (_, true) => Earlier::Discard,
            _ => Earlier::Continue,
        };
        settings.compiler_cache |= self.compiler_cache;
        settings.build_dir = self.build_dir.clone().or(settings.build_dir);
        settings.socket_filter |= self.socket_filter;
        settings.mirrors.folders.clone_from(&self.mirror);
        settings.mirrors.offline = self.offline;
        settings.caches = self.caches.open(context, self.offline)?;
        Ok(settings)
    }

    /// The same flags for a Slurm job, which has its own cores and no network.
    pub fn jobs(&self, context: &Context, sbatch: &SbatchFlag) -> Result<Jobs> {
        let switches = [
            ("--keep-going", self.keep_going),
            ("--resume", self.resume),
            ("--fresh", self.fresh),
            ("--compiler-cache", self.compiler_cache),
            ("--socket-filter", self.socket_filter),
            ("--offline", true),
        ];
        let switches = switches.iter().filter(|(_, is_on)| *is_on);
        let mut flags: Vec<String> = switches.map(|(flag, _)| flag.to_string()).collect();
        flags.extend(self.jobs.map(|jobs| format!("--jobs={jobs}")));
        flags.extend(
            self.build_dir
                .as_ref()
                .map(|dir| path_flag("build-dir", dir))
                .transpose()?,
        );
        Ok(Jobs {
            site: sbatch.site(context)?,
            flags,
            command: command_typed(),
        })
    }

    /// Hands the request to `work`, with progress on show.
    pub fn run<T>(
        &self,
        context: &Context,
        store: &Store,
        targets: &Targets,
        work: impl FnOnce(&mut Request<'_>) -> Result<T, Error>,
    ) -> Result<T> {
        self.run_with(context, store, targets, false, work)
    }

    /// As `run`. With `has_jobs`, a signal cancels them.
    pub fn run_with<T>(
        &self,
        context: &Context,
        store: &Store,
        targets: &Targets,
        has_jobs: bool,
        work: impl FnOnce(&mut Request<'_>) -> Result<T, Error>,
    ) -> Result<T> {
        let (settings, display) = (self.settings(context)?, Display::default());
        if has_jobs || context.config.group.is_some() {
            stop_on_signals(&settings.stop);
        }
        let listener = |event: Event<'_>| display.show(event);
        let explain = |error| self.explain(context, targets, error);
        work(&mut Request::new(store, targets, settings, &listener)).map_err(|error| match error {
            Error::Several(errors) => {
                fail_with(errors.into_iter().map(explain)).expect_err("there are several")
            }
            error => explain(error),
        })
    }

    fn explain(&self, context: &Context, targets: &Targets, error: Error) -> CommandError {
        if matches!(error, Error::Damaged { .. }) {
            let mut repair = vec!["verify", "--repair"];
            repair.extend(targets.list.iter().map(|target| target.typed.as_str()));
            repair.extend(targets.flags.iter().map(String::as_str));
            let line = context.command_line(&repair);
            return CommandError::failed(error).hint(format!("mend it with: {line}"));
        }
        let Error::Script(failure) = &error else {
            return context.explain(error);
        };
        let line = |words: Vec<&str>| {
            let options = targets.flags.iter().map(String::as_str).collect();
            context.command_line(&[words, options, self.lasting()].concat())
        };
        let mut again = vec!["build"];
        again.extend(targets.list.iter().map(|target| target.typed.as_str()));
        let mut hints = Vec::new();
        if let Some(label) = targets.label(failure.drv) {
            let check = ["--check", failure.step.as_str()]
                .into_iter()
                .filter(|_| failure.is_check);
            hints.push(format!(
                "look around: {}",
                line(["shell", label].into_iter().chain(check).collect())
            ));
        }
        hints.push(if failure.is_check {
            format!(
                "the output is kept; mend the check, and only it runs again: {}",
                line(again)
            )
        } else {
            again.push("--resume");
            format!("mend that phase, then go on from it: {}", line(again))
        });
        hints.into_iter().fold(error.into(), CommandError::hint)
    }

    /// The flags that a command needs to find this one's work again.
    fn lasting(&self) -> Vec<&str> {
        let mut flags = Vec::new();
        flags.extend(self.compiler_cache.then_some("--compiler-cache"));
        flags.extend(self.socket_filter.then_some("--socket-filter"));
        flags.extend(
            self.build_dir
                .iter()
                .flat_map(|dir| ["--build-dir", dir.to_str().unwrap_or("DIR")]),
        );
        flags
    }
}

/// Gives work time to end tidily, such as by opening its folders to colleagues or cancelling
/// its jobs. A second signal ends rstore.
pub fn stop_on_signals(stop: &Arc<AtomicBool>) {
    for signal in [SIGINT, SIGTERM] {
        // Without them a signal only ends rstore sooner.
        let _ = flag::register_conditional_default(signal, stop.clone());
        let _ = flag::register(signal, stop.clone());
    }
}

// The targets whose closures are sent, and how to build them.
#[derive(clap::Args)]
pub struct Tops {
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
    #[command(flatten)]
    flags: BuildFlags,
}

impl Tops {
    pub fn realise(&self, context: &Context, store: &Store) -> Result<Vec<Top>> {
        let targets = target::resolve(context, store, &self.targets)?;
        self.flags.run(context, store, &targets, |it| it.tops())
    }
}
