//! What a work directory remembers of a phase's start, so that the phase can run again.

use std::fs;
use std::path::{Path, PathBuf};

use rstore_core::{BuildKey, IoContext, Result, Store, TreePath, Usage, disk};
use serde::{Deserialize, Serialize};

use super::listing::Listing;
use super::{WorkDir, create_folder};

/// A phase that took this long is worth a flush, so that a power cut does not undo it.
const WORTH_A_FLUSH_MS: u64 = 1000;

/// What phases write beside `$out`. Its copy is listed with them, so a loss there shows too.
const LISTED: [&str; 2] = ["build", "tmp"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub finished: usize,
    /// The hash of the shell and the finished phases.
    pub chain: BuildKey,
    /// The same up to the unfinished phase, whose leftovers lie in `/build`.
    #[serde(default)]
    pub begun: Option<BuildKey>,
    pub usage: Usage,
    pub compiler_cache: bool,
    pub socket_filter: bool,
    /// Someone has changed its files in a shell.
    #[serde(default)]
    pub edited: bool,
    /// It was begun for another recipe.
    #[serde(default)]
    pub mended: bool,
}

impl State {
    pub(super) fn file(folder: &Path) -> PathBuf {
        folder.join("state.json")
    }

    pub(super) fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::file(folder)).ok()?).ok()
    }

    pub fn is_worth_a_flush(&self) -> bool {
        self.usage.wall_ms >= WORTH_A_FLUSH_MS
    }
}

/// Why a phase cannot be given what it began with.
#[derive(Debug, thiserror::Error)]
pub(super) enum Spoiled {
    #[error("there is no list of what its finished phases made")]
    Unlisted,
    #[error("/{0} has changed or gone since then")]
    Changed(TreePath),
}

/// The files that belong to the start of one phase.
struct Start {
    folder: PathBuf,
    listing: PathBuf,
    copies: PathBuf,
    /// Within the work directory.
    out: String,
}

impl WorkDir {
    fn start(&self, finished: usize) -> Start {
        let folder = self.path.join(format!("after-{finished}"));
        Start {
            listing: folder.join("listing"),
            copies: folder.join("copies"),
            out: format!("after-{finished}/out"),
            folder,
        }
    }

    /// What there was when the unfinished phase stopped, unless rstore was killed.
    fn listing_at_stop(&self) -> PathBuf {
        self.path.join("stopped")
    }

    pub(super) fn list(&self) -> Result<Listing> {
        let out = self
            .start(State::read(&self.path).map_or(0, |it| it.finished))
            .out;
        Listing::of(&self.path, &[LISTED[0], LISTED[1], &out])
    }

    /// The first phase needs no file for it, since it begins with nothing.
    fn listing_at_start(&self, state: &State) -> Option<Listing> {
        let listing = Listing::read(&self.start(state.finished).listing);
        listing.or((state.finished == 0).then(Listing::default))
    }

    pub fn save(&self, state: &State) -> Result<()> {
        let (path, fresh) = (State::file(&self.path), self.path.join("state.new"));
        let text = serde_json::to_vec(state).doing("write", &path)?;
        fs::write(&fresh, text)
            .and_then(|()| fs::rename(&fresh, &path))
            .doing("write", &path)
    }

    /// Records that one more phase has finished, in `took_ms`, and what it has left.
    pub fn checkpoint(&self, state: &State, took_ms: u64) -> Result<()> {
        let start = self.start(state.finished);
        disk::remove_tree(&start.folder)?;
        create_folder(&start.folder)?;
        disk::copy_tree(&self.out(), &self.path.join(&start.out), |mode| mode)?;
        // A folder that cannot be listed only means that the build cannot go on from here.
        if let Ok(mut listing) = Listing::of(&self.path, &LISTED) {
            // The longer it took, the more copying it is worth to keep it.
            listing.copy_newest(64 + took_ms as usize / 50, &self.path, &start.copies)?;
            listing.extend(Listing::of(&self.path, &[&start.out])?);
            listing.write(&start.listing)?;
        }
        if took_ms >= WORTH_A_FLUSH_MS {
            // A file that a phase closed to its owner cannot be flushed. The listing shows its loss.
            let _ = disk::flush_tree(&self.path);
        }
        self.save(state)?;
        disk::remove_tree(&self.start(state.finished - 1).folder)
    }

