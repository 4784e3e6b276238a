//! Passwords and tokens in URLs, and how to take them out of a recipe and leave it working.
//!
//! A message drops such a query whole, but a recipe needs the rest of it to download again.

use std::collections::BTreeSet;

use rstore_core::without_credentials;

/// Parts of the names of query parameters that grant access.
const TOKENS: [&str; 5] = ["token", "secret", "passw", "signature", "credential"];

/// Tells a token from a login such as `first.last`, where no download shows which it is.
fn is_like_a_token(user: &str) -> bool {
    let is_random = |part: &str| part.len() >= 16 && part.contains(|c: char| c.is_ascii_digit());
    user.split(['.', '%', '@']).any(is_random)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Secret {
    value: String,
    /// With enough of its URL to be found, such as `://user:password@`.
    written: String,
    /// What stands in for `written`.
    public: String,
}

/// Of one URL. A lone user on the web is how some hosts take a token.
fn secrets_of(url: &str) -> Vec<Secret> {
    let rest = url.split_once("://").unwrap_or_default().1;
    let shown = without_credentials(url);
    let place = shown.split_once("://").unwrap_or_default().1;
    let from_host = format!("@{}", place.split('?').next().unwrap_or_default());
    let user = rest.rfind(&from_host).map(|end| &rest[..end]);
    let user = user.filter(|_| rest != place);
    let mut secrets = Vec::from_iter(user.map(|user| {
        let (name, password) = user.split_once(':').unwrap_or((user, ""));
        Secret {
            value: if password.is_empty() { name } else { password }.to_owned(),
            written: format!("://{user}@"),
            public: "://".to_owned(),
        }
    }));
    let query = rest.split_once('?').unwrap_or_default().1;
    for (name, value) in query.split('&').filter_map(|it| it.split_once('=')) {
        let lower = name.to_lowercase();
        let is_token = TOKENS.iter().any(|it| lower.contains(it))
            || ["key", "auth", "sig"].iter().any(|it| lower.ends_with(it));
        secrets.extend(is_token.then(|| Secret {
            value: value.to_owned(),
            written: format!("{name}={value}"),
            public: format!("{name}="),
        }));
    }
    secrets
}

/// Of the URLs in code or a script, less any that a variable or a format stands for.
fn written_in(text: &str) -> impl Iterator<Item = Secret> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`<>".contains(c));
    let urls = words.filter(|word| word.contains("://")).flat_map(urls_in);
    urls.flat_map(secrets_of).filter(|secret| {
        let value = &secret.value;
        let is_lone_user = secret.written.replace(":@", "@") == format!("://{value}@");
        let is_login = is_lone_user && !is_like_a_token(value);
        let stands_for = value.starts_with('$') || value.contains('{') || value.contains("%s");
        !value.is_empty() && !is_login && !stands_for
    })
}

/// A comma parts two URLs, and is otherwise a character of one, as in a password.
fn urls_in(word: &str) -> impl Iterator<Item = &str> {
    let is_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    let starts_url = move |rest: &str| rest.split_once("://").is_some_and(|it| is_scheme(it.0));
    let commas = word.match_indices(',').map(|(at, _)| at);
    let ends = commas.filter(move |at| starts_url(&word[at + 1..]));
    ends.chain([word.len()]).scan(0, |start, end| {
        Some(word[std::mem::replace(start, end + 1)..end].trim_end_matches(','))
    })
}

pub(crate) fn holds_secret(text: &str) -> bool {
    text.contains("://") && written_in(text).next().is_some()
}

/// The same for a URL with its secrets and for one that a frozen recipe has without them.
pub(crate) fn public_url(url: &str) -> String {
    without(url, secrets_of(url))
}

fn without(text: &str, secrets: impl IntoIterator<Item = Secret>) -> String {
    let hide = |text: String, it: Secret| text.replace(&it.written, &it.public);
    secrets.into_iter().fold(text.to_owned(), hide)
}

/// All that one evaluation met.
#[derive(Debug, Default)]
pub(crate) struct Secrets {
    /// Those that stand whole in a file or an option.
    whole: BTreeSet<Secret>,
    /// The values of those whose URLs a recipe puts together.
    pieces: BTreeSet<String>,
}

impl Secrets {
    /// `urls` are what the recipes came to ask for, and `texts` are their files and options.
    pub fn find<'a>(urls: impl IntoIterator<Item = &'a str>, texts: &[&str]) -> Self {
        let mut found = Self::default();
        for text in texts.iter().filter(|text| text.contains("://")) {
            found.whole.extend(written_in(text));
        }
        for secret in urls.into_iter().flat_map(secrets_of) {
            if texts.iter().any(|text| text.contains(&secret.written)) {
                found.whole.insert(secret);
            } else if !secret.value.is_empty() {
                found.pieces.insert(secret.value);
            }
        }
        found
    }

    pub fn hide(&self, text: &str) -> String {
        let mut text = without(text, self.whole.iter().cloned());
        for piece in &self.pieces {
            let stands_alone = |at: &usize| {
                let (before, after) = (&text[..*at], &text[at + piece.len()..]);
                (before.is_empty() || before.ends_with(['"', '\'', ':', '=']))
                    && (after.is_empty() || after.starts_with(['"', '\'', '@', '&', ':', ' ']))
            };
            let places = text.rmatch_indices(piece).map(|(at, _)| at);
            for at in Vec::from_iter(places.filter(stands_alone)) {
                text.replace_range(at..at + piece.len(), "");
            }
        }
        text
    }
}

#[test]
fn a_url_loses_its_secrets_and_nothing_else() {
    for (url, public) in [
        ("https://me:pw@a.org/a@b", "https://a.org/a@b"),
        ("https://me:p@ss@host:80/a", "https://host:80/a"),
        ("https://me:p/w@host/a", "https://host/a"),
        ("https://TOKEN@host/a", "https://host/a"),
        ("https://me:@host/a", "https://host/a"),
        ("https://@host/a", "https://host/a"),
        ("ssh://me:pw@host/a", "ssh://host/a"),
        (
            "https://host/a?id=3&private_token=pw",
            "https://host/a?id=3&private_token=",
        ),
    ] {
        assert_eq!(public_url(url), public);
        assert_eq!(public_url(public), public);
    }
    for plain in [
        "ssh://git@host/a",
        "git@host:a",
        "https://a.org:8443/a@b?raw=true",
        "http://[::1]:80/a@b",
    ] {
        assert_eq!(public_url(plain), plain);
    }
    assert!(!holds_secret(
        "curl https://$USER:$PASSWORD@host https://me@host https://firstname.lastname2@host"
    ));
}

#[test]
fn a_comment_or_an_unused_url_loses_its_secret_too() {
    for (text, public) in [
        (
            "# was https://ghp_0123456789abcdef@host/a",
            "# was https://host/a",
        ),
        ("x = 'https://me:p,w@host/a',", "x = 'https://host/a',"),
        (
            "see https://me:a,b@one/a,https://you:c@two/b, too",
            "see https://one/a,https://two/b, too",
        ),
        ("https://host/a?token=a,b", "https://host/a?token="),
        (
            "ssh://git@host/a https://me@host/a",
            "ssh://git@host/a https://me@host/a",
        ),
    ] {
        assert_eq!(Secrets::find([], &[text]).hide(text), public);
    }
}
