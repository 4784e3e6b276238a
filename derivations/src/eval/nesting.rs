//! Refusing code that nests too deeply for Starlark's compiler, which recurses.

use anyhow::bail;
use starlark::syntax::Dialect;
use starlark_syntax::codemap::CodeMap;
use starlark_syntax::lexer::{Lexer, Token};

const MAX_NESTING: usize = 5000;

/// Upper bounds on the depth of what lies between one pair of brackets.
#[derive(Default)]
struct Group {
    /// Each token since the last comma may nest the rest, as in `a + a + a`.
    item: usize,
    deepest_item: usize,
    /// These nest across commas and lines.
    keywords: usize,
}

impl Group {
    fn depth(&self) -> usize {
        self.item.max(self.deepest_item) + self.keywords
    }
}

pub(crate) fn check(name: &str, text: &str, dialect: &Dialect) -> anyhow::Result<()> {
    let (mut outer, mut group) = (Vec::new(), Group::default());
    let map = CodeMap::new(name.to_owned(), text.to_owned());
    // The parser reports what the lexer cannot read.
    for (start, token, _) in Lexer::new(text, dialect, map).map_while(Result::ok) {
        match token {
            Token::OpeningRound | Token::OpeningSquare | Token::OpeningCurly => {
                outer.push(std::mem::take(&mut group));
            }
            Token::ClosingRound | Token::ClosingSquare | Token::ClosingCurly => {
                let inner = std::mem::replace(&mut group, outer.pop().unwrap_or_default());
                group.item += inner.depth() + 1;
            }
            Token::Comma | Token::Newline => {
                group.deepest_item = group.deepest_item.max(std::mem::take(&mut group.item));
            }
            Token::Elif | Token::Lambda => group.keywords += 1,
            Token::For if !outer.is_empty() => group.keywords += 1,
            Token::Comment(_) | Token::Dedent => {}
            _ => group.item += 1,
        }
        if outer.len() + group.depth() > MAX_NESTING {
            let line = text.bytes().take(start).filter(|byte| *byte == b'\n');
            let line = line.count() + 1;
            bail!("{name}:{line}: this nests or chains over {MAX_NESTING} terms; split it up");
        }
    }
    Ok(())
}
