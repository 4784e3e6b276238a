//! HTTP and HTTPS, with the system's certificates and the usual proxy variables.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderValue, IF_RANGE, LAST_MODIFIED, RANGE};
use reqwest::{StatusCode, Url, redirect};
use rstore_core::Address;
use rstore_core::{IoContext, disk};

use super::Miss;
use crate::Progress;
use crate::event::Task;

const MAX_REDIRECTS: usize = 10;
/// How long a server may say nothing. A whole transfer may take as long as it needs.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn client() -> Result<Client, String> {
    settings().build().map_err(|error| root_cause(&error))
}

pub(crate) fn settings() -> ClientBuilder {
    let agent = concat!("rstore/", env!("CARGO_PKG_VERSION"));
    Client::builder()
        .redirect(redirect::Policy::limited(MAX_REDIRECTS))
        .user_agent(agent)
        // Hashes and ranges are of the bytes as stored, whatever encoding a server calls them.
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd()
        .connect_timeout(PATIENCE)
        .timeout(PATIENCE)
}

pub(crate) fn send(request: RequestBuilder) -> Result<Response, Miss> {
    request.send().map_err(|error| match error.without_url() {
        error if error.is_redirect() => {
            Miss::Final(format!("it redirects over {MAX_REDIRECTS} times"))
        }
        error if error.is_builder() => Miss::Final(root_cause(&error)),
        error => Miss::Passing(root_cause(&error)),
    })
}

/// Where in the file a response's body starts, since a server may ignore the range.
pub(crate) fn start_of(response: &Response, asked: u64) -> Result<u64, Miss> {
    let range = response.headers().get(CONTENT_RANGE);
    let start = || {
        let range = range?.to_str().ok()?.strip_prefix("bytes ")?;
        range.split('-').next()?.parse().ok()
    };
    match response.status() {
        StatusCode::OK => Ok(0),
        StatusCode::PARTIAL_CONTENT => start()
            .filter(|start| *start <= asked)
            .ok_or_else(|| Miss::Final("it sent another part than was asked for".to_owned())),
        other => Err(Miss::of_status(other, response.headers())),
    }
}

/// One file from one URL, over any number of tries.
pub(super) struct Transfer<'a> {
    pub to: &'a Path,
    /// Its hash will show whether its parts belong together.
    pub is_pinned: bool,
    /// Otherwise the server must say so, by this tag or date of the first part.
    pub version: Option<HeaderValue>,
    pub most: u64,
}

impl Transfer<'_> {
    pub fn size(&self) -> u64 {
        self.to.metadata().map_or(0, |file| file.len())
    }

    /// Goes on from the end of the file.
    pub fn get(&mut self, client: &Client, url: &Url, task: &Task<'_>) -> Result<(), Miss> {
        let may_go_on = self.is_pinned || self.version.is_some();
        let had = if may_go_on { self.size() } else { 0 };
        tracing::debug!("get {} from byte {had}", Address::from(url.as_str()));
        let mut request = client.get(url.clone());
        if had > 0 {
            request = request.header(RANGE, format!("bytes={had}-"));
            request = request.headers(
                self.version
                    .clone()
                    .map(|it| (IF_RANGE, it))
                    .into_iter()
                    .collect(),
            );
        }
        let response = send(request)?;
        tracing::debug!("{}: {}", Address::from(url.as_str()), response.status());
        if had > 0 && response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            // No byte is left to send.
            return Ok(());
        }
        let start = start_of(&response, had)?;
        let headers = response.headers();
        let tag = headers
            .get(ETAG)
            .filter(|tag| !tag.as_bytes().starts_with(b"W/"));
        self.version = tag.or(headers.get(LAST_MODIFIED)).cloned();
        let total = response
            .content_length()
            .map(|rest| start.saturating_add(rest));
        let most = self.most.max(had);
        let saved = save(response, start, total, self.to, task);
        self.most = most.max(self.size());
        saved.map_err(|miss| miss.after_gain(self.most > most))
    }
}

/// Not `io::copy`, which would not say whether the fault was the sender's or the disk's.
pub(super) fn save(
    mut body: impl Read,
    start: u64,
    total: Option<u64>,
    to: &Path,
    task: &Task<'_>,
) -> Result<(), Miss> {
    let opened = disk::if_present(File::options().append(true).open(to)).doing("open", to)?;
    let mut file = opened
        .map_or_else(|| disk::create_file(to, 0o644), Ok)
        .doing("create", to)?;
    file.set_len(start).doing("write", to)?;
    let mut block = vec![0; 256 << 10];
    let mut done = start;
    loop {
        let count = body
            .read(&mut block)
            .map_err(|error| Miss::Passing(root_cause(&error)))?;
        if count == 0 {
            return Ok(());
        }
        file.write_all(&block[..count]).doing("write", to)?;
        done += count as u64;
        task.progress(Progress::Bytes { done, total });
    }
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let inner = error
        .downcast_ref::<io::Error>()
        .and_then(io::Error::get_ref);
    let error = inner.map_or(error, |inner| inner);
    if error.downcast_ref().is_some_and(reqwest::Error::is_timeout) {
        return format!("it said nothing for {} seconds", PATIENCE.as_secs());
    }
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.last().unwrap_or(error).to_string()
}
