//! A cache in an S3 bucket, reached as the usual `AWS_…` variables say.

use std::io;
use std::ops::Range;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use reqwest::Url;
use rstore_core::cache::{Stored, Transport};
use tokio::runtime::{self, Runtime};

use super::FORBIDDEN;

/// How long a server may say nothing, which includes taking one pack.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct S3 {
    runtime: Runtime,
    bucket: AmazonS3,
    folder: Path,
}

impl S3 {
    pub fn new(url: &Url) -> io::Result<Self> {
        let builder = AmazonS3Builder::from_env();
        // Without a key the library would ask a cloud's metadata service, which clusters lack.
        let key = builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId);
        let client = ClientOptions::new()
            .with_allow_http(true)
            .with_timeout_disabled()
            .with_connect_timeout(PATIENCE)
            .with_read_timeout(PATIENCE);
        let builder = builder
            .with_bucket_name(url.host_str().unwrap_or_default())
            .with_skip_signature(key.is_none())
            .with_client_options(client)
            .with_retry(RetryConfig {
                max_retries: 5,
                ..RetryConfig::default()
            });
        let mut threads = runtime::Builder::new_multi_thread();
        Ok(Self {
            runtime: threads.worker_threads(1).enable_all().build()?,
            bucket: builder.build()?,
            folder: Path::from_url_path(url.path()).map_err(io::Error::other)?,
        })
    }

    fn path(&self, file: &str) -> Path {
        let inside = file.split('/').map(Into::into);
        self.folder.parts().chain(inside).collect()
    }
}

impl Transport for S3 {
    fn get(&self, file: &str, range: Range<u64>) -> io::Result<Option<Vec<u8>>> {
        let path = self.path(file);
        let start = range.start;
        match self.runtime.block_on(self.bucket.get_range(&path, range)) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error @ object_store::Error::PermissionDenied { .. }) => {
                Err(io::Error::other(format!("{error}; {FORBIDDEN}")))
            }
            // S3 refuses a range that starts past the end, as any range of an empty file does.
            Err(error @ object_store::Error::Generic { .. })
                if error.to_string().contains("416") =>
            {
                let size = self.runtime.block_on(self.bucket.head(&path))?.size;
                Ok(Some((size <= start).then(Vec::new).ok_or(error)?))
            }
            other => Ok(Some(other?.into())),
        }
    }

    fn put(&self, file: &str, bytes: Vec<u8>) -> io::Result<()> {
        let path = self.path(file);
        self.runtime
            .block_on(self.bucket.put(&path, bytes.into()))?;
        Ok(())
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Stored>> {
        let stored = |file: ObjectMeta| Stored {
            name: file.location.filename().unwrap_or_default().to_owned(),
            size: file.size,
            written: file.last_modified.into(),
        };
        let files = self.bucket.list(Some(&self.path(folder))).map_ok(stored);
        Ok(self.runtime.block_on(files.try_collect())?)
    }

    fn remove(&self, file: &str) -> io::Result<()> {
        let path = self.path(file);
        Ok(self.runtime.block_on(self.bucket.delete(&path))?)
    }
}
