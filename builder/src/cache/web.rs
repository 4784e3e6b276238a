//! Reading a cache from any static web server.

use std::io::{self, Read};
use std::ops::Range;

use reqwest::blocking::Client;
use reqwest::{StatusCode, Url, header};
use rstore_core::cache::{Stored, Transport};

use super::FORBIDDEN;
use crate::download::{Miss, http, patiently};

pub(super) struct Web {
    pub client: Client,
    pub base: Url,
    pub notes: fn(String),
}

impl Web {
    /// Adds to `bytes`, which hold the start of the range. False if there is no such file.
    fn try_get(&self, file: &str, range: &Range<u64>, bytes: &mut Vec<u8>) -> Result<bool, Miss> {
        let start = range.start + bytes.len() as u64;
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{file}",
            self.base.path().trim_end_matches('/')
        ));
        let request = self
            .client
            .get(url)
            .header(header::RANGE, format!("bytes={start}-{}", range.end - 1));
        let response = http::send(request)?;
        let skip = match response.status() {
            StatusCode::NOT_FOUND => return Ok(false),
            status @ StatusCode::FORBIDDEN => {
                return Err(Miss::Final(format!("{status}; {FORBIDDEN}")));
            }
            StatusCode::RANGE_NOT_SATISFIABLE => return Ok(true),
            _ => start - http::start_of(&response, start)?,
        };
        let mut body = response.take(skip);
        let skipped = io::copy(&mut body, &mut io::sink());
        body.set_limit(range.end - start);
        let read = skipped.and_then(|_| body.read_to_end(bytes));
        read.map_err(|error| Miss::Passing(http::root_cause(&error)))?;
        Ok(true)
    }
}

impl Transport for Web {
    fn get(&self, file: &str, range: Range<u64>) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let is_there = patiently(&self.notes, || {
            // Only a pack is sure to be the same at the next try.
            if !file.starts_with("packs/") {
                bytes.clear();
                return self.try_get(file, &range, &mut bytes);
            }
            let had = bytes.len();
            let tried = self.try_get(file, &range, &mut bytes);
            tried.map_err(|miss| miss.after_gain(bytes.len() > had))
        })?;
        Ok(is_there.then_some(bytes))
    }

    fn put(&self, _: &str, _: Vec<u8>) -> io::Result<()> {
        Err(read_only())
    }

    fn list(&self, _: &str) -> io::Result<Vec<Stored>> {
        Err(read_only())
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        Err(read_only())
    }
}

fn read_only() -> io::Error {
    io::Error::other("a web server's cache can only be pulled from; name the folder that it serves")
}
