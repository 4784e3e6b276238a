//! Making a site what its file declares: build, test, and only then publish.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rstore_core::cache::{Cache, Prefix, SecretKey, Top};
use rstore_core::modules::{self, Changed, spack_packages};
use rstore_core::{
    Address, Collection, GivenOptions, IoContext, ObjectId, Policy, Store, StoreName, disk,
};

use super::change::Change;
use super::file::{ReleaseTable, SiteFile, mistake};
use super::orders::{Order, Orders};
use super::plan::{Plan, plan};
use super::state::{Content, Held, Part, State};
use crate::error::{Error, Result};
use crate::fleet::Publication;
use crate::trial::Tests;
use crate::{CachePlace, Settings, open_cache, slurm};

const SPACK_NOTICE: &str = "# Written by `rstore apply`, which overwrites any change.\n";
const TIME_LIMIT: Duration = Duration::from_secs(300);

pub struct Apply<'a> {
    pub site: &'a SiteFile,
    pub store: &'a Store,
    pub dry_run: bool,
    /// Those with which `run`'s caller builds.
    pub settings: &'a Settings,
    /// The store's own scripts, which every profile must pass.
    pub tests: Vec<std::path::PathBuf>,
    /// As `Tests::stopper`.
    pub stopper: fn() -> Arc<AtomicBool>,
    /// How to submit the tests of a profile that has a `test_job`, whose options replace these.
    pub slurm: slurm::Site,
    /// Test the other profiles in jobs too.
    pub tests_in_jobs: bool,
    /// What the store's settings and Slurm say of collecting.
    pub policy: &'a dyn Fn() -> Policy<'a>,
    /// For the generations' records.
    pub command: String,
    pub notes: fn(String),
    /// Told of each change to module files.
    pub announce: fn(&Changed),
}

/// A declared profile, built and merged.
struct Ready {
    prefix: Prefix,
    options: GivenOptions,
}

