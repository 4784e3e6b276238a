//! Parsing recipe files.

use starlark::syntax::{AstModule, Dialect};

use super::limits::LIMITS;

/// Starlark's parser and compiler recurse on nested expressions.
const STACK: usize = 512 << 20;

pub(crate) fn parse(name: &str, text: &str) -> starlark::Result<AstModule> {
    let dialect = Dialect {
        enable_f_strings: true,
        enable_top_level_stmt: true,
        enable_keyword_only_arguments: true,
        ..Dialect::Standard
    };
    let text = text.trim_start_matches('\u{feff}');
    super::nesting::check(name, text, &dialect)?;
    AstModule::parse(name, text.to_owned(), &dialect)
}

/// Whatever parses or evaluates must run inside this.
pub(crate) fn on_deep_stack<T: Send>(
    work: impl FnOnce() -> Result<T, crate::Error> + Send,
) -> Result<T, crate::Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK);
        let thread = thread.spawn_scoped(scope, work);
        thread
            .map_err(|error| crate::Error::Recipe(format!("cannot start evaluating: {error}")))?
            .join()
            .unwrap_or_else(|panic| match panic.downcast_ref::<&str>() {
                // Starlark measures its heap between steps, and one step can ask for any amount.
                Some(&"out of memory") => Err(crate::Error::Recipe(format!(
                    "memory ran out in one step of a recipe, whose heap may hold {}",
                    LIMITS.heap_in_words()
                ))),
                _ => std::panic::resume_unwind(panic),
            })
    })
}

pub(crate) fn place(span: &starlark::codemap::FileSpan) -> String {
    let line = span.resolve_span().begin.line + 1;
    format!("{}:{line}", span.filename())
}
