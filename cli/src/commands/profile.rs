use rstore_builder::request::keep_options;
use rstore_core::modules::{self, ProfileChange};
use rstore_core::{Generation, Member, Profile, Store, StoreName};
use serde_json::{Value, json};

use crate::args::building::BuildFlags;
use crate::args::profile::ProfileFlag;
use crate::args::target;
use crate::error::Result;
use crate::notes::{announce, note};
use crate::output::{command_typed, date, joined, print, print_json, print_table, say};
use crate::settings::context::Context;

/// Change or inspect a profile: one prefix of packages, in numbered generations
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: ProfileFlag,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Build targets and add them, each in place of a member of the same name
    Install {
        #[arg(required = true, value_name = "TARGET")]
        targets: Vec<String>,
        /// Forget the --gfx and --set that the profile keeps from earlier installs
        #[arg(long)]
        reset: bool,
        #[command(flatten)]
        flags: BuildFlags,
    },
    /// Take members out
    Remove {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<StoreName>,
    },
    /// List the current members
    List,
    /// List the generations, with who made each and how
    History,
    /// Say how two generations differ
    Diff { a: u32, b: u32 },
    /// Go back to the generation that the current one replaced
    Rollback,
    /// Delete the profile and its history, unless it has a published version
    Delete,
    /// Go to a generation
    Switch {
        #[arg(value_name = "N")]
        number: u32,
    },
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let name = args.which.profile;
    let (profile, command) = (store.profile(name.clone()), command_typed());
    let change = |how: ProfileChange| change(context, &store, &name, how);
    match args.action {
        Action::Install {
            targets,
            reset,
            flags,
        } => {
            let given = settle_options(context, &profile, reset)?;
            let targets = target::resolve(context, &store, &targets)?;
            change(flags.run(context, &store, &targets, |it| {
                it.installation(given, command)
            })?)
        }
        Action::Remove { names } => change(ProfileChange::Remove { names, command }),
        Action::Rollback => change(ProfileChange::Rollback),
        Action::Switch { number } => change(ProfileChange::Switch(number)),
        Action::Delete => {
            modules::delete_profile(&store, store.lock_profile(name.clone())?)?;
            say(format!(
                "{name} is deleted, and `rstore gc` frees what only it kept"
            ));
            match context.json {
                true => print_json(&json!({"deleted": name})),
                false => Ok(()),
            }
        }
        Action::List => {
            let current = profile.current()?;
            match context.json {
                true => print_json(&document(&store, &current, current.number)),
                false => print_table(current.members.iter().map(|member| row("", member))),
            }
        }
        Action::History => history(context, &store, &profile),
        Action::Diff { a, b } => diff(context, &profile.generation(a)?, &profile.generation(b)?),
    }
}

/// Gives this command the options that the profile keeps, and returns them with its own.
fn settle_options(
    context: &Context,
    profile: &Profile<'_>,
    reset: bool,
) -> Result<rstore_core::GivenOptions> {
    let mut options = context.options()?;
    let given = keep_options(profile, &mut options, reset)?;
    if !options.kept.is_empty() {
        let kept = options.kept.iter().map(|(name, it)| format!("{name}={it}"));
        let (name, kept) = (profile.name(), joined(kept, " and "));
        note(format!("{name} keeps {kept}; --reset forgets that"));
    }
    context.settled_options.get_or_init(|| options);
    Ok(given)
}

fn change(context: &Context, store: &Store, name: &StoreName, how: ProfileChange) -> Result {
    let switched = |it: &Generation| say(format!("{name} is at generation {}", it.number));
    let (generation, changed) = modules::change_profile(store, name.clone(), how, switched)?;
    announce(&changed);
    if let Some(default) = changed.default.filter(|_| generation.members.is_empty()) {
        note(format!(
            "an empty generation is not published, so the default stays {default}"
        ));
    }
    match context.json {
        true => print_json(&document(store, &generation, generation.number)),
        false => print(store.path(&generation.object).display()),
    }
}

fn document(store: &Store, generation: &Generation, current: u32) -> Value {
    let mut document = json!(generation);
    document["path"] = json!(store.path(&generation.object));
    document["current"] = json!(generation.number == current);
    document["retired"] = json!(generation.retired);
    document
}

fn row(mark: &str, member: &Member) -> [String; 5] {
    let variant = member
        .variant
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    let gfx = (!member.gfx.is_empty()).then(|| member.gfx.join(","));
    [
        format!("{mark}{}", member.name),
        member.meta.get("version").cloned().unwrap_or_default(),
        joined(gfx.into_iter().chain(variant), " "),
        member.object.to_string(),
        member
            .drv
            .map(|drv| format!("drv {drv}"))
            .unwrap_or_default(),
    ]
}

fn history(context: &Context, store: &Store, profile: &Profile<'_>) -> Result {
    let (current, generations) = (profile.current()?.number, profile.generations()?);
    if context.json {
        let all = generations
            .iter()
            .map(|generation| document(store, generation, current));
        return print_json(&json!({"current": current, "generations": all.collect::<Value>()}));
    }
    for generation in generations {
        let mark = match (generation.number == current, generation.retired) {
            (true, _) => " (current)",
            (_, true) => " (retired)",
            _ => "",
        };
        print(format!(
            "{}{mark}  {}",
            generation.number,
            origin(&generation)
        ))?;
        print_table(generation.members.iter().map(|member| row("  ", member)))?;
    }
    Ok(())
}

fn origin(generation: &Generation) -> String {
    let Generation {
        user,
        host,
        rstore,
        command,
        ..
    } = generation;
    format!(
        "{} by {user}@{host} with rstore {rstore}\n  $ {command}",
        date(generation.created)
    )
}

fn diff(context: &Context, a: &Generation, b: &Generation) -> Result {
    let (removed, added) = (a.members_not_in(b), b.members_not_in(a));
    if context.json {
        return print_json(&json!({"removed": removed, "added": added}));
    }
    for generation in [a, b] {
        print(format!("{}  {}", generation.number, origin(generation)))?;
    }
    let removed = removed
        .iter()
        .map(|member| (&member.name, row("- ", member)));
    let mut rows: Vec<_> = removed
        .chain(added.iter().map(|member| (&member.name, row("+ ", member))))
        .collect();
    rows.sort_by_key(|(name, _)| *name);
    print_table(rows.into_iter().map(|(_, row)| row))
}
