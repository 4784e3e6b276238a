//! A cache in an S3 bucket, reached as AWS's own tools would reach it.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use reqwest::Url;
use rstore_core::cache::{Stored, Transport};
use tokio::runtime::{self, Runtime};

use super::FORBIDDEN;
use super::aws::{Credentials, Settings};
use crate::download::Miss;
use crate::download::retry::Patience;

/// How long a server may say nothing, which includes taking one pack.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct S3 {
    runtime: Runtime,
    bucket: AmazonS3,
    folder: Path,
    /// With where they were found.
    credentials: Option<(Arc<Credentials>, String)>,
}

impl S3 {
    pub fn new(url: &Url, notes: fn(String)) -> io::Result<Self> {
        let settings = Settings::of_user()?;
        let source = settings.source().map_err(io::Error::other)?;
        let credentials = source.map(|(it, origin)| (Arc::new(Credentials::new(it)), origin));
        // It is always given some, or the library would look for its own at a metadata service.
        let mut builder = match &credentials {
            Some((credentials, _)) => {
                AmazonS3Builder::from_env().with_credentials(credentials.clone())
            }
            None => AmazonS3Builder::from_env()
                .with_access_key_id("")
                .with_secret_access_key(""),
        };
        if let Some(endpoint) = settings.endpoint("S3") {
            // The signer panics on any other.
            let checked = Url::parse(&endpoint).ok().filter(Url::has_host);
            let checked = checked.ok_or(io::Error::other(
                "the endpoint must be an http:// or https:// URL",
            ))?;
            builder = builder.with_config(
                AmazonS3ConfigKey::S3Endpoint,
                checked.as_str().trim_end_matches('/'),
            );
        }
        let client = ClientOptions::new()
            .with_allow_http(true)
            .with_timeout_disabled()
            .with_connect_timeout(PATIENCE)
            .with_read_timeout(PATIENCE);
        let builder = builder
            .with_bucket_name(url.host_str().unwrap_or_default())
            .with_region(settings.region())
            .with_skip_signature(credentials.is_none())
            .with_http_connector(Connector(notes))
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
            credentials,
        })
    }

    fn path(&self, file: &str) -> Path {
        let inside = file.split('/').map(Into::into);
        self.folder.parts().chain(inside).collect()
    }

    /// None if there is no such file.
    fn run<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> io::Result<Option<T>> {
        if let Some((credentials, origin)) = &self.credentials {
            let failed = |error| io::Error::other(format!("no credentials from {origin}: {error}"));
            credentials.refresh().map_err(failed)?;
        }
        match self.runtime.block_on(request) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error @ object_store::Error::PermissionDenied { .. }) => {
                let signed = match &self.credentials {
                    Some((_, origin)) => format!("the credentials were from {origin}"),
                    None => "no credentials were found: set AWS_PROFILE or AWS_ACCESS_KEY_ID, or on EC2 AWS_EC2_METADATA_DISABLED=false".to_owned(),
                };
                Err(io::Error::other(format!("{error}; {signed}; {FORBIDDEN}")))
            }
            other => Ok(Some(other?)),
        }
    }
}

impl Transport for S3 {
    fn get(&self, file: &str, range: Range<u64>) -> io::Result<Option<Vec<u8>>> {
        let (path, start) = (self.path(file), range.start);
        match self.run(self.bucket.get_range(&path, range)) {
            // S3 refuses a range that starts past the end, as any range of an empty file does.
            Err(error) if error.to_string().contains("416 ") => {
                let found = self.run(self.bucket.head(&path))?;
                found
                    .map(|it| (it.size <= start).then(Vec::new).ok_or(error))
                    .transpose()
            }
            other => Ok(other?.map(Into::into)),
        }
    }

    fn put(&self, file: &str, bytes: Vec<u8>) -> io::Result<()> {
        let put = self.run(self.bucket.put(&self.path(file), bytes.into()))?;
        put.map(drop)
            .ok_or(io::Error::other("there is no such bucket"))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Stored>> {
        let stored = |file: ObjectMeta| Stored {
            name: file.location.filename().unwrap_or_default().to_owned(),
            size: file.size,
            written: file.last_modified.into(),
        };
        let files = self.bucket.list(Some(&self.path(folder))).map_ok(stored);
        self.run(files.try_collect())?
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn remove(&self, file: &str) -> io::Result<()> {
        self.run(self.bucket.delete(&self.path(file))).map(drop)
    }
}

/// The library's own retries do not read `Retry-After`.
#[derive(Debug)]
struct Connector(fn(String));

#[derive(Debug)]
struct Waiting(HttpClient, fn(String));

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Waiting(client, self.0)))
    }
}

#[async_trait::async_trait]
impl HttpService for Waiting {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut patience = Patience::default();
        loop {
            let response = self.0.execute(request.clone()).await?;
            let miss @ Miss::Busy(..) = Miss::of_status(response.status(), response.headers())
            else {
                return Ok(response);
            };
            let wait = patience.after(miss, &self.1);
            let refuse = |miss| HttpError::new(HttpErrorKind::Unknown, io::Error::from(miss));
            tokio::time::sleep(wait.map_err(refuse)?).await;
        }
    }
}
