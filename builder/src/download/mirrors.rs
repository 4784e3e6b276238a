//! From a recipe's URLs to the places to try, in order.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use rattler_conda_types::{Channel, ChannelConfig};
use reqwest::Url;
use rstore_core::Address;
use rstore_derivations::Sha256;

use super::apt;

/// Starts a path in a Debian mirror.
const DEBIAN: &str = "debian:";
/// Starts a path in the conda-forge channel.
pub(crate) const CONDA_FORGE: &str = "conda-forge:";

#[derive(Clone, Debug, Default)]
pub struct Mirrors {
    /// For the start of a URL, what to try first in its place.
    pub prefixes: BTreeMap<Address, Vec<Address>>,
    /// Folders of files named by their SHA-256, which are tried before all else.
    pub folders: Vec<PathBuf>,
    pub offline: bool,
}

pub(super) enum Place {
    File(PathBuf),
    Web(Url),
    Apt(Url),
    /// A URL that cannot be tried, and why.
    Nowhere(Address, &'static str),
}

pub(crate) fn conda_forge() -> Channel {
    Channel::from_name(
        "conda-forge",
        &ChannelConfig::default_with_root_dir(PathBuf::from("/")),
    )
}

impl Mirrors {
    pub(super) fn places(&self, urls: &[Address], pin: Option<Sha256>) -> Vec<Place> {
        let in_folder = |folder: &PathBuf| Some(Place::File(folder.join(pin?.to_string())));
        let mut places: Vec<Place> = self.folders.iter().filter_map(in_folder).collect();
        for url in urls {
            for (prefix, mirrors) in &self.prefixes {
                if let Some(rest) = url.expose().strip_prefix(prefix.expose()) {
                    places.extend(
                        mirrors
                            .iter()
                            .map(|mirror| self.place(&joined(mirror.expose(), rest), Place::Web)),
                    );
                }
            }
        }
        for url in urls {
            if let Some(path) = url.expose().strip_prefix(DEBIAN) {
                let mirrors = apt::mirrors();
                places.extend(
                    mirrors
                        .iter()
                        .map(|mirror| self.place(&joined(mirror, path), Place::Apt)),
                );
                if mirrors.is_empty() {
                    places.push(Place::Nowhere(
                        url.clone(),
                        r#"apt knows no Debian mirror here; to name one, write "debian:" = ["URL"] under [mirrors]"#,
                    ));
                }
            } else if let Some(path) = url.expose().strip_prefix(CONDA_FORGE) {
                places.push(self.place(&joined(conda_forge().base_url.as_str(), path), Place::Web));
            } else {
                places.push(self.place(url.expose(), Place::Web));
            }
        }
        places
    }

    fn place(&self, text: &str, remote: fn(Url) -> Place) -> Place {
        match Url::parse(text) {
            Ok(url) if url.scheme() == "file" => {
                Place::File(url.to_file_path().unwrap_or_default())
            }
            Ok(_) if self.offline => Place::Nowhere(
                text.into(),
                "not tried, being offline; `rstore fetch --to DIR` fills a folder for --mirror",
            ),
            Ok(url) => remote(url),
            Err(_) if text.starts_with('/') => Place::File(PathBuf::from(text)),
            Err(_) => Place::Nowhere(text.into(), "not a URL"),
        }
    }
}

pub(super) fn joined(base: &str, rest: &str) -> String {
    format!(
        "{}/{}",
        base.trim_end_matches('/'),
        rest.trim_start_matches('/')
    )
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Web(url) | Self::Apt(url) => Address::from(url.as_str()).fmt(f),
            Self::Nowhere(text, _) => text.fmt(f),
        }
    }
}