    /// Leaves it for a later run, perhaps a colleague's. All of it is best effort.
    pub fn put_by(&self, store: &Store, is_resumable: bool) {
        if is_resumable && let Ok(listing) = self.list() {
            let _ = listing.write(&self.listing_at_stop());
        }
        if store.is_shared() {
            let _ = self.restamping(|| {
                store.open_to_team(&self.path);
                Ok(())
            });
            // For the listings that were just written.
            let start = self.start(State::read(&self.path).map_or(0, |it| it.finished));
            store.open_to_team(&start.listing);
            store.open_to_team(&self.listing_at_stop());
        }
    }

    /// Makes it ready for the unfinished phase. Its leftovers stay only if it `may_go_on`
    /// among them, and none is lost.
    pub(super) fn rewind(&self, state: &State, may_go_on: bool) -> Result<Option<Spoiled>> {
        let Some(listing) = self.listing_at_start(state) else {
            return Ok(Some(Spoiled::Unlisted));
        };
        let start = self.start(state.finished);
        let at_stop = Listing::read(&self.listing_at_stop()).unwrap_or_default();
        // `$out` is put back, so stamps in `/build` must not speak of what was installed there.
        let out_is_untouched = || match (Listing::of(&self.out(), &[""]), state.finished) {
            (Ok(_), 0) => disk::names_in(&self.out()).is_ok_and(|names| names.is_empty()),
            (Ok(now), _) => Listing::of(&self.path.join(&start.out), &[""])
                .is_ok_and(|then| now.is_copy_of(&then)),
            (Err(_), _) => false,
        };
        let goes_on = may_go_on
            && out_is_untouched()
            && listing.first_lost(&self.path, false).is_none()
            && at_stop.first_lost(&self.path, true).is_none();
        if !goes_on {
            // First, so that nobody goes on among half of them.
            self.save(&State {
                begun: None,
                ..state.clone()
            })?;
            for folder in LISTED.into_iter().filter(|folder| !listing.has(folder)) {
                disk::remove_tree(&self.path.join(folder))?;
            }
            if let Some(path) = listing.restore(&self.path, &start.copies)? {
                return Ok(Some(Spoiled::Changed(path.clone())));
            }
        }
        disk::remove_tree(&self.listing_at_stop())?;
        disk::remove_tree(&self.out())?;
        if state.finished > 0 {
            disk::copy_tree(&self.path.join(&start.out), &self.out(), |mode| mode)?;
        }
        self.create_folders().map(|()| None)
    }

    /// Runs a user's shell. What it changes counts as there from the start of the phase.
    pub fn editing<T>(&self, mut state: State, shell: impl FnOnce() -> T) -> Result<T> {
        let (before, was_edited) = (self.list()?, state.edited);
        // Until it is known not to be so, since rstore may be killed meanwhile.
        state.edited = true;
        self.save(&state)?;
        let result = shell();
        let after = self.list()?;
        let edited = before.differences(&after);
        state.edited = was_edited || !edited.is_empty();
        let start = self.start(state.finished);
        if let Some(mut listing) = self.listing_at_start(&state) {
            listing.take_edits(&edited, &after);
            listing.copy_edits(&edited, &self.path, &start.copies)?;
            listing.write(&start.listing)?;
        }
        if let Some(mut listing) = Listing::read(&self.listing_at_stop()) {
            listing.take_edits(&edited, &after);
            listing.write(&self.listing_at_stop())?;
        }
        self.save(&state).map(|()| result)
    }

    /// Runs a `change` of files' owners, modes or places, which the listings then follow.
    pub(super) fn restamping<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = self.list();
        let result = change()?;
        if let (Ok(before), Ok(after), Some(state)) = (before, self.list(), State::read(&self.path))
        {
            for file in [self.start(state.finished).listing, self.listing_at_stop()] {
                if let Some(mut listing) = Listing::read(&file) {
                    listing.restamp(&before, &after);
                    listing.write(&file)?;
                }
            }
        }
        Ok(result)
    }
}
