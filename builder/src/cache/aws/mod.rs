//! Credentials for S3, from where AWS's own tools take them.
//!
//! Those tools end by asking a cloud's metadata service, whose address may be anything on a
//! cluster. Here it is asked only where the user's settings say so.

mod fetch;
mod settings;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use object_store::CredentialProvider;
use object_store::aws::AwsCredential;

use fetch::Issued;
pub(super) use settings::{Settings, Source};

/// Longer than a request takes, with the waits that a server asks for.
const MARGIN: Duration = Duration::from_secs(12 * 60);

pub(super) struct Credentials {
    source: Source,
    /// With the time at which to ask for the next.
    current: Mutex<Option<(Arc<AwsCredential>, Option<SystemTime>)>>,
}

impl Credentials {
    pub fn new(source: Source) -> Self {
        let current = Mutex::default();
        Self { source, current }
    }

    /// Comes before each request, and outside the runtime, since it may block.
    pub fn refresh(&self) -> io::Result<()> {
        let (mut current, now) = (
            self.current.lock().expect("no holder panics"),
            SystemTime::now(),
        );
        if current
            .as_ref()
            .is_none_or(|(_, due)| due.is_some_and(|due| due <= now))
        {
            let Issued { keys, expires } = self.source.fetch()?;
            let due = expires.map(|end| {
                let life = end.duration_since(now).unwrap_or_default();
                end - MARGIN.min(life / 2)
            });
            *current = Some((Arc::new(keys), due));
        }
        Ok(())
    }
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Credentials")
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let current = self.current.lock().expect("no holder panics");
        Ok(current.as_ref().expect("`refresh` came first").0.clone())
    }
}
