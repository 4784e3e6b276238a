//! Changing a profile, with its modules following.

use super::{Changed, follow};
use crate::{Generation, GivenOptions, Member, Result, Store, StoreName};

pub enum ProfileChange {
    Install {
        members: Vec<Member>,
        options: GivenOptions,
        command: String,
    },
    Remove {
        names: Vec<StoreName>,
        command: String,
    },
    Rollback,
    Switch(u32),
}

/// `switched` is told first, since the switch stands even if a module cannot be written.
pub fn change_profile(
    store: &Store,
    name: StoreName,
    change: ProfileChange,
    switched: impl FnOnce(&Generation),
) -> Result<(Generation, Changed)> {
    let profile = store.lock_profile(name)?;
    let generation = match change {
        ProfileChange::Install {
            members,
            options,
            command,
        } => profile.install(members, &options, &command),
        ProfileChange::Remove { names, command } => profile.remove(&names, &command),
        ProfileChange::Rollback => profile.rollback(),
        ProfileChange::Switch(number) => profile.switch(number),
    }?;
    switched(&generation);
    Ok((generation, follow(store, &profile)?))
}
