//! When a request is made again, and after how long.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

/// In a row, with nothing gained.
const TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// For a 429 that does not say.
const USUAL_WAIT: Duration = Duration::from_secs(5);
/// Of all the waits that a server asks for.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(600);

/// Why one try gave no file.
#[derive(Debug)]
pub(crate) enum Miss {
    /// Trying again may help.
    Passing(String),
    /// It got further than any try before it.
    Cut(String),
    /// The server asks for a wait.
    Busy(String, Duration),
    Final(String),
    /// The fault is at this end, so no other place would do better.
    Local(rstore_core::Error),
}

impl From<rstore_core::Error> for Miss {
    fn from(error: rstore_core::Error) -> Self {
        Self::Local(error)
    }
}

impl Miss {
    pub fn of_status(status: StatusCode, headers: &HeaderMap) -> Self {
        let is_limit = status == StatusCode::TOO_MANY_REQUESTS;
        if !is_limit && status != StatusCode::REQUEST_TIMEOUT && !status.is_server_error() {
            return Self::Final(status.to_string());
        }
        match retry_after(headers).or(is_limit.then_some(USUAL_WAIT)) {
            Some(wait) => Self::Busy(status.to_string(), wait.max(Duration::from_secs(1))),
            None => Self::Passing(status.to_string()),
        }
    }

    pub fn after_gain(self, has_gained: bool) -> Self {
        match self {
            Self::Passing(why) if has_gained => Self::Cut(why),
            other => other,
        }
    }

    pub fn into_reason(self) -> rstore_core::Result<String> {
        match self {
            Self::Passing(why) | Self::Cut(why) | Self::Busy(why, _) | Self::Final(why) => Ok(why),
            Self::Local(error) => Err(error),
        }
    }
}

impl From<Miss> for std::io::Error {
    fn from(miss: Miss) -> Self {
        miss.into_reason().map_or_else(Self::other, Self::other)
    }
}

/// It is seconds, or a date by the server's clock.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    if let Ok(seconds) = text(RETRY_AFTER)?.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let now = date(DATE).unwrap_or_else(SystemTime::now);
    Some(date(RETRY_AFTER)?.duration_since(now).unwrap_or_default())
}

#[derive(Default)]
pub(crate) struct Patience {
    failures: u32,
    waited: Duration,
}

impl Patience {
    /// How long to pause before the next try, if there is to be one.
    pub fn after(&mut self, miss: Miss, notes: &dyn Fn(String)) -> Result<Duration, Miss> {
        match miss {
            Miss::Cut(_) => {
                *self = Self::default();
                Ok(FIRST_PAUSE)
            }
            Miss::Passing(_) if self.failures + 1 < TRIES => {
                self.failures += 1;
                Ok(FIRST_PAUSE * 3u32.pow(self.failures - 1))
            }
            Miss::Busy(why, wait) => {
                self.waited = self.waited.saturating_add(wait);
                if self.waited > MAX_WAIT {
                    return Err(Miss::Final(format!(
                        "{why}; it asks for {} seconds more, and the limit is {} minutes in all",
                        wait.as_secs(),
                        MAX_WAIT.as_secs() / 60
                    )));
                }
                notes(format!(
                    "waiting {}s, as the server asks: {why}",
                    wait.as_secs()
                ));
                Ok(wait)
            }
            other => Err(other),
        }
    }
}

pub(crate) fn patiently<T>(
    notes: &dyn Fn(String),
    mut attempt: impl FnMut() -> Result<T, Miss>,
) -> Result<T, Miss> {
    let mut patience = Patience::default();
    loop {
        match attempt() {
            Ok(done) => return Ok(done),
            Err(miss) => std::thread::sleep(patience.after(miss, notes)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(patience: &mut Patience, status: u16, retry_after: &str) -> Result<u64, String> {
        let mut headers = HeaderMap::new();
        headers.insert(DATE, "Mon, 01 Jan 2001 00:00:00 GMT".parse().unwrap());
        headers.insert(RETRY_AFTER, retry_after.parse().unwrap());
        let miss = Miss::of_status(status.try_into().unwrap(), &headers);
        let pause = patience.after(miss, &drop).map(|pause| pause.as_secs());
        pause.map_err(|miss| miss.into_reason().unwrap())
    }

    #[test]
    fn a_server_is_waited_for_as_it_asks_up_to_a_limit() {
        let patience = &mut Patience::default();
        assert_eq!(pause(patience, 429, "6"), Ok(6));
        assert_eq!(pause(patience, 429, "0"), Ok(1));
        assert_eq!(pause(patience, 429, "soon"), Ok(5));
        assert_eq!(
            pause(patience, 503, "Mon, 01 Jan 2001 00:05:00 GMT"),
            Ok(300)
        );
        assert_eq!(pause(patience, 404, "6"), Err("404 Not Found".into()));
        for wait in [300, u64::MAX] {
            let refusal = pause(patience, 503, &wait.to_string()).unwrap_err();
            assert!(refusal.contains("10 minutes"), "{refusal}");
        }
    }

    #[test]
    fn only_tries_that_gain_nothing_count() {
        let mut patience = Patience::default();
        let goes_on = [false, false, false, true, false, false, false, false].map(|has_gained| {
            let miss = Miss::Passing(String::new()).after_gain(has_gained);
            patience.after(miss, &drop).is_ok()
        });
        assert_eq!(goes_on.iter().position(|it| !it), Some(7));
    }
}
