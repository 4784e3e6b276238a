//! Where a cache is. What may be a mistyped URL is never taken for a folder.

use std::path::{Path, PathBuf};

use reqwest::Url;
use rstore_core::{Address, Error};

#[derive(Debug, PartialEq)]
pub enum CachePlace {
    Folder(PathBuf),
    Web(Url),
    Bucket(Url),
}

impl CachePlace {
    pub fn of(address: &Address) -> Result<Self, Error> {
        let text = address.expose();
        let invalid = |rule: &'static str| Error::Invalid {
            what: "cache",
            text: address.to_string(),
            rule,
        };
        let has_host = |url: &Url| url.has_host() && text.contains("://");
        match Url::parse(text) {
            Ok(url) if text.starts_with("file:/") => (url.to_file_path().map(Self::Folder))
                .map_err(|()| invalid("write file:///FOLDER, with three slashes")),
            Ok(url) if has_host(&url) && ["http", "https"].contains(&url.scheme()) => {
                Ok(Self::Web(url))
            }
            Ok(url) if has_host(&url) && url.scheme() == "s3" => Ok(Self::Bucket(url)),
            _ if is_folder(text) => Ok(Self::Folder(text.into())),
            _ => Err(invalid(
                "a cache is a folder, or an http://, https:// or s3:// URL; \
                 start with ./ for a folder whose name looks like a URL",
            )),
        }
    }
}

fn is_folder(text: &str) -> bool {
    if ["/", "./", "../"]
        .iter()
        .any(|start| text.starts_with(start))
    {
        return true;
    }
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    // An earlier slip may have made a folder such as `s3:`.
    let scheme = first.trim().split([':', ';']).next().unwrap_or_default();
    let has_scheme = ["file", "http", "https", "s3"].contains(&&*scheme.to_ascii_lowercase());
    if text.contains("://") || (has_scheme && (scheme != first || rest.starts_with('/'))) {
        return false;
    }
    let labels: Vec<&str> = first.split('.').collect();
    let is_word = |label: &&str| label.len() > 1 && label.chars().all(|c| c.is_ascii_alphabetic());
    let is_host = first.parse::<std::net::Ipv4Addr>().is_ok()
        || (labels.len() > if rest.is_empty() { 2 } else { 1 }
            && !labels.contains(&"")
            && labels.last().is_some_and(is_word));
    let is_odd = first.is_empty() || first.starts_with('~') || first.contains(':');
    Path::new(first).is_dir() || !(is_host || is_odd || rest.starts_with('/'))
}

#[test]
fn a_mistyped_url_is_no_folder() {
    let place = |text: &str| CachePlace::of(&text.into());
    for text in [
        "",
        "s3:/bucket/rocm",
        "s3:bucket",
        "s3//bucket",
        "s3;//bucket",
        "s3:///bucket",
        "://bucket",
        "gs://bucket",
        "htps//example.org",
        "https:/me:hush@example.org",
        "https://me:hush@example.org:port/",
        "file://relative/cache",
        "me@login:/cache",
        "cache.example.org",
        "example.org/rocm",
        "192.0.2.1/rocm",
        "~/cache",
    ] {
        let error = place(text).expect_err(text).to_string();
        assert!(!error.contains("hush"), "{error}");
    }
    for text in [
        "s3",
        "s3/a",
        "a.cache",
        "rocm-6.4.1/a",
        ".cache/a",
        "./s3:/a",
        "/a:b//c",
    ] {
        assert_eq!(place(text).unwrap(), CachePlace::Folder(text.into()));
    }
    for text in ["file:///a", "file:/a"] {
        assert_eq!(place(text).unwrap(), CachePlace::Folder("/a".into()));
    }
    assert!(matches!(place("S3://bucket"), Ok(CachePlace::Bucket(_))));
    assert!(matches!(place("http://host:80/a"), Ok(CachePlace::Web(_))));
}
