//! Targets as members of a profile, and the options that it keeps until it is told otherwise.

use rstore_core::modules::ProfileChange;
use rstore_core::{Generation, GivenOptions, Profile, holds_credentials};
use rstore_derivations::Options;

use super::Request;
use crate::error::{Error, Result};

impl Request<'_> {
    /// Realises the targets, each with a copy of its recipes. Blanks those of the options that
    /// the recipes use as passwords.
    pub fn installation(
        &mut self,
        mut options: GivenOptions,
        command: String,
    ) -> Result<ProfileChange> {
        let (store, targets) = (self.store, self.targets);
        for value in options.values_mut() {
            value.take_if(|value| targets.without_secrets(value.clone()) != *value);
        }
        targets.freeze_all(store, self.listener)?;
        let built = targets.list.iter().zip(self.realise(None)?.objects);
        let members = built.map(|(target, output)| targets.member(store, target, output));
        Ok(ProfileChange::Install {
            members: members.collect::<Result<_>>()?,
            options,
            command: targets.without_secrets(command),
        })
    }
}

/// Adds to this command's `options` those that the profile keeps. Returns all, for the next time.
pub fn keep_options(
    profile: &Profile<'_>,
    options: &mut Options,
    reset: bool,
) -> Result<GivenOptions> {
    let gfx = options
        .gfx
        .iter()
        .map(|gfx| ("gfx".to_owned(), gfx.to_string()));
    let given: GivenOptions = gfx.chain(options.set.clone()).map(recorded).collect();
    let mut kept = match profile.current_if_any()?.filter(|_| !reset) {
        Some(current) => of(profile, current)?,
        None => GivenOptions::new(),
    };
    kept.retain(|name, _| !given.contains_key(name));
    for (name, value) in &kept {
        let value = value.clone().ok_or_else(|| {
            let profile = profile.name();
            Error::wrong_request(
                format!(
                    "the profile {profile} was given {name} with a credential, which is not kept"
                ),
                format!("pass --set {name}=… again, or --reset to forget its options"),
            )
        })?;
        options.kept.insert(name.clone(), value);
    }
    kept.extend(given);
    Ok(kept)
}

/// Everyone may read a generation's record.
fn recorded((name, value): (String, String)) -> (String, Option<String>) {
    (name, (!holds_credentials(&value)).then_some(value))
}

/// The first rstore recorded only the command, so the last install's flags are read from that.
fn of(profile: &Profile<'_>, mut generation: Generation) -> Result<GivenOptions> {
    loop {
        if let Some(options) = generation.options {
            return Ok(options);
        }
        let words = shlex::split(&generation.command).unwrap_or_default();
        match generation
            .parent
            .filter(|parent| *parent < generation.number)
        {
            Some(parent)
                if !words.iter().any(|word| word == "install") && generation.release.is_none() =>
            {
                generation = profile.generation(parent)?;
            }
            _ => return Ok(in_command(&words, &generation)),
        }
    }
}

fn in_command(words: &[String], generation: &Generation) -> GivenOptions {
    let values_of =
        |flag: &str| -> Vec<&str> {
            let values = words.iter().enumerate().filter_map(|(at, word)| {
                match word.strip_prefix(flag)? {
                    "" => words.get(at + 1).map(String::as_str),
                    rest => rest.strip_prefix('='),
                }
            });
            values.collect()
        };
    // Its members' and not the flag's, which may have been `native` on another host.
    let mut members = generation.members.iter();
    let gfx = members.find(|member| !member.gfx.is_empty() && !values_of("--gfx").is_empty());
    let gfx = gfx.map(|member| ("gfx".to_owned(), member.gfx.join(",")));
    let set = values_of("--set")
        .into_iter()
        .filter_map(|it| it.split_once('='));
    let set = set.map(|(name, value)| (name.to_owned(), value.to_owned()));
    gfx.into_iter().chain(set).map(recorded).collect()
}
