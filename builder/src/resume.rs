//! Choosing the unfinished build to go on from.

use std::fs;

use rstore_core::{BuildKey, IoContext, disk};
use rstore_derivations::Build;

use crate::error::Result;
use crate::job::Job;
use crate::work_dir::{State, WorkDir};
use crate::{Builder, Earlier};

/// The hash of a build's shell and its first phases. A work directory suits any build
/// with the same chain for the phases that it has finished.
pub(crate) fn chain(job: &Job<'_>, build: &Build, finished: usize) -> BuildKey {
    let mut phases = build.render_phases(&job.path_of());
    phases.truncate(finished);
    BuildKey::of(&(
        "chain",
        &job.derivation.name,
        build.shell.render(&job.path_of()),
        phases,
    ))
}

impl Builder<'_> {
    /// The state to go on from, after moving the work directory that has it to `work`.
    pub(crate) fn earlier_state(
        &self,
        job: &Job<'_>,
        build: &Build,
        work: &WorkDir,
    ) -> Result<Option<State>> {
        let may_take_over = match self.settings.earlier {
            Earlier::Discard => return Ok(None),
            Earlier::Continue => false,
            Earlier::Resume => true,
        };
        let suits = |state: &State| {
            state.finished < build.phases.len() && state.chain == chain(job, build, state.finished)
        };
        let own = work.state().filter(suits);
        let (area, name) = (self.work_area()?, &job.derivation.name);
        let progress = |state: &State| (state.finished, state.usage.cpu_ms);
        let mut best = None;
        let mut most = own.as_ref().map(progress);
        let mut why_not = "its environment or a phase that had finished has changed";
        let keys = WorkDir::keys(&area, name)?;
        for key in keys.iter().filter(|key| **key != job.key) {
            let Some(lock) = self.store.try_lock(&key.to_string())? else {
                why_not = "the earlier build is still running";
                continue;
            };
            if let Some(state) = WorkDir::of(&area, name, *key).state().filter(suits)
                && Some(progress(&state)) > most
            {
                most = Some(progress(&state));
                best = Some((*key, state, lock));
            }
        }
        match best {
            Some((key, state, _lock)) if may_take_over => {
                work.take_over(&WorkDir::of(&area, name, key))?;
                self.inherit(job, key)?;
                return Ok(Some(state));
            }
            Some((_, state, _)) => self.note(&format!(
                "{name}: with --resume, an earlier build would go on from the phase `{}`",
                build.phases[state.finished].name
            )),
            None if may_take_over && own.is_none() && !keys.is_empty() => {
                self.note(&format!("{name}: starting afresh, since {why_not}"))
            }
            None => {}
        }
        Ok(own)
    }

    /// Takes the log of the build whose work `job` now has, and ends that build's root.
    fn inherit(&self, job: &Job<'_>, earlier: BuildKey) -> Result<()> {
        let [old, new] =
            [earlier, job.key].map(|key| self.store.layout().build_log(&job.derivation.name, key));
        disk::if_present(fs::rename(&old, new)).doing("rename", old)?;
        Ok(self.store.end_build(earlier)?)
    }
}
