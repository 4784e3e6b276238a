//! What recipe files and the engine offer, in their own words.

use std::collections::HashMap;

use serde::Serialize;
use starlark::docs::{DocItem, DocMember, DocParam, FmtParam};
use starlark::environment::Globals;
use starlark::syntax::AstModule;
use starlark_syntax::syntax::ast::{AssignTarget, AstLiteral, AstStmt, Expr, Stmt};

use super::parse::parse;
use super::recipe_file::RecipeFile;
use crate::{Error, Project};

/// How far a name is followed through files that only pass it on.
const MAX_HOPS: usize = 4;
const WIDTH: usize = 88;

#[derive(Debug, Default, Serialize)]
pub struct Help {
    pub about: String,
    pub definitions: Vec<Definition>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Definition {
    pub name: String,
    /// A function's signature, or a constant as it is written.
    pub code: String,
    pub about: String,
    pub parameters: Vec<String>,
}

pub(crate) fn of_file(project: &Project, file: &RecipeFile) -> Result<Help, Error> {
    follow(project, file, MAX_HOPS)
}

fn follow(project: &Project, file: &RecipeFile, hops: usize) -> Result<Help, Error> {
    let text = project.read(file)?.ok_or_else(|| project.no_such(file))?;
    let module = parse(&project.name_of(file), &text).map_err(|error| {
        let place = error.span().map(super::parse::place).unwrap_or_default();
        Error::Recipe(format!("{place}: {}", error.without_diagnostic()))
    })?;
    let mut loaded: HashMap<&str, (&str, &str)> = HashMap::new();
    let elsewhere = |(label, name): (&str, &str)| {
        let other = file.resolve_load(label).ok().filter(|_| hops > 0)?;
        let theirs = follow(project, &other, hops - 1).ok()?.definitions;
        theirs.into_iter().find(|it| it.name == name)
    };
    let mut definitions = Vec::new();
    for statement in statements(module.statement()) {
        match &statement.node {
            Stmt::Load(load) => loaded.extend(load.args.iter().map(|it| {
                let place = (load.module.node.as_str(), it.their.node.as_str());
                (it.local.ident.as_str(), place)
            })),
            Stmt::Def(def) => definitions.push(Definition {
                name: def.name.ident.clone(),
                code: signature(
                    &def.name.ident,
                    def.params.iter().map(|it| written(&module, it.span)),
                ),
                about: docstring(&def.body),
                parameters: (def.params.iter().filter_map(|it| it.ident()))
                    .map(|name| name.ident.clone())
                    .collect(),
            }),
            Stmt::Assign(assign) if let AssignTarget::Identifier(name) = &assign.lhs.node => {
                let passed_on = match &assign.rhs.node {
                    Expr::Identifier(other) => loaded.get(other.ident.as_str()).copied(),
                    _ => None,
                };
                let passed_on = passed_on.and_then(elsewhere).map(|it| Definition {
                    code: it.code.replacen(&it.name, &name.ident, 1),
                    name: name.ident.clone(),
                    ..it
                });
                definitions.push(passed_on.unwrap_or_else(|| Definition {
                    name: name.ident.clone(),
                    code: written(&module, statement.span),
                    about: String::new(),
                    parameters: Vec::new(),
                }));
            }
            _ => {}
        }
    }
    definitions.retain(|it| !it.name.starts_with('_'));
    Ok(Help {
        about: docstring(module.statement()),
        definitions,
    })
}

pub(crate) fn of_function(globals: &Globals, name: &str) -> Option<Help> {
    let parameter = |parameter: FmtParam<&DocParam>| match parameter {
        FmtParam::Regular(it) => match it.default_value.as_deref() {
            Some(default) => format!("{} = {default}", it.name),
            None => it.name.clone(),
        },
        FmtParam::Args(it) => format!("*{}", it.name),
        FmtParam::Kwargs(it) => format!("**{}", it.name),
        FmtParam::Slash => "/".to_owned(),
        FmtParam::Star => "*".to_owned(),
    };
    let members = globals.documentation().members;
    let DocItem::Member(DocMember::Function(function)) = members.get(name)? else {
        return None;
    };
    let docs = function.docs.clone().unwrap_or_default();
    let about = format!("{}\n\n{}", docs.summary, docs.details.unwrap_or_default());
    let definition = Definition {
        name: name.to_owned(),
        code: signature(name, function.params.fmt_params().map(parameter)),
        about: about.trim().to_owned(),
        parameters: (function.params.regular_params().map(|it| it.name.clone())).collect(),
    };
    Some(Help {
        about: String::new(),
        definitions: vec![definition],
    })
}

fn statements(block: &AstStmt) -> Vec<&AstStmt> {
    match &block.node {
        Stmt::Statements(inner) => inner.iter().flat_map(statements).collect(),
        _ => vec![block],
    }
}

fn written(module: &AstModule, span: starlark::codemap::Span) -> String {
    module.file_span(span).source_span().replace('\r', "")
}

fn signature(name: &str, parameters: impl Iterator<Item = String>) -> String {
    let parameters: Vec<String> = parameters.collect();
    let line = format!("{name}({})", parameters.join(", "));
    match line.len() <= WIDTH {
        true => line,
        false => format!("{name}(\n    {},\n)", parameters.join(",\n    ")),
    }
}

/// Less the indentation that its later lines share.
fn docstring(block: &AstStmt) -> String {
    let text = match statements(block).first().map(|first| &first.node) {
        Some(Stmt::Expression(it)) if let Expr::Literal(AstLiteral::String(text)) = &it.node => {
            &text.node
        }
        _ => return String::new(),
    };
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let later = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    let margin = later.map(indent).min().unwrap_or(0);
    let lines = text.lines().map(|line| &line[margin.min(indent(line))..]);
    Vec::from_iter(lines).join("\n").trim().to_owned()
}
