//! Keeping collections and each key's pushes apart, on storage that has no locks.
//!
//! Each writes a file that says it is at work, and then looks for others', so of two that
//! start together at least one sees the other. The file is written again every few seconds. One
//! that a watcher sees stand still is a dead process's, which takes no two clocks to agree.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant, SystemTime};

use super::{Cache, SecretKey};
use crate::{ContentHash, Error, Result, disk};

const FOLDER: &str = "busy";
const RENEWAL: Duration = Duration::from_secs(10);
/// Without a renewal for this long, a process no longer counts on being waited for.
const LAPSE: Duration = Duration::from_secs(60);
const EXPIRY: Duration = Duration::from_secs(90);
/// A file this old is not worth watching, however wrong a clock is.
const LONG_DEAD: Duration = Duration::from_secs(2 * 86_400);
const TRIES: usize = 3;

/// Those in one role may work at once. Two keys may not, since they share record files.
pub(super) struct Role(String);

impl Role {
    pub fn collection() -> Self {
        Self("collection".to_owned())
    }

    pub fn push(key: &SecretKey) -> Self {
        Self(format!(
            "push.{}",
            ContentHash::of(&key.public().to_string())
        ))
    }
}

pub(super) struct Presence<'a> {
    cache: &'a Cache,
    name: String,
    /// By the wall clock, which unlike `Instant` goes on while a machine sleeps.
    renewed: Mutex<SystemTime>,
    /// By the clock that dates the cache's files.
    pub began: SystemTime,
}

impl Cache {
    /// Runs `work` while nothing in another role does, and again if that has become unsure.
    pub(super) fn in_role<T>(
        &self,
        role: &Role,
        work: impl Fn(&Presence<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut tries = 1;
        loop {
            let presence = &Presence::announce(self, role, EXPIRY)?;
            let result = std::thread::scope(|scope| {
                let (_working, ended) = channel::<()>();
                scope.spawn(move || {
                    while ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                        // A failure shows as a lapse.
                        let _ = presence.renew();
                    }
                });
                work(presence)
            });
            match presence.confirm() {
                Err(_) if tries < TRIES => tries += 1,
                confirmed => return confirmed.and(result),
            }
        }
    }
}

impl<'a> Presence<'a> {
    fn announce(cache: &'a Cache, role: &Role, expiry: Duration) -> Result<Self> {
        let mut presence = Self {
            cache,
            name: format!("{}-{}", role.0, disk::random_name()),
            renewed: Mutex::new(SystemTime::now()),
            began: SystemTime::now(),
        };
        let mut first_seen: HashMap<(String, SystemTime), Instant> = HashMap::new();
        loop {
            presence.renewed = Mutex::new(SystemTime::now());
            cache.put(&presence.file(), Vec::new())?;
            let files = cache.list(FOLDER)?;
            let own = files.iter().find(|file| file.name == presence.name);
            presence.began = own.map_or_else(SystemTime::now, |own| own.written);
            let (is_first_look, mut last_role) = (first_seen.is_empty(), None);
            for file in &files {
                // A name that starts with a dot is a file's on its way in.
                let other = file.name.split('-').next().unwrap_or_default();
                if other == role.0 || other.starts_with('.') {
                    continue;
                }
                let seen = first_seen.entry((file.name.clone(), file.written));
                let is_still = seen.or_insert_with(Instant::now).elapsed() >= expiry;
                if is_still || file.written + LONG_DEAD < presence.began {
                    // It would only make the next one wait.
                    let _ = cache.remove(&format!("{FOLDER}/{}", file.name));
                } else {
                    last_role = last_role.max(Some(other));
                }
            }
            let Some(other) = last_role else {
                return Ok(presence);
            };
            // All but one must give way, or each would wait for another.
            if *role.0 < *other {
                cache.remove(&presence.file())?;
            }
            if is_first_look {
                cache.tell(format!(
                    "waiting for a {} in {}; one that was killed counts for {} seconds",
                    other.split('.').next().unwrap_or_default(),
                    cache.name,
                    expiry.as_secs()
                ));
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(200..1000)));
        }
    }

    fn file(&self) -> String {
        format!("{FOLDER}/{}", self.name)
    }

    fn renew(&self) -> Result<()> {
        let now = SystemTime::now();
        self.cache.put(&self.file(), Vec::new())?;
        self.confirm()?;
        *self.renewed.lock().expect("no holder panics") = now;
        Ok(())
    }

    /// Fails if another process may have taken this one for dead, as after Ctrl-Z.
    pub fn confirm(&self) -> Result<()> {
        let since = self.renewed.lock().expect("no holder panics").elapsed();
        if since.unwrap_or_default() < LAPSE {
            return Ok(());
        }
        Err(Error::Io {
            action: "stay at work in",
            path: self.cache.name.clone().into(),
            source: std::io::Error::other(format!(
                "it took no write for over {} seconds; run this again",
                LAPSE.as_secs()
            )),
        })
    }
}

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        // Otherwise it expires.
        let _ = self.cache.remove(&self.file());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::cache::Folder;

    fn cache_in(folder: &tempfile::TempDir) -> Cache {
        let transport = Box::new(Folder::new(folder.path()));
        Cache::open("cache".into(), transport, Vec::new())
    }

    #[test]
    fn each_role_waits_for_any_other_and_not_for_its_own() {
        let [a, b, c] = &["collection", "push.1", "push.2"].map(|it| Role(it.into()));
        for (first, second) in [(a, b), (b, a), (b, c), (c, b)] {
            let folder = tempfile::tempdir().unwrap();
            let (say, said) = channel();
            let waiting = say.clone();
            let cache = cache_in(&folder).telling(move |_| waiting.send("waiting").unwrap());
            let present = Presence::announce(&cache, first, EXPIRY).unwrap();
            cache.in_role(first, |_| Ok(())).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| cache.in_role(second, |_| Ok(say.send("working"))));
                assert_eq!(said.recv(), Ok("waiting"));
                drop(present);
                assert_eq!(said.recv(), Ok("working"));
            });
            assert!(cache.list(FOLDER).unwrap().is_empty());
        }
    }

    #[test]
    fn a_file_that_stands_still_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        cache.put("busy/push.1-killed", Vec::new()).unwrap();
        drop(Presence::announce(&cache, &Role::collection(), Duration::from_millis(1)).unwrap());
        assert!(cache.list(FOLDER).unwrap().is_empty());
    }

    #[test]
    fn work_that_was_suspended_is_done_again() {
        let (folder, runs) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let last = cache_in(&folder).in_role(&Role::collection(), |presence| {
            let run = runs.fetch_add(1, Ordering::Relaxed);
            if run == 0 {
                *presence.renewed.lock().unwrap() -= LAPSE;
                assert!(presence.renew().is_err());
            }
            Ok(run)
        });
        assert_eq!(last.unwrap(), 1);
    }
}
