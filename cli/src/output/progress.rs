//! Shows a builder's events: a live line for each task on a terminal, plain lines elsewhere.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use rstore_builder::{Activity, Event, Progress, TaskId};
use rstore_derivations::Derivation;

use crate::output::forecast::say_total;
use crate::output::{duration, joined, say, size};

/// How often a log file gets a line for a count that keeps moving.
const PLAIN_INTERVAL: Duration = Duration::from_secs(60);
const BAR_WIDTH: u64 = 20;

#[derive(Default)]
pub struct Display {
    bars: MultiProgress,
    lines: Mutex<HashMap<TaskId, Line>>,
    /// The time that each build has yet to take, and its whole estimate.
    ahead: Mutex<HashMap<String, (Duration, Duration)>>,
}

struct Line {
    activity: Activity,
    name: String,
    step: String,
    started: Instant,
    last_said: Instant,
    bar: ProgressBar,
}

/// The word for an activity while it runs, and when it is done.
fn words(activity: Activity) -> (&'static str, &'static str) {
    match activity {
        Activity::Download => ("downloading", "downloaded"),
        Activity::Unpack => ("unpacking", "unpacked"),
        Activity::Check => ("checking", "checked"),
        Activity::Build => ("building", "built"),
    }
}

impl Display {
    pub fn show(&self, event: Event<'_>) {
        let mut lines = self.lines.lock().expect("showing an event does not panic");
        match event {
            Event::Started {
                task,
                activity,
                name,
            } => {
                lines.insert(task, self.start(activity, name));
            }
            Event::Step { task, step } => {
                if let Some(line) = lines.get_mut(&task) {
                    step.clone_into(&mut line.step);
                    line.bar.set_message(line.step.clone());
                    self.say_if_plain(line, "");
                }
            }
            Event::Progress { task, progress } => {
                if let Some(line) = lines.get_mut(&task) {
                    let (mut count, fraction) = describe(progress);
                    if let Progress::Steps { done, total } = progress {
                        count += &self.left(line, done as f64 / total.max(1) as f64);
                    }
                    line.bar
                        .set_message(format!("{} {}{count}", line.step, bar(fraction)));
                    if line.last_said.elapsed() >= PLAIN_INTERVAL {
                        self.say_if_plain(line, &format!(" {count}"));
                    }
                }
            }
            Event::Finished { task, succeeded } => {
                if let Some(line) = lines.remove(&task) {
                    line.bar.finish_and_clear();
                    let (doing, done) = words(line.activity);
                    let took = duration(line.started.elapsed());
                    self.say(&match succeeded {
                        true => format!("{done} {} in {took}{}", line.name, self.left(&line, 1.0)),
                        false => format!("stopped {doing} {} after {took}", line.name),
                    });
                }
            }
            Event::Ahead { total, builds } => {
                say_total(&total, |it| self.say(it));
                *self.ahead() = HashMap::from_iter(
                    builds
                        .iter()
                        .map(|(name, time)| (name.to_string(), (*time, *time))),
                );
            }
            Event::Settled(name) => drop(self.ahead().remove(name.as_str())),
            Event::Ready(derivation) => self.introduce(derivation),
            Event::Reproduced(it) => self.say(&format!("{} is reproducible", it.name)),
            Event::Submitted { job, names } => {
                self.say(&format!("submitted job {job}: {}", joined(names, ", ")))
            }
            Event::Note(text) => self.say(&format!("note: {text}")),
        }
    }

    /// Says which of several possible builds this is, and what its users must know.
    fn introduce(&self, derivation: &Derivation) {
        let name = &derivation.name;
        if let Some(build) = derivation
            .as_build()
            .filter(|build| !build.variant.is_empty())
        {
            let variant = build
                .variant
                .iter()
                .map(|(key, value)| format!("{key}={value}"));
            let gfx = (!build.gfx.is_empty()).then(|| format!("gfx={}", build.gfx));
            self.say(&format!(
                "{name}: {}",
                joined(gfx.into_iter().chain(variant), " ")
            ));
        }
        if let Some(note) = derivation.meta.get("note") {
            self.say(&format!("note: {name}: {note}"));
        }
    }

    fn ahead(&self) -> MutexGuard<'_, HashMap<String, (Duration, Duration)>> {
        self.ahead.lock().expect("showing an event does not panic")
    }

    /// Notes how far a build has come, and says what is left of all if that is much.
    fn left(&self, line: &Line, done: f64) -> String {
        let mut ahead = self.ahead();
        let own = ahead
            .get_mut(&line.name)
            .filter(|_| line.activity == Activity::Build);
        let Some((left, whole)) = own else {
            return String::new();
        };
        *left = whole.mul_f64(1.0 - done.min(1.0));
        match ahead
            .values()
            .fold(Duration::ZERO, |sum, it| sum.saturating_add(it.0))
        {
            left if left.as_secs() < 60 => String::new(),
            left => format!(", about {} left", duration(left)),
        }
    }

    fn start(&self, activity: Activity, name: &str) -> Line {
        let style = ProgressStyle::with_template(
            "{spinner:.cyan} {prefix:.bold} {elapsed_precise:.dim} {wide_msg}",
        );
        let bar = ProgressBar::no_length().with_style(style.expect("the template is constant"));
        let bar = self
            .bars
            .add(bar.with_prefix(format!("{} {name}", words(activity).0)));
        if !self.bars.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Line {
            activity,
            name: name.to_owned(),
            step: String::new(),
            started: Instant::now(),
            last_said: Instant::now(),
            bar,
        }
    }

    fn say_if_plain(&self, line: &mut Line, count: &str) {
        if self.bars.is_hidden() {
            line.last_said = Instant::now();
            say(format!(
                "{} {}: {}{count}",
                words(line.activity).0,
                line.name,
                line.step
            ));
        }
    }

    fn say(&self, text: &str) {
        match self.bars.is_hidden() {
            true => say(text),
            // Work goes on when the terminal has gone.
            false => drop(self.bars.println(rstore_core::without_credentials(text))),
        }
    }
}

fn describe(progress: Progress) -> (String, Option<(u64, u64)>) {
    match progress {
        Progress::Steps { done, total } => (format!("[{done}/{total}]"), Some((done, total))),
        Progress::Bytes {
            done,
            total: Some(total),
        } => (
            format!("{} of {}", size(done), size(total)),
            Some((done, total)),
        ),
        Progress::Bytes { done, total: None } => (size(done), None),
    }
}

fn bar(fraction: Option<(u64, u64)>) -> String {
    let filled =
        fraction.and_then(|(done, total)| done.saturating_mul(BAR_WIDTH).checked_div(total));
    filled.map_or_else(String::new, |filled| {
        let filled = filled.min(BAR_WIDTH);
        format!(
            "{}{} ",
            "█".repeat(filled as usize),
            "░".repeat((BAR_WIDTH - filled) as usize)
        )
    })
}
