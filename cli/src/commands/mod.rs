//! One module for each command.

use crate::error::Result;
use crate::settings::context::Context;

macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            pub fn run(self, context: &Context) -> Result {
                match self {
                    $(Self::$variant(args) => $module::run(context, args),)*
                }
            }
        }
    };
}

mod add;
mod apply;
mod build;
mod cache;
mod completions;
mod doctor;
mod du;
mod env;
mod explain;
mod export;
mod fetch;
mod find;
mod gc;
mod graph;
mod import;
mod info;
mod init;
mod inventory;
mod job;
mod key;
mod lease;
mod list;
mod lock;
mod log;
mod man;
mod module;
mod node;
mod pin;
mod profile;
mod pull;
mod push;
mod release;
mod report;
mod rollout;
mod roots;
mod run;
mod sbom;
mod shell;
mod show;
mod status;
mod sync;
mod test;
mod unpin;
mod upstream;
mod verify;
mod why;

commands! {
    Build => build,
    List => list,
    Show => show,
    Explain => explain,
    Graph => graph,
    Why => why,
    Log => log,
    Shell => shell,
    Init => init,
    Lock => lock,
    Add => add,
    Info => info,
    Verify => verify,
    Apply => apply,
    Inventory => inventory,
    Find => find,
    Profile => profile,
    Env => env,
    Run => run,
    Module => module,
    Doctor => doctor,
    Gc => gc,
    Du => du,
    Pin => pin,
    Unpin => unpin,
    Lease => lease,
    Roots => roots,
    Upstream => upstream,
    Key => key,
    Push => push,
    Pull => pull,
    Cache => cache,
    Export => export,
    Import => import,
    Fetch => fetch,
    Sbom => sbom,
    Status => status,
    Test => test,
    Release => release,
    Sync => sync,
    Rollout => rollout,
    Report => report,
    Job => job,
    Node => node,
    Completions => completions,
    Man => man,
}
