//! The flags that say which tests to run.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rstore_builder::trial::Tests;

use crate::args::building::stop_on_signals;
use crate::settings::context::Context;

#[derive(clap::Args)]
pub struct TestFlags {
    /// Also run this test script
    #[arg(long, value_name = "FILE")]
    script: Vec<PathBuf>,
    /// Fail a test that takes longer than this
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    time_limit: Duration,
    /// Fail where no AMD GPU is in sight
    #[arg(long)]
    require_gpu: bool,
}

impl TestFlags {
    pub fn asks_for_tests(&self) -> bool {
        self.require_gpu || !self.script.is_empty()
    }

    pub fn tests(&self, context: &Context) -> Tests {
        let of_site = context.config.tests.iter();
        Tests {
            of_site: of_site.map(|file| context.root.join(file)).collect(),
            scripts: self.script.clone(),
            time_limit: self.time_limit,
            require_gpu: self.require_gpu,
            spare_gpus: false,
            stopper,
        }
    }
}

pub fn stopper() -> Arc<AtomicBool> {
    let stop = Arc::default();
    stop_on_signals(&stop);
    stop
}
