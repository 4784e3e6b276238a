//! What the commands that build share: their flags, and how a failed build is reported.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rstore_builder::slurm::path_flag;
use rstore_builder::{Builder, Earlier, Error, Outcome, Settings};
use rstore_core::{ObjectId, Store};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::args::caches::CacheFlags;
use crate::args::target::{Target, TargetKind, Targets};
use crate::error::{CommandError, Result, fail_with};
use crate::output::progress::Display;
use crate::output::{joined, say};
use crate::settings::context::Context;

pub const UNLEASED: &str = "note: no lease can be written in the upstream, so its `gc` may take what you borrow; \
    run `rstore upstream` on a host that can write its roots/leases, or `rstore upstream copy`";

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
    pub fn for_jobs(&self) -> Result<Vec<String>> {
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
        Ok(flags)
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

/// One command's building.
pub struct Building<'a> {
    pub context: &'a Context,
    pub flags: &'a BuildFlags,
    pub store: &'a Store,
    pub targets: &'a Targets,
}

impl Building<'_> {
    /// For the one pass over the targets in which `--fresh` replaces them.
    pub fn first_settings(&self) -> Result<Settings> {
        let mut settings = self.flags.settings(self.context)?;
        if self.flags.fresh {
            settings.replace.extend(self.targets.derivations());
        }
        Ok(settings)
    }

    /// Runs `work` with progress on show.
    pub fn with_builder<T>(
        &self,
        work: impl FnOnce(&Builder<'_>) -> Result<T, Error>,
    ) -> Result<T> {
        self.with_settings(&self.flags.settings(self.context)?, work)
    }

    pub fn with_settings<T>(
        &self,
        settings: &Settings,
        work: impl FnOnce(&Builder<'_>) -> Result<T, Error>,
    ) -> Result<T> {
        if self.context.config.group.is_some() {
            stop_on_signals(&settings.stop);
        }
        let display = Display::default();
        let listener = |event: rstore_builder::Event<'_>| display.show(event);
        work(&Builder::new(
            self.store,
            &self.targets.graph,
            settings,
            &listener,
        ))
        .map_err(|error| self.explain(error))
    }

    /// Realises every target. The objects are in the targets' order.
    pub fn realise(&self) -> Result<(Vec<ObjectId>, Outcome)> {
        self.realise_with(&self.first_settings()?)
    }

    pub fn realise_with(&self, settings: &Settings) -> Result<(Vec<ObjectId>, Outcome)> {
        let tops = self.targets.derivations();
        let mut outcome = self.with_settings(settings, |builder| Ok(builder.realise(&tops)))?;
        fail_with(outcome.errors.drain(..).map(|error| self.explain(error)))?;
        if self.store.has_borrowed_unleased() {
            say(UNLEASED);
        }
        let object_of = |target: &Target| match &target.kind {
            TargetKind::Package { drv, .. } => {
                self.describe(&self.targets.graph[*drv]);
                Ok(outcome.outputs[drv].clone())
            }
            TargetKind::Object(id) => Ok(self.store.hold_usable(id).map(|()| id.clone())?),
        };
        let objects = self
            .targets
            .list
            .iter()
            .map(object_of)
            .collect::<Result<_>>()?;
        Ok((objects, outcome))
    }

    /// Says which of several possible builds this is, and what its users must know.
    fn describe(&self, derivation: &rstore_derivations::Derivation) {
        let name = &derivation.name;
        if let Some(build) = derivation
            .as_build()
            .filter(|build| !build.variant.is_empty())
        {
            let variant = build
                .variant
                .iter()
                .map(|(key, value)| format!("{key}={value}"));
            let gfx = (!build.gfx.is_empty()).then(|| format!("gfx={}", build.gfx));
            say(format!(
                "{name}: {}",
                joined(gfx.into_iter().chain(variant), " ")
            ));
        }
        if let Some(note) = derivation.meta.get("note") {
            say(format!("note: {name}: {note}"));
        }
    }

    fn explain(&self, error: Error) -> CommandError {
        if matches!(error, Error::Damaged { .. }) {
            let mut repair = vec!["verify", "--repair"];
            repair.extend(self.targets.list.iter().map(|target| target.typed.as_str()));
            repair.extend(self.targets.flags.iter().map(String::as_str));
            let line = self.context.command_line(&repair);
            return CommandError::failed(error).hint(format!("mend it with: {line}"));
        }
        let Error::Script(failure) = &error else {
            return error.into();
        };
        let line = |words: Vec<&str>| {
            let options = self.targets.flags.iter().map(String::as_str).collect();
            self.context
                .command_line(&[words, options, self.flags.lasting()].concat())
        };
        let mut again = vec!["build"];
        again.extend(self.targets.list.iter().map(|target| target.typed.as_str()));
        let mut hints = Vec::new();
        if let Some(label) = self.targets.label(failure.drv) {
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
}
