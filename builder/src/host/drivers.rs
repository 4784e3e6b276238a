//! Which releases of the amdgpu driver serve which versions of ROCm. A new one is a new row.

use std::fmt;
use std::ops::RangeInclusive;

/// The first two numbers of a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Series(pub u32, pub u32);

/// The kernel shows the module's number, which is not that of the driver's release.
const MODULES: [(&str, Series); 8] = [
    ("6.8.5", Series(6, 2)),
    ("6.10.5", Series(6, 3)),
    ("6.12.12", Series(6, 4)),
    ("6.14.14", Series(30, 10)),
    ("6.16.6", Series(30, 20)),
    ("6.16.13", Series(30, 30)),
    ("6.19.14", Series(31, 40)),
    ("7.1.3", Series(31, 50)),
];

pub(super) struct Window {
    rocm: RangeInclusive<Series>,
    pub drivers: RangeInclusive<Series>,
    /// The first driver that is known to have dropped it. Other later ones are unknown.
    dropped_by: Option<Series>,
    is_radeon_only: bool,
}

const fn window(
    rocm: RangeInclusive<Series>,
    drivers: RangeInclusive<Series>,
    dropped_by: Option<Series>,
) -> Window {
    Window {
        rocm,
        drivers,
        dropped_by,
        is_radeon_only: false,
    }
}

/// From AMD's compatibility matrix of 10.0 and its list for 10.2. The first row that fits counts.
#[rustfmt::skip]
static WINDOWS: [Window; 9] = [
    window(Series(6, 0)..=Series(6, 0), Series(6, 2)..=Series(6, 2), Some(Series(6, 3))),
    window(Series(6, 1)..=Series(6, 1), Series(6, 2)..=Series(6, 4), Some(Series(30, 10))),
    window(Series(6, 2)..=Series(6, 2), Series(6, 2)..=Series(30, 10), Some(Series(30, 20))),
    window(Series(6, 3)..=Series(6, 4), Series(6, 2)..=Series(30, 30), Some(Series(31, 40))),
    window(Series(7, 0)..=Series(7, 0), Series(6, 2)..=Series(31, 50), None),
    window(Series(7, 1)..=Series(7, 2), Series(6, 4)..=Series(31, 50), None),
    window(Series(7, 14)..=Series(10, 0), Series(30, 10)..=Series(31, 50), None),
    Window { is_radeon_only: true, ..window(Series(10, 2)..=Series(10, 2), Series(31, 40)..=Series(31, 70), None) },
    window(Series(10, 2)..=Series(10, 2), Series(30, 30)..=Series(31, 70), None),
];

impl Series {
    pub fn of_version(text: &str) -> Option<Self> {
        let mut numbers = text.split(['.', '-']).map(|it| it.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }

    /// Newer modules spell the release out in a fourth field, as 31600000 for 31.60.
    pub fn of_module(module: &str) -> Option<Self> {
        let fields = Vec::from_iter(module.split(['.', '-']));
        let spelt = fields.get(3).filter(|field| field.len() == 8);
        if let Some(number) = spelt.and_then(|field| field.parse::<u32>().ok()) {
            return Some(Self(number / 1_000_000, number / 10_000 % 100));
        }
        let number = fields.get(..3)?.join(".");
        let known = MODULES.iter().find(|(known, _)| *known == number);
        known.map(|(_, release)| *release)
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Window {
    pub fn of(rocm: Series, is_radeon: bool) -> Option<&'static Self> {
        let mut rows = WINDOWS.iter();
        rows.find(|row| row.rocm.contains(&rocm) && (is_radeon || !row.is_radeon_only))
    }

    /// None if AMD had not said.
    pub fn admits(&self, driver: Series) -> Option<bool> {
        let is_dropped = self.dropped_by.is_some_and(|first| driver >= first);
        let is_judged = driver <= *self.drivers.end() || is_dropped;
        is_judged.then(|| self.drivers.contains(&driver))
    }
}

#[test]
fn the_windows_say_what_amds_matrix_says_by_driver() {
    let series = |text| Series::of_version(text).unwrap();
    for (module, oldest, newest) in [
        ("6.8.5", "6.0", "7.0"),
        ("6.10.5", "6.1", "7.0"),
        ("6.12.12", "6.1", "7.2"),
        ("6.14.14", "6.2", "10.0"),
        ("6.16.6", "6.3", "10.0"),
        ("6.16.13", "6.3", "10.2"),
        ("6.19.14.31400100", "7.0", "10.2"),
        ("7.1.3", "7.0", "10.2"),
    ] {
        let driver = Series::of_module(module).unwrap();
        for rocm in "6.0 6.1 6.2 6.3 6.4.3 7.0 7.1 7.2.4 7.14 10.0 10.2.0".split(' ') {
            let is_inside = (series(oldest)..=series(newest)).contains(&series(rocm));
            let verdict = Window::of(series(rocm), false).unwrap().admits(driver);
            assert_eq!(verdict, Some(is_inside), "{rocm} on {module}");
        }
    }
    assert_eq!(Series::of_module("7.1.9.31600000"), Some(Series(31, 60)));
    for unknown in ["", "6", "6.16.130", "7.1.9", "that of Linux 6.12.12"] {
        assert_eq!(Series::of_module(unknown), None);
    }
}
