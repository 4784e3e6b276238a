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
}

impl Web {
    fn try_get(&self, file: &str, range: &Range<u64>) -> Result<Option<Vec<u8>>, Miss> {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{file}",
            self.base.path().trim_end_matches('/')
        ));
        let request = self.client.get(url).header(
            header::RANGE,
            format!("bytes={}-{}", range.start, range.end - 1),
        );
        let response = http::send(request)?;
        let skip = match response.status() {
            StatusCode::NOT_FOUND => return Ok(None),
            status @ StatusCode::FORBIDDEN => {
                return Err(Miss::Final(format!("{status}; {FORBIDDEN}")));
            }
            StatusCode::RANGE_NOT_SATISFIABLE => return Ok(Some(Vec::new())),
            StatusCode::PARTIAL_CONTENT => 0,
            // A server may ignore the range.
            StatusCode::OK => range.start,
            other => return Err(http::miss(other)),
        };
        let (mut body, mut bytes) = (response.take(skip), Vec::new());
        let skipped = io::copy(&mut body, &mut io::sink());
        body.set_limit(range.end - range.start);
        let read = skipped.and_then(|_| body.read_to_end(&mut bytes));
        read.map_err(|error| Miss::Passing(http::root_cause(&error)))?;
        Ok(Some(bytes))
    }
}

impl Transport for Web {
    fn get(&self, file: &str, range: Range<u64>) -> io::Result<Option<Vec<u8>>> {
        patiently(|| self.try_get(file, &range)).map_err(|miss| match miss {
            Miss::Passing(why) | Miss::Final(why) => io::Error::other(why),
            Miss::Local(error) => io::Error::other(error),
        })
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
