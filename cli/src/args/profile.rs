//! The flag that names a profile.

use rstore_core::StoreName;

#[derive(clap::Args)]
pub struct ProfileFlag {
    /// The profile
    #[arg(
        short = 'p',
        long = "profile",
        value_name = "NAME",
        default_value = "default",
        global = true
    )]
    pub profile: StoreName,
}
