//! Choosing the unfinished build to go on from.

use std::fs;
use std::path::Path;

use rstore_core::{BuildKey, IoContext, Usage, disk};
use rstore_derivations::Build;

use super::owner::Life;
use super::{Found, State, WorkDir};
use crate::Earlier;
use crate::error::{Error, Result};
use crate::execute::runner::Runner;
use crate::job::Job;
use crate::plan::require_free;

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

impl State {
    pub fn first(job: &Job<'_>, build: &Build) -> Self {
        Self {
            finished: 0,
            chain: chain(job, build, 0),
            begun: None,
            usage: Usage::default(),
            compiler_cache: false,
            socket_filter: false,
            edited: false,
            mended: false,
        }
    }

    fn suits(&self, job: &Job<'_>, build: &Build) -> bool {
        self.finished < build.phases.len() && self.chain == chain(job, build, self.finished)
    }

    fn progress(&self) -> (usize, u64) {
        (self.finished, self.usage.cpu_ms)
    }
}

impl Runner<'_> {
    /// A directory in which the next phase can run, with the state of the build that it goes on from.
    pub(crate) fn work_for(
        &self,
        job: &Job<'_>,
        build: &Build,
    ) -> Result<(WorkDir, Option<State>)> {
        let name = &job.derivation.name;
        if let Some((work, state)) = self.unfinished_work(job, build)? {
            let phase = &build.phases[state.finished];
            // Ninja knows what it has finished. Make would believe half a file.
            let may_go_on =
                phase.resumable && state.begun == Some(chain(job, build, state.finished + 1));
            let Some(spoiled) = work.rewind(&state, may_go_on)? else {
                self.note(&format!("{name}: going on from the phase `{}`", phase.name));
                return Ok((work, Some(state)));
            };
            let why = format!(
                "the phase `{}` cannot run again as it began: {spoiled}",
                phase.name
            );
            if state.edited {
                let name = name.clone();
                return Err(Error::EditsInTheWay { name, why });
            }
            self.note(&format!("{name}: starting afresh, since {why}"));
            work.remove()?;
        }
        let area = self.work_area()?;
        if let Some(disk) = build.resources.disk {
            require_free(&area, disk, name.as_str())?;
        }
        Ok((WorkDir::named(&area, name, job.key).create()?, None))
    }

    /// Takes the directory that has got furthest, as it was left. Removes this key's others.
    pub(crate) fn unfinished_work(
        &self,
        job: &Job<'_>,
        build: &Build,
    ) -> Result<Option<(WorkDir, State)>> {
        let (area, name) = (self.work_area()?, &job.derivation.name);
        // A collection that has already decided against a directory goes first.
        let inputs = job.objects(&job.derivation.build_inputs());
        drop(self.store.roots().keep_for_build(job.key, &inputs)?);
        let with_state = |found: Found| {
            let state = State::read(&found.path).filter(|state| state.suits(job, build));
            (
                state.filter(|_| self.settings.earlier != Earlier::Discard),
                found,
            )
        };
        let mut all: Vec<_> = Found::all(&area, name)?
            .into_iter()
            .map(with_state)
            .collect();
        all.sort_by_key(|(state, found)| {
            std::cmp::Reverse((state.as_ref().map(State::progress), found.key == job.key))
        });

        let (mut chosen, mut why_not, mut is_advised) = (None, None, false);
        for (state, found) in all {
            let state = state.filter(|_| chosen.is_none());
            if found.key == job.key {
                match (self.take(&area, job, &found, state.is_some())?, state) {
                    (Some(work), Some(state)) => chosen = Some((work, state)),
                    (Some(work), None) => work.remove()?,
                    (None, _) => {}
                }
                continue;
            }
            let Some(_idle) = self.store.locks().try_lock(&found.key.to_string())? else {
                why_not = Some("the earlier build is still running");
                continue;
            };
            match state {
                None => drop(
                    why_not
                        .get_or_insert("its environment or a phase that had finished has changed"),
                ),
                Some(mut state) if self.settings.earlier == Earlier::Resume => {
                    if let Some(work) = self.take(&area, job, &found, true)? {
                        state.mended = true;
                        work.save(&state)?;
                        self.inherit(job, found.key)?;
                        chosen = Some((work, state));
                    }
                }
                Some(state) if !std::mem::replace(&mut is_advised, true) => self.note(&format!(
                    "{name}: with --resume, an earlier build would go on from the phase `{}`",
                    build.phases[state.finished].name
                )),
                Some(_) => {}
            }
        }
        if let Some(why) =
            why_not.filter(|_| self.settings.earlier == Earlier::Resume && chosen.is_none())
        {
            self.note(&format!("{name}: starting afresh, since {why}"));
        }
        Ok(chosen)
    }

    /// None if it is in use, or if it is not wanted and only a copy could be had.
    fn take(
        &self,
        area: &Path,
        job: &Job<'_>,
        found: &Found,
        is_wanted: bool,
    ) -> Result<Option<WorkDir>> {
        let name = &job.derivation.name;
        let waiting = || {
            self.note(&format!(
                "{name}: seeing whether another host is still building it"
            ))
        };
        let life = match &found.owner {
            Some(owner) => owner.life(&found.path, waiting, || self.is_stopping()),
            None => Life::Dead,
        };
        if life == Life::Alive {
            return Ok(None);
        }
        if !is_wanted {
            let aside = self.store.roots().temporary_in(area)?;
            disk::if_present(fs::rename(&found.path, &aside)).doing("rename", &found.path)?;
            // What a colleague's killed build left is for that colleague's next collection.
            let _ = disk::remove_tree(&aside);
            return Ok(None);
        }
        Ok(WorkDir::named(area, name, job.key).take(found, life == Life::Silent, self.store)?)
    }

    /// Takes the log of the build whose work `job` now has, and ends that build's root.
    fn inherit(&self, job: &Job<'_>, earlier: BuildKey) -> Result<()> {
        let [old, new] =
            [earlier, job.key].map(|key| self.store.layout().build_log(&job.derivation.name, key));
        disk::if_present(fs::rename(&old, new)).doing("rename", old)?;
        Ok(self.store.roots().end_build(earlier)?)
    }
}
