//! The flag that says how to submit jobs, on top of the site's settings.

use rstore_builder::slurm::Site;
use rstore_core::IoContext;

use crate::error::{CommandError, Result};
use crate::settings::context::Context;

#[derive(clap::Args)]
pub struct SbatchFlag {
    /// Options for Slurm, such as '-p gpu --gpus 1'. Quotes group words, and nothing is expanded
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    pub sbatch: Vec<String>,
}

impl SbatchFlag {
    pub fn site(&self, context: &Context) -> Result<Site> {
        let (config, mut arguments) = (&context.config.slurm, Vec::new());
        for text in &self.sbatch {
            let words =
                shlex::split(text).filter(|words| words.first().is_none_or(|w| w.starts_with('-')));
            arguments.extend(words.ok_or_else(|| {
                CommandError::wrong_request(format!("--sbatch {text:?} is not a list of options"))
                    .hint("close its quotes, and start with an option, as in --sbatch '-p gpu'")
            })?);
        }
        Ok(Site {
            partition: config.partition.clone(),
            account: config.account.clone(),
            arguments,
            rstore: match &config.rstore {
                Some(program) => program.clone(),
                None => std::env::current_exe().doing("find", "rstore")?,
            },
        })
    }

    /// For work that goes into a job only if there are options for one.
    pub fn site_if_asked(&self, context: &Context) -> Result<Option<Site>> {
        (!self.sbatch.is_empty())
            .then(|| self.site(context))
            .transpose()
    }
}
