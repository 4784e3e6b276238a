//! Parsing recipe files. A second thread parses the built-in ones before they are loaded.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::anyhow;
use starlark::syntax::{AstModule, Dialect};

use crate::Origin;
use crate::recipe_file::RecipeFile;

pub(crate) struct Parser {
    to_come: Sender<RecipeFile>,
    ahead: Receiver<(RecipeFile, AstModule)>,
    ready: HashMap<RecipeFile, AstModule>,
}

impl Parser {
    /// With the second thread's work, which lasts as long as the parser and is never waited for.
    pub fn new() -> (Self, impl FnOnce()) {
        let ((to_come, coming), (parsed, ahead)) = (channel::<RecipeFile>(), channel());
        let work_ahead = move || {
            let mut seen = HashSet::new();
            let new = coming.iter().filter(|file| seen.insert(file.clone()));
            // An error is found again, with its traceback, when the file is loaded.
            let mut modules = new.filter_map(|file| Some((file.clone(), parse(&file).ok()?)));
            let _ = modules.try_for_each(|module| parsed.send(module).ok());
        };
        let parser = Self {
            to_come,
            ahead,
            ready: HashMap::new(),
        };
        (parser, work_ahead)
    }

    pub fn parse(&mut self, file: &RecipeFile) -> starlark::Result<AstModule> {
        self.ready.extend(self.ahead.try_iter());
        let module = self.ready.remove(file).map_or_else(|| parse(file), Ok)?;
        for load in module.loads() {
            // A user's file may nest deeper than the second thread's stack allows.
            if let Ok(next) = file.resolve_load(load.module_id)
                && next.origin == Origin::BuiltIn
            {
                let _ = self.to_come.send(next);
            }
        }
        Ok(module)
    }
}

fn parse(file: &RecipeFile) -> starlark::Result<AstModule> {
    let name = file.to_string();
    let text = file
        .read()
        .map_err(|error| anyhow!("cannot read {name}: {error}"))?;
    let dialect = Dialect {
        enable_f_strings: true,
        enable_top_level_stmt: true,
        enable_keyword_only_arguments: true,
        ..Dialect::Standard
    };
    let text = text.trim_start_matches('\u{feff}');
    if file.origin != Origin::BuiltIn {
        crate::nesting::check(&name, text, &dialect)?;
    }
    AstModule::parse(&name, text.to_owned(), &dialect)
}
