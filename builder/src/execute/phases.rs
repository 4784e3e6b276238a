//! Running a derivation's phases, and building twice.

use std::collections::BTreeSet;

use rstore_core::{Manifest, Mark, ObjectId, Provenance};
use rstore_derivations::Build;

use crate::Activity;
use crate::error::Result;
use crate::event::Task;
use crate::execute::log::Log;
use crate::execute::runner::Runner;
use crate::execute::script::{Script, Scripts};
use crate::execute::work::{State, WorkDir, chain};
use crate::job::Job;
use crate::sandbox::Request;

impl Runner<'_> {
    pub(crate) fn build(&self, job: &Job<'_>, build: &Build, idle: &dyn Fn()) -> Result<ObjectId> {
        let name = &job.derivation.name;
        Task::run(self.listener, Activity::Build, name.as_str(), |task| {
            let (work, earlier) = self.work_for(job, build)?;
            let resumed = earlier.is_some();
            let mut state = earlier.unwrap_or_else(|| State::first(job, build));
            state.compiler_cache |= self.settings.compiler_cache;
            state.socket_filter |= self.settings.socket_filter;

            let log = Log::open(
                self.store,
                self.store.layout().build_log(name, job.key),
                name,
                resumed,
            )?;
            let manifest = self.run_phases(job, build, &work, &mut state, log, task);
            let is_resumable = build
                .phases
                .get(state.finished)
                .is_some_and(|it| it.resumable);
            let manifest = manifest.inspect_err(|_| work.put_by(self.store, is_resumable))?;
            idle();
            // So that a failed check loses nothing.
            self.store
                .roots()
                .keep_for_build(job.key, &[manifest.id()].into())?;
            if state.is_worth_a_flush() {
                self.store.roots().flush_build_root(job.key)?;
            }

            let mut edited_input = false;
            for input in job.objects(&job.derivation.build_inputs()) {
                let mut marks = self.store.records().marks(&input)?.into_iter();
                edited_input |= marks.any(|it| matches!(it, Mark::Edited | Mark::EditedInput));
            }
            let provenance = Provenance {
                usage: state.usage,
                resumed,
                edited: state.edited,
                edited_input,
                mended: state.mended,
                compiler_cache: state.compiler_cache,
                socket_filter: state.socket_filter,
                ..Provenance::default()
            };
            let output = self.publish(job, &manifest, &work.out(), provenance)?;
            work.remove()?;
            Ok(output)
        })
    }

    /// The phases' sandbox, and the objects in it.
    pub(crate) fn build_request(
        &self,
        job: &Job<'_>,
        build: &Build,
        work: &WorkDir,
        compiler_cache: bool,
    ) -> Result<(Request, BTreeSet<ObjectId>)> {
        let name = &job.derivation.name;
        let visible = self
            .store
            .closure(&job.objects(&job.derivation.build_inputs()))?;
        let mut request = self.sandbox_request(job, build, &visible, work)?;
        request.set("out", name.placeholder_path());
        request.share(work.out(), &name.placeholder_path());
        if compiler_cache {
            let cache = self.store.open_compiler_cache(name)?;
            request.env.remove("CCACHE_DISABLE");
            request.set("CCACHE_DIR", "/ccache");
            // For colleagues, in a store that a group shares.
            request.set("CCACHE_UMASK", "002");
            // The sandbox fixes `__TIME__`. Without this, ccache keeps nothing that includes a
            // header which names it, even in a comment, and much of clang does.
            let sloppiness = request.env.entry("CCACHE_SLOPPINESS".into()).or_default();
            sloppiness.push_str(",time_macros");
            // Nor, in depend mode, anything that names `#embed`, as most of clang does. Outside
            // that mode it goes by the preprocessed text.
            request.env.remove("CCACHE_DEPEND");
            request.share(cache, "/ccache");
        }
        Ok((request, visible))
    }

    pub(super) fn run_phases(
        &self,
        job: &Job<'_>,
        build: &Build,
        work: &WorkDir,
        state: &mut State,
        log: Log,
        task: &Task<'_>,
    ) -> Result<Manifest> {
        let cached = state.compiler_cache && self.settings.compiler_cache;
        let (request, visible) = self.build_request(job, build, work, cached)?;
        self.require_whole_inputs(&visible)?;
        let share = self.capacity.join(build.resources.memory).timed();
        let mut scripts = Scripts {
            runner: self,
            job,
            task,
            work,
            request,
            share,
            log,
            usage: state.usage,
        };
        state.begun = Some(chain(job, build, state.finished + 1));
        work.save(state)?;
        let phases = build.render_phases(&job.path_of());
        for (number, phase) in phases.iter().enumerate().skip(state.finished) {
            let result = scripts.run(&Script {
                name: &phase.name,
                text: &phase.script,
                conventions: phase.conventions,
                is_check: false,
            });
            let took = scripts.usage.wall_ms - state.usage.wall_ms;
            state.usage = scripts.usage;
            let inputs = self.require_inputs_still_whole(&visible);
            if inputs.is_err() {
                // Its leftovers may have been made without the lost files.
                state.begun = None;
            }
            if let Err(error) = inputs.and(result) {
                work.save(state)?;
                return Err(error);
            }
            // The last phase counts as unfinished until its output is sealed, so that an
            // output which cannot be stored is mended there, with `--resume`.
            if number + 1 < phases.len() {
                state.finished = number + 1;
                state.chain = chain(job, build, number + 1);
                state.begun = Some(chain(job, build, number + 2));
                work.checkpoint(state, took)?;
            }
        }
        drop(scripts);
        task.step("sealing");
        Ok(Manifest::of_output(
            &work.out(),
            job.derivation.name.clone(),
            &visible,
        )?)
    }
}