impl Apply<'_> {
    /// `build` realises an order, and returns the objects in the order of its packages.
    ///
    /// A dry run's changes are an upper bound, since a build may give the bytes of an earlier one.
    pub fn run<E: From<Error>>(
        &self,
        mut build: impl FnMut(Order) -> Result<Vec<ObjectId>, E>,
    ) -> Result<Vec<Change>, E> {
        let orders = self.orders()?;
        let (mut changes, wanted) = self.forecast(&orders)?;
        let expected = self.plan(&wanted)?;
        for change in &expected.changes {
            tracing::debug!("the site is to change: {change}");
        }
        expected.notes.iter().cloned().for_each(self.notes);
        let is_settled = changes.is_empty() && expected.changes.is_empty();
        if self.dry_run || is_settled {
            changes.extend(expected.changes);
        } else {
            self.admit(&expected)?;
            // All first, so that an edit during a long build reaches none of them.
            let mut frozen = Vec::new();
            for (name, orders) in orders {
                frozen.push((name, orders.options.clone(), orders.freeze(self.store)?));
            }
            let mut ready = BTreeMap::new();
            for (name, options, (mut members, orders)) in frozen {
                for order in orders {
                    members.extend(order.members(self.store, &mut build)?);
                }
                let prefix = self.merge(&name, members)?;
                ready.insert(name, Ready { prefix, options });
            }
            changes.extend(self.test_and_publish(&ready)?);
        }
        changes.extend(self.collect(is_settled)?);
        Ok(changes)
    }

    fn orders(&self) -> Result<BTreeMap<StoreName, Orders>> {
        let (mut all, mut notes) = (BTreeMap::new(), BTreeSet::new());
        // Not on rayon's threads, for which an evaluation waits when it hashes a source.
        for (name, table) in self.site.kept_profiles() {
            let orders = Orders::of(table, &self.site.folder)?;
            let recipes = orders.orders.iter().map(|it| &it.recipes);
            notes.extend(recipes.filter(|it| it.follows_rstore()).map(|it| {
                format!("{} may give another site once rstore is upgraded, unless `rstore lock` pins its recipes", it.file)
            }));
            all.insert(name.clone(), orders);
        }
        notes.into_iter().for_each(self.notes);
        Ok(all)
    }

    fn forecast(
        &self,
        orders: &BTreeMap<StoreName, Orders>,
    ) -> Result<(Vec<Change>, BTreeMap<StoreName, Content>)> {
        let (mut work, mut wanted, mut seen) = (Vec::new(), BTreeMap::new(), HashSet::new());
        for (profile, orders) in orders {
            let (parts, tasks) = orders.forecast(self.store, self.settings)?;
            let tasks = Vec::from_iter(tasks.into_iter().filter(|(_, task)| seen.insert(task.drv)));
            // A real run gives this advice as it starts to build.
            let advised = orders.orders.iter().filter(|_| self.dry_run);
            for graph in advised.map(|it| &it.recipes.graph) {
                let own = tasks
                    .iter()
                    .map(|(_, task)| task)
                    .filter(|it| graph.contains(it.drv));
                crate::advice(graph, own).for_each(|it| (self.notes)(it.to_owned()));
            }
            work.extend(tasks.into_iter().map(|(name, task)| Change::Work {
                action: task.action.to_string(),
                name,
                estimated_seconds: task.estimate.map(|it| it.as_secs()),
                task,
            }));
            wanted.insert(
                profile.clone(),
                Content {
                    parts,
                    prefix: None,
                },
            );
        }
        Ok((work, wanted))
    }

    /// Reads the state afresh, and writes nothing.
    fn plan(&self, wanted: &BTreeMap<StoreName, Content>) -> Result<Plan> {
        let plan = plan(self.site, wanted, &self.state()?)?;
        for (profile, declared) in &plan.declared {
            declared.admit(self.store, plan.targets[profile].prefix.as_ref())?;
        }
        Ok(plan)
    }

    fn state(&self) -> Result<State> {
        let mut state = State::default();
        for profile in self.store.profiles()? {
            (state.profiles).insert(profile.name().clone(), Held::of(self.store, &profile)?);
        }
        let is_filled = |name: &StoreName| {
            let held = state.profiles.get(name);
            let current = held.and_then(|it| it.generations.get(&it.current?));
            current.is_some_and(|it| !it.parts.is_empty())
        };
        for (name, table) in self.site.kept_profiles() {
            if let Some(file) = &table.spack {
                let written = written_for_spack(&self.site.folder.join(file))?;
                if !is_filled(name) || written != Some(self.for_spack(name)?) {
                    state.stale_spack.insert(name.clone());
                }
            }
        }
        for (name, table) in &self.site.releases {
            let is_stale = match table.delete {
                true => self.cache(name, table)?.has_release(name)?,
                false => {
                    let publication = self.publication(name, table)?;
                    !table.profiles().all(is_filled)
                        || publication.would_change(self.store, self.notes)?
                }
            };
            state.stale_releases.extend(is_stale.then(|| name.clone()));
        }
        Ok(state)
    }

    /// Finds before hours of building what would stop the end.
    fn admit(&self, plan: &Plan) -> Result<()> {
        for profile in plan.to_test(self.site) {
            for script in self.tests_of(profile).scripts {
                script.metadata().doing("read", &script)?;
            }
        }
        for (_, declared) in &plan.declared {
            declared.require_writable()?;
        }
        for change in &plan.changes {
            if let Change::Spack { file, .. } = change {
                let folder = file.parent().unwrap_or(file);
                self.store.create_folder(folder)?;
                tempfile::tempfile_in(folder).doing("write", file)?;
            }
        }
        Ok(())
    }

    fn merge(&self, name: &StoreName, mut members: Vec<rstore_core::Member>) -> Result<Prefix> {
        members.sort_by_key(Part::of);
        members.dedup_by(|a, b| a.object == b.object);
        let profile = self.store.profile(name.clone());
        let parts = members.iter().map(Part::of).collect();
        if let Some(number) = Held::of(self.store, &profile)?.holding(&parts) {
            let generation = profile.generation(number)?;
            self.store.roots().hold_usable(&generation.object)?;
            return Ok(generation.into());
        }
        let like = profile.current_if_any()?.map(|it| it.object);
        Ok(self.store.publisher().add_prefix(members, like)?)
    }

    fn test_and_publish(&self, ready: &BTreeMap<StoreName, Ready>) -> Result<Vec<Change>> {
        let holder = || self.store.locks().holder("apply");
        let waiting = || (self.notes)(format!("waiting for another `rstore apply` ({})", holder()));
        let _alone = self.store.locks().lock("apply", waiting)?;
        let content = |it: &Ready| Content::of(&it.prefix.members, &it.prefix.object);
        let wanted = ready.iter().map(|(name, it)| (name.clone(), content(it)));
        let plan = self.plan(&wanted.collect())?;
        self.admit(&plan)?;
        for profile in plan.to_test(self.site) {
            self.test(profile, &ready[profile].prefix.object)?;
        }
        for change in &plan.changes {
            if let Change::Release { name } = change {
                self.upload(name, ready)?;
            }
        }
        self.publish(&plan, ready)?;
        Ok(plan.changes)
    }

    fn tests_of(&self, profile: &StoreName) -> Tests {
        let table = &self.site.profiles[profile];
        Tests {
            of_site: self.tests.clone(),
            scripts: table
                .tests
                .iter()
                .map(|it| self.site.folder.join(it))
                .collect(),
            time_limit: table.time_limit.unwrap_or(TIME_LIMIT),
            require_gpu: table.require_gpu,
            spare_gpus: false,
            stopper: self.stopper,
        }
    }

    fn test(&self, profile: &StoreName, prefix: &ObjectId) -> Result<()> {
        let tests = self.tests_of(profile);
        // No job waits in the queue to run nothing.
        if tests.all(&self.store.path(prefix))?.is_empty() && !tests.require_gpu {
            return Ok(());
        }
        let own = self.site.profiles[profile].test_job.clone();
        let job = (own.is_some() || self.tests_in_jobs).then(|| slurm::Site {
            arguments: own.unwrap_or(self.slurm.arguments.clone()),
            ..self.slurm.clone()
        });
        let tested = tests.try_on(self.store, prefix, job.as_ref())?;
        for test in &tested.tests {
            (self.notes)(format!(
                "{profile}: the test {}: {}",
                test.name,
                test.result.words()
            ));
        }
        tested.verdict().map_err(|error| {
            let hint = "nothing was published; mend it, and apply again";
            Error::failed(format!("{profile}: {error}"), hint)
        })
    }

    /// Sends a release's objects, which no node takes until its record is written.
    fn upload(&self, name: &StoreName, ready: &BTreeMap<StoreName, Ready>) -> Result<()> {
        let table = &self.site.releases[name];
        let mut tops: Vec<Top> = Vec::new();
        for prefix in table.profiles().map(|it| &ready[it].prefix) {
            tops.extend(prefix.members.iter().map(|it| (it.object.clone(), it.drv)));
            tops.extend(prefix.objects().into_iter().map(|id| (id, None)));
        }
        let key = self.publication(name, table)?.key;
        Ok(self.cache(name, table)?.push(self.store, &tops, &key)?)
    }

    /// Each step leaves a site that works, and the next `apply` goes on from it.
    fn publish(&self, plan: &Plan, ready: &BTreeMap<StoreName, Ready>) -> Result<()> {
        let store = self.store;
        let with_modules = plan.declared.iter().map(|(name, it)| (name, Some(it)));
        let is_plain = |name: &&StoreName| plan.declared.iter().all(|it| it.0 != **name);
        let plain = plan
            .targets
            .keys()
            .filter(is_plain)
            .map(|name| (name, None));
        for (name, declared) in with_modules.chain(plain) {
            let (profile, target) = (store.lock_profile(name.clone())?, &plan.targets[name]);
            match target.is_new {
                true => {
                    profile.replace(&ready[name].prefix, &ready[name].options, &self.command)?
                }
                false => profile.switch(target.generation)?,
            };
            if let Some(declared) = declared {
                (self.announce)(&modules::declare(store, &profile, declared)?);
            }
        }
        for it in &plan.withdrawals {
            let (profile, version) = (Some(it.profile.clone()), it.version.as_str());
            (self.announce)(&modules::retire(store, profile, version, it.remove)?.1);
        }
        for change in &plan.changes {
            match change {
                Change::Spack { profile, file } => {
                    disk::write_atomically(file, self.for_spack(profile)?.as_bytes())?;
                }
                Change::Release { name } => {
                    let publication = self.publication(name, &self.site.releases[name])?;
                    publication.publish(store, self.notes)?;
                }
                Change::DeleteRelease { name } => {
                    self.cache(name, &self.site.releases[name])?
                        .remove_release(name)?;
                }
                Change::DeleteProfile { profile } => {
                    modules::delete_profile(store, store.lock_profile(profile.clone())?)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Leftovers alone, such as old logs, are no reason to write.
    fn collect(&self, is_settled: bool) -> Result<Option<Change>> {
        let Some(table) = &self.site.gc else {
            return Ok(None);
        };
        let policy = Policy {
            keep: table.keep,
            older_than: table.older_than,
            max_size: table.max_size.map(|size| size.as_u64()),
            build_inputs: table.build_inputs,
            ..(self.policy)()
        };
        // What is still wanted has a generation by now.
        self.store.roots().release_holds();
        let found = collected(&self.store.collector().plan_collection(&policy)?);
        if self.dry_run && !is_settled {
            (self.notes)("a collection follows, and may find more than is listed".to_owned());
        }
        match found {
            Some(_) if !self.dry_run => Ok(collected(
                &self.store.collector().collect(&policy, |_| ())?.0,
            )),
            found => Ok(found),
        }
    }

    fn for_spack(&self, profile: &StoreName) -> Result<String> {
        let generation = self.store.profile(profile.clone()).current()?;
        let text = spack_packages(self.store, &generation)?;
        Ok(format!("{SPACK_NOTICE}{}\n", text.trim_end()))
    }

    fn address(&self, name: &StoreName, table: &ReleaseTable) -> Result<Address> {
        let address = table.cache.as_ref().ok_or_else(|| lacks(name, "cache"))?;
        Ok(match CachePlace::of(address)? {
            CachePlace::Folder(path) => {
                Address::from(&*self.site.folder.join(path).to_string_lossy())
            }
            _ => address.clone(),
        })
    }

    fn cache(&self, name: &StoreName, table: &ReleaseTable) -> Result<Cache> {
        open_cache(&self.address(name, table)?, Vec::new(), self.notes)
    }

    fn publication(&self, name: &StoreName, table: &ReleaseTable) -> Result<Publication> {
        let key = table.key.as_ref().ok_or_else(|| lacks(name, "key"))?;
        Ok(Publication {
            name: name.clone(),
            profile: table
                .profile
                .clone()
                .ok_or_else(|| lacks(name, "profile"))?,
            partitions: table.partitions.clone(),
            cache: self.address(name, table)?,
            key: SecretKey::read(&self.site.folder.join(key))?,
        })
    }
}

fn lacks(release: &StoreName, key: &str) -> Error {
    let hint = "a release needs a `profile`, a `cache` and the `key` that signs it";
    mistake(format!("the release {release} has no `{key}`"), hint)
}

/// A file of the site's own at that path is an error.
fn written_for_spack(file: &Path) -> Result<Option<String>> {
    match disk::if_present(std::fs::read_to_string(file)).doing("read", file)? {
        Some(text) if !text.starts_with(SPACK_NOTICE) => Err(Error::failed(
            format!(
                "{} is in the way, and rstore did not write it",
                file.display()
            ),
            "name another file as `spack`, and include it in Spack's settings",
        )),
        text => Ok(text),
    }
}

fn collected(collection: &Collection<'_>) -> Option<Change> {
    let retired = collection.retired.iter();
    let generations = Vec::from_iter(retired.map(|(name, number)| format!("{name}/{number}")));
    let objects = collection.objects.len();
    (objects > 0 || !generations.is_empty()).then_some(Change::Collect {
        generations,
        objects,
        bytes: collection.freed.bytes,
    })
}
