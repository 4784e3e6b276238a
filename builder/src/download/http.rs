//! HTTP and HTTPS, with the system's certificates and the usual proxy variables.

use std::error::Error;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{StatusCode, Url};
use rstore_core::{IoContext, disk};

use super::Miss;
use crate::Progress;
use crate::event::Task;

/// How long a server may say nothing. A whole transfer may take as long as it needs.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn client() -> Result<Client, String> {
    let agent = concat!("rstore/", env!("CARGO_PKG_VERSION"));
    let client = Client::builder()
        .user_agent(agent)
        // Hashes and ranges are of the bytes as stored, whatever encoding a server calls them.
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd()
        .connect_timeout(PATIENCE)
        .timeout(PATIENCE);
    client.build().map_err(|error| root_cause(&error))
}

pub(crate) fn send(request: RequestBuilder) -> Result<Response, Miss> {
    request.send().map_err(|error| {
        let miss = if error.is_builder() {
            Miss::Final
        } else {
            Miss::Passing
        };
        miss(root_cause(&error.without_url()))
    })
}

pub(crate) fn miss(status: StatusCode) -> Miss {
    let is_busy = matches!(
        status,
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
    );
    let miss = if is_busy || status.is_server_error() {
        Miss::Passing
    } else {
        Miss::Final
    };
    miss(status.to_string())
}

pub(super) fn get(client: &Client, url: &Url, to: &Path, task: &Task<'_>) -> Result<(), Miss> {
    let response = send(client.get(url.clone()))?;
    if !response.status().is_success() {
        return Err(miss(response.status()));
    }
    let total = response.content_length();
    save(response, total, to, task)
}

/// Not `io::copy`, which would not say whether the fault was the sender's or the disk's.
pub(super) fn save(
    mut body: impl Read,
    total: Option<u64>,
    to: &Path,
    task: &Task<'_>,
) -> Result<(), Miss> {
    let mut file = disk::create_file(to, 0o644).doing("create", to)?;
    let mut block = vec![0; 256 << 10];
    let mut done = 0;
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
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.last().unwrap_or(error).to_string()
}
