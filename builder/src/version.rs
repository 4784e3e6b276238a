//! Telling whether a version is one of a series.

/// By whole parts: 6.4.1 is of 6.4, and 6.40 is not.
pub(crate) fn is_of(version: &str, series: &str) -> bool {
    let rest = version.strip_prefix(series);
    rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}
