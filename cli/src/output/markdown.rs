//! How builds and tests went, in Markdown.

use std::time::Duration;

use rstore_builder::host;
use rstore_builder::trial::{self, Tested};

use super::{duration, joined};

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    /// The title and last lines of each failed log.
    failures: Vec<(String, Vec<String>)>,
}

/// Text that stays text in a table.
fn cell(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' => format!("\\{c}"),
        _ if c.is_control() => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

impl Report {
    fn table<const N: usize>(
        &mut self,
        head: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        self.lines.extend([
            String::new(),
            format!("| {} |", head.join(" | ")),
            format!("|{}", "---|".repeat(N)),
        ]);
        let line = |row: [String; N]| format!("| {} |", row.map(|text| cell(&text)).join(" | "));
        self.lines.extend(rows.into_iter().map(line));
    }

    fn tests(&mut self, tested: Tested) {
        let place = format!(
            "Tested on {}, with GPUs: {}.",
            tested.host,
            gpus(&tested.gpus, tested.driver.clone())
        );
        self.lines.extend([String::new(), cell(&place)]);
        self.table(["Test", "Result", "Time"], test_rows(&tested));
        let bad = tested.tests.into_iter().filter(|test| test.result.is_bad());
        self.failures
            .extend(bad.map(|test| (test.name, test.output)));
    }

    fn text(mut self) -> String {
        for (title, lines) in self.failures {
            self.lines.extend([
                String::new(),
                format!("The end of the log of {}:", cell(&title)),
                String::new(),
            ]);
            // Indented, since a log could close any fence.
            self.lines.extend(
                lines
                    .iter()
                    .flat_map(|line| line.split('\r'))
                    .map(|line| format!("    {line}")),
            );
        }
        self.lines.join("\n")
    }
}

fn gpus(found: &[String], driver: Option<String>) -> String {
    let found = if found.is_empty() {
        "none".to_owned()
    } else {
        found.join(", ")
    };
    format!(
        "{found}; driver: {}",
        driver.as_deref().unwrap_or("not loaded")
    )
}

/// Each test's name, result and time.
pub fn test_rows(tested: &Tested) -> impl Iterator<Item = [String; 3]> {
    tested.tests.iter().map(|test| {
        let took = duration(Duration::from_millis(test.milliseconds));
        [test.name.clone(), test.result.words().to_owned(), took]
    })
}

pub fn report(found: trial::Report, tested: Option<Tested>) -> String {
    let mut report = Report::default();
    report.lines.push(format!(
        "## Test report by rstore {}",
        env!("CARGO_PKG_VERSION")
    ));
    let facts = [
        ("OS", host::system()),
        ("CPU", host::processor()),
        ("GPUs", gpus(&host::gpus(), host::driver())),
        ("gfx set", joined(found.gfx, ",")),
        ("Variant", joined(found.variant, " ")),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    report.table(
        ["Of", "Value"],
        facts.map(|(name, value)| [name.to_owned(), value]),
    );
    let builds = found.builds.iter().map(|it| {
        let took = it.took.map(duration).unwrap_or_default();
        [it.name.to_string(), it.result.to_owned(), took]
    });
    report.table(["Derivation", "Result", "Time"], builds);
    let failures = found.builds.into_iter();
    report
        .failures
        .extend(failures.filter_map(|it| Some((it.name.to_string(), it.failure?))));
    match tested {
        Some(tested) => report.tests(tested),
        None => report.lines.extend([
            String::new(),
            "Nothing was tested outside the sandbox.".to_owned(),
        ]),
    }
    report.text()
}
