//! The flags that say which nodes to reach, and how.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use rstore_builder::fleet::Access;

use crate::args::slurm::SbatchFlag;
use crate::error::{CommandError, Result};
use crate::settings::context::Context;

#[derive(clap::Args)]
pub struct FleetFlags {
    /// The nodes, such as 'n[1-64]'. `status` and `undo` take all by default
    #[arg(long, value_name = "LIST")]
    pub nodes: Option<String>,
    /// The store on each node, with %n for the node's name [default: the path of this one]
    #[arg(long, value_name = "DIR")]
    node_store: Option<PathBuf>,
    /// Reach the nodes with this command and not with jobs, such as 'ssh -o BatchMode=yes'. '' uses jobs
    #[arg(long, value_name = "COMMAND")]
    remote_shell: Option<String>,
    /// Nodes to ask at a time
    #[arg(long, value_name = "N", default_value = "64")]
    fanout: NonZeroUsize,
    /// Give up on a node that has had no free core for this long
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    wait: Duration,
    #[command(flatten)]
    sbatch: SbatchFlag,
}

impl FleetFlags {
    pub fn access(self, context: &Context) -> Result<Access> {
        let store = self.node_store.or(context.config.slurm.node_store.clone());
        let shell = self
            .remote_shell
            .or(context.config.slurm.remote_shell.clone());
        let remote_shell = shlex::split(&shell.unwrap_or_default()).ok_or_else(|| {
            CommandError::wrong_request("the remote shell is not a command")
                .hint("close its quotes")
        })?;
        Ok(Access {
            remote_shell,
            nodes: self.nodes,
            store: store.unwrap_or(context.root.clone()),
            site: self.sbatch.site(context)?,
            fanout: self.fanout,
            wait: self.wait,
            variables: Vec::new(),
        })
    }
}
