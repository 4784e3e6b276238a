//! A recipe's mistake as one line, with its place in the user's own file.

use rstore_core::Advice;
use starlark::ErrorKind;
use starlark::codemap::FileSpan;

use super::limits::{Limits, MAX_DEPTH, MAX_VALUE_DEPTH};
use super::parse::place;
use crate::{Error, Graph, Help, Project, Template, did_you_mean};

pub(crate) fn report(
    error: &starlark::Error,
    limits: &Limits,
    is_users: &dyn Fn(&str) -> bool,
    project: &Project,
    graph: &Graph,
) -> Error {
    let (cause, mut hint) = cause(error, limits);
    let by_name = |input| match graph.contains(input) {
        true => format!("{{{}}}", graph[input].name),
        false => Template::marker(input),
    };
    let cause = Template::new(cause).render(&by_name);
    let cause = Vec::from_iter(cause.lines().map(str::trim)).join(" ");

    // From the outermost call to the fault, each with the function that is called there.
    let frames = error.call_stack().frames.iter();
    let calls = frames.filter_map(|it| Some((it.location.as_ref()?, it.name.as_str())));
    let mut trail: Vec<(&FileSpan, &str)> = calls.collect();
    trail.extend(error.span().map(|span| (span, "")));
    trail.dedup_by_key(|(span, _)| *span);
    let is_own = |(span, _): &(&FileSpan, &str)| is_users(span.filename());
    let is_meant = matches!(error.kind(), ErrorKind::Fail(_));

    let problem = match (trail.iter().rposition(is_own), trail.last()) {
        (Some(at), Some((last, _))) => {
            let (span, called) = trail[at];
            let mut problem = format!("{}: {cause}", place(span));
            if let Some((inside, _)) = trail.get(at + 1) {
                problem = format!("{}: {called}: {cause}", place(span));
                let help = format!("`rstore show {}` describes it", inside.filename());
                hint = hint.or(Some(match is_meant {
                    true => help,
                    false => format!("an argument was of no use at {}; {help}", place(last)),
                }));
            } else if let Some((cause, advice)) = wrong_call(&cause, called, project) {
                problem = format!("{}: {cause}", place(span));
                hint = hint.or(advice);
            } else if let Some((name, label)) = unloaded(error, &cause, project) {
                problem = format!("{}: `{name}` is not loaded", place(span));
                hint = Some(format!("begin the file with load({label:?}, {name:?})"));
            } else {
                hint = hint.or_else(|| shell_braces(error, &cause));
            }
            let first = trail.iter().find(|it| is_own(it)).map(|it| place(it.0));
            match first.filter(|first| *first != place(span)) {
                Some(first) => format!("{problem} (reached from {first})"),
                None => problem,
            }
        }
        (None, Some((last, _))) if !is_meant => format!("{}: {cause}", place(last)),
        _ => cause,
    };
    match hint {
        Some(hint) => Error::Advised { problem, hint },
        None => Error::Recipe(problem),
    }
}

/// The cause and a hint, if the arguments of a call do not fit its function.
fn wrong_call(cause: &str, called: &str, project: &Project) -> Option<(String, Option<String>)> {
    let (what, function) = match cause.rsplit_once(" for call to ") {
        Some((what, function)) => (what, function.trim_matches('`')),
        None if cause.starts_with("Type of parameter") => (cause, called),
        None => return None,
    };
    // Starlark calls a recipe's function `FILE.NAME`.
    let (place, name) = function.rsplit_once('.').unwrap_or((function, function));
    let help = match place.starts_with('@') {
        true => project.help(place).ok(),
        false => Help::of_function(function),
    };
    let definition = help.and_then(|it| it.definitions.into_iter().find(|it| it.name == name));
    let show = (definition.as_ref()).map(|_| format!("`rstore show {place}` describes it"));
    if !what.ends_with("extra named parameter(s)") {
        return Some((format!("{what} for call to `{name}`"), show));
    }
    let typed = what.split('`').nth(1)?;
    let near =
        definition.and_then(|it| did_you_mean(typed, it.parameters.iter().map(String::as_str)));
    Some((format!("{name} takes no argument `{typed}`"), near.or(show)))
}

/// An unknown name that a `load` would give, with the label to load it from.
fn unloaded<'a>(
    error: &starlark::Error,
    cause: &'a str,
    project: &Project,
) -> Option<(&'a str, String)> {
    let is_unknown = matches!(error.kind(), ErrorKind::Scope(_));
    let name = cause.split('`').nth(1).filter(|_| is_unknown)?;
    Some((name, project.label_offering(name)?))
}

/// An f-string takes the braces of `${NAME}` for its own.
fn shell_braces(error: &starlark::Error, cause: &str) -> Option<String> {
    let span = error.span()?;
    let line = span.file.source_line_at_pos(span.span.begin());
    let name = cause.split('`').nth(1).unwrap_or_default();
    match error.kind() {
        ErrorKind::Scope(_) if line.contains(&format!("${{{name}}}")) => Some(format!(
            "for the shell's variable, write ${{{{{name}}}}} in an f-string"
        )),
        ErrorKind::Parser(_) if line.contains("${") => {
            Some("in an f-string, write {{ and }} for the shell's own braces".to_owned())
        }
        _ => None,
    }
}

fn cause(error: &starlark::Error, limits: &Limits) -> (String, Option<String>) {
    let said = error.without_diagnostic().to_string();
    let limit = match error.kind() {
        ErrorKind::Fail(message) => return (message.to_string().trim().to_owned(), None),
        ErrorKind::Native(inner) | ErrorKind::Other(inner)
            if let Some(ours) = inner.downcast_ref::<Error>() =>
        {
            return (said, ours.hint());
        }
        ErrorKind::StackOverflow(_) => {
            let mut last: Vec<String> = Vec::new();
            for frame in error.call_stack().frames.iter().rev().take(10) {
                let place = format!("in {}", frame.name);
                last.extend((!last.contains(&place)).then_some(place));
            }
            let last = last.join(", ");
            format!("call stack overflow: calls are nested over {MAX_DEPTH} deep, {last}")
        }
        _ if said.starts_with("Execution duration limit") => {
            format!("evaluating takes over {} steps", limits.steps)
        }
        _ if said.starts_with("Heap memory limit") => {
            format!("the heap is over {}", limits.heap_in_words())
        }
        _ if said == "Too many recursion levels" => {
            format!("values that are nested over {MAX_VALUE_DEPTH} deep cannot be compared")
        }
        _ => return (said, None),
    };
    (limit, None)
}
