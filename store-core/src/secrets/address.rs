//! URLs that may hold a credential, and keeping that out of messages and records.
//!
//! No URL parser is used: the ones that reach a message are often those that do not parse.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::secrets;

/// A URL or a path as its user gave it. Shown or serialised, it has no user, password or query.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Address(String);

impl Address {
    /// Only for making a request.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn has_credentials(&self) -> bool {
        self.to_string() != self.0
    }
}

impl From<String> for Address {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Address {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.0.split('/').next().unwrap_or_default();
        match (first.find(':'), first.rfind('@')) {
            // Its scheme was left out. It may follow the name of a flag or an option.
            (Some(colon), Some(at)) if colon < at => {
                let name = first[..colon].trim_end_matches(|c| c != '=');
                f.pad(&format!("{name}{}", &self.0[at + 1..]))
            }
            _ => f.pad(&scrub(&self.0, &[], |_| true)),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_string().fmt(f)
    }
}

impl Serialize for Address {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Whether a value is an address with a credential, or has one anywhere in it.
pub fn holds_credentials(value: &str) -> bool {
    Address::from(value).has_credentials() || without_credentials(value) != value
}

/// For text that rstore does not compose, such as a log or a parser's error. Its URLs lose their
/// users, passwords and any query that names a credential, and a secret key loses its digits.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    const SIGNS: [&str; 7] = ["auth", "cred", "key", "pass", "secret", "sig", "token"];
    let names_a_credential = |query: &str| {
        let names = query.split('&').flat_map(|pair| pair.split('=').next());
        let mut names = names.map(str::to_ascii_lowercase);
        names.any(|name| SIGNS.iter().any(|sign| name.contains(sign)))
    };
    let ends = [' ', '\t', '\r', '\n', '"', '\\', '<', '>', '`'];
    let mut text = scrub(text, &ends, names_a_credential);
    while let Some(digits) = secrets::key::find(text.as_bytes()) {
        text.to_mut().replace_range(digits, "…");
    }
    text
}

/// Where the part after the next scheme starts. A slash or the colon may have been left out.
fn after_scheme(text: &str) -> Option<usize> {
    let is_scheme = |before: &str| {
        let word = before.rsplit(|c: char| !c.is_ascii_alphanumeric()).next();
        let word = word.unwrap_or_default();
        let mut known = ["http", "https", "s3"].iter();
        known.any(|scheme| word.eq_ignore_ascii_case(scheme))
    };
    memchr::memchr_iter(b'/', text.as_bytes()).find_map(|at| {
        let (before, is_double) = (&text[..at], text[at..].starts_with("//"));
        let is_start = match before.strip_suffix(':') {
            Some(before) => is_double || is_scheme(before),
            None => is_double && is_scheme(before),
        };
        is_start.then(|| at + 1 + usize::from(is_double))
    })
}

/// How much of what follows a scheme is `USER:PASSWORD@`. People leave `/` and `@` unescaped.
fn user_length(url: &str) -> usize {
    let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (name, port) = host.rsplit_once(':').unwrap_or((host, ""));
    let is_local = name == "localhost" || name.starts_with('[');
    let is_host = match (authority.contains('@'), host.contains(':')) {
        (false, false) => true,
        (true, false) => !user.contains(':') || name.contains('.') || is_local,
        (_, true) => is_local || (name.contains('.') && port.parse::<u16>().is_ok()),
    };
    let last = if is_host { authority } else { url }.rfind('@');
    last.map_or(0, |at| at + 1)
}

fn scrub<'a>(text: &'a str, ends: &[char], is_secret: impl Fn(&str) -> bool) -> Cow<'a, str> {
    let (mut kept, mut done, mut at) = (String::new(), 0, 0);
    let mut leave_out = |start: usize, end: usize| {
        kept.push_str(&text[done..start]);
        done = end;
    };
    while let Some(start) = after_scheme(&text[at..]).map(|found| at + found) {
        let word = text[start..].split(ends).next().unwrap_or_default();
        let path = word.find('/').unwrap_or(0);
        let own = (word[path..].find("://")).map_or(word, |next| &word[..path + next]);
        at = start + user_length(own);
        // That is no credential, and SSH needs it.
        let is_login = text[..start].ends_with("ssh://") && !text[start..at].contains(':');
        if at > start && !is_login {
            leave_out(start, at);
        }
        let word = word.trim_end_matches(|c| !ends.is_empty() && "'):,.;".contains(c));
        let end = (start + word.len()).max(at);
        if let Some((place, query)) = text[at..end].split_once('?')
            && !place.contains("://")
            && is_secret(query)
        {
            leave_out(at + place.len(), end);
            at = end;
        }
    }
    match done {
        0 => Cow::Borrowed(text),
        _ => Cow::Owned(kept + &text[done..]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_shows_no_credential_however_it_is_mistyped() {
        for (typed, shown) in [
            ("https://me:hush@a.org/x?t=hush", "https://a.org/x"),
            ("https://hush@a.org:8443/x@v1", "https://a.org:8443/x@v1"),
            ("https://me:hu/sh@a.org/x", "https://a.org/x"),
            ("https://me:12/hush@a.org/x", "https://a.org/x"),
            ("https://me@b.org:h@u#sh@a.org/x", "https://a.org/x"),
            ("https://me:hu sh@[::1]:80/x", "https://[::1]:80/x"),
            ("HTTPS:/me:hush@a.org/x", "HTTPS:/a.org/x"),
            ("https//me:hush@a.org/x", "https//a.org/x"),
            ("--from=me:hush@a.org/x", "--from=a.org/x"),
            ("--set=u=http://me:hush@a/x", "--set=u=http://a/x"),
        ] {
            let address = Address::from(typed);
            assert_eq!(address.to_string(), shown);
            assert_eq!(format!("{address:?}"), format!("{shown:?}"));
            assert_eq!(serde_json::to_value(&address).unwrap(), shown);
            assert_eq!(address.expose(), typed);
        }
    }

    #[test]
    fn what_holds_no_credential_is_left_alone() {
        for text in [
            "/shared/a@b/cache?",
            "debian:pool/main/a@b.tar",
            "https://a.org/@scope/x",
            "http://localhost:8080/x@v1",
            "ssh://git@a.org/x",
        ] {
            assert!(!Address::from(text).has_credentials(), "{text}");
            assert_eq!(without_credentials(text), text);
        }
        let prose = "see https://a.org and https://a.org/?id=1, or mail me@a.org";
        assert_eq!(without_credentials(prose), prose);
    }

    #[test]
    fn every_url_in_a_text_is_cleaned() {
        let text = r#"["http://a/x,s3://k:hush@b"] 'http://c/?X-Amz-Signature=hush': 403"#;
        let cleaned = r#"["http://a/x,s3://b"] 'http://c/': 403"#;
        assert_eq!(without_credentials(text), cleaned);
    }

    #[test]
    fn no_password_survives_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |pieces: &[&str]| -> String {
            let count = random.usize(..8);
            (0..count)
                .flat_map(|_| random.choice(pieces).copied())
                .collect()
        };
        for _ in 0..20_000 {
            let around = noise(&["://", ":", "/", "@", "?", "key", "é", "http", " ", "."]);
            let inside = noise(&["@", "/", "#", "?", "%", "'", "é", "7", "x"]);
            let url = format!("https://me:{inside}hush@a.org/x");
            assert_eq!(Address::from(&*url).to_string(), "https://a.org/x");
            let text = format!("{around} {url} {around}");
            assert!(!without_credentials(&text).contains("hush"), "{text}");
            assert!(Address::from(&*around).to_string().len() <= around.len());
        }
    }
}
