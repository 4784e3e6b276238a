//! Makes a script stop at the failures that `sh -e` passes over: inside a pipeline, in `a && b`
//! and in `! a`. Text is only added, on the lines that it concerns.

use rstore_derivations::Conventions;
use tree_sitter::{Node, Parser};

/// A plain command's failure is one that `-e` does act on.
const STOP: &str = "(exit $?)";
/// Around a pipeline's writer. A reader that has seen enough, such as `head`, kills it with
/// SIGPIPE. A trap passes over that without switching `-e` off, as `||` would.
const UNLESS_CUT_OFF: [&str; 2] = [" ( trap '[ $? != 141 ] || exit 0' EXIT; ( ", " ) ) "];
/// In `if cc -bad 2>&1 | grep -q unknown`, the answer is the reader's.
const WHATEVER_ITS_STATUS: [&str; 2] = ["{ ", " || :; } "];

const TESTS: [&str; 8] = [
    "[ ",
    "[[ ",
    "((",
    "test ",
    "grep -q",
    "cmp -s",
    "command -v ",
    "which ",
];
const JUMPS: [&str; 5] = ["exit", "return", "continue", "break", "false"];
const BODIES: [&str; 8] = [
    "program",
    "compound_statement",
    "subshell",
    "do_group",
    "if_statement",
    "elif_clause",
    "else_clause",
    "case_item",
];
/// The grammar hangs redirections on whole lists, so one chain of commands may span all of these.
const CHAINS: [&str; 4] = [
    "list",
    "pipeline",
    "redirected_statement",
    "heredoc_redirect",
];

struct Rewrite<'a> {
    text: &'a str,
    is_check: bool,
    additions: Vec<(usize, String)>,
}

/// The text to run, or the number of the line from which it cannot be read.
pub(crate) fn script(
    text: &str,
    conventions: Conventions,
    is_check: bool,
) -> Result<String, usize> {
    if conventions == Conventions::FIRST {
        return Ok(text.to_owned());
    }
    let mut parser = Parser::new();
    let language = tree_sitter_bash::LANGUAGE.into();
    parser
        .set_language(&language)
        .expect("the two crates' versions fit");
    // The grammar wants every line ended.
    let text = &format!("{text}\n");
    let tree = parser.parse(text, None).expect("nothing cancels it");
    let mut rewrite = Rewrite {
        text,
        is_check,
        additions: vec![(0, "set -o pipefail; ".to_owned())],
    };
    let root = tree.root_node();
    let statements = children(root).into_iter();
    // Where the grammar gives up, what it could not join lies loose among the statements.
    let is_bad =
        |it: &Node<'_>| it.has_error() || !(it.is_named() || matches!(it.kind(), ";" | "&"));
    let (sound, rest): (Vec<_>, _) = match statements.clone().find(is_bad) {
        Some(bad) => (statements.take_while(|it| *it != bad).collect(), Some(bad)),
        None => (statements.collect(), None),
    };
    // The shell may know better, so that matters only where a failure could slip through.
    if let Some(bad) = rest
        && ["&&", "! "]
            .iter()
            .any(|sign| text[bad.start_byte()..].contains(sign))
    {
        return Err(bad.start_position().row + 1);
    }
    // No recursion: the nesting is the user's.
    let mut waiting: Vec<_> = sound.into_iter().rev().map(|node| (node, true)).collect();
    while let Some((node, is_statement)) = waiting.pop() {
        rewrite.visit(node, is_statement);
        let is_body = BODIES.contains(&node.kind());
        waiting.extend(
            children(node)
                .into_iter()
                .rev()
                .map(|child| (child, is_body)),
        );
    }
    // Of two that end at one place, the inner was seen last and closes first.
    let closes = |addition: &str| {
        !addition
            .trim_start_matches(' ')
            .starts_with(['{', '(', 's'])
    };
    let mut additions: Vec<_> = rewrite.additions.into_iter().enumerate().collect();
    additions.sort_by_key(|(seen, (at, addition))| {
        (
            *at,
            if closes(addition) {
                -(*seen as isize)
            } else {
                *seen as isize
            },
        )
    });
    let mut result = text.clone();
    for (_, (at, addition)) in additions.into_iter().rev() {
        result.insert_str(at, &addition);
    }
    Ok(result)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn last_leaf(mut node: Node<'_>) -> Node<'_> {
    while let Some(last) = children(node).pop() {
        node = last;
    }
    node
}

fn is_test(command: &str) -> bool {
    let command = command.strip_prefix("! ").unwrap_or(command);
    TESTS.iter().any(|test| command.starts_with(test))
}

/// As in `grep bad log && { echo found; exit 1; }`.
fn ends_in_a_jump(command: &str) -> bool {
    let last = command.trim_end_matches(['}', ')', ';', ' ', '\t', '\n']);
    let last = last.rsplit([';', '\n', '{']).next().unwrap_or_default();
    last.split_whitespace()
        .next()
        .is_some_and(|word| JUMPS.contains(&word))
}

/// The command that a chain ends in, and whether `!` stands before it.
fn last_command(mut node: Node<'_>) -> Option<(Node<'_>, bool)> {
    let mut is_negated = false;
    loop {
        is_negated |= node.kind() == "negated_command";
        node = match node.kind() {
            "redirected_statement" => node.child_by_field_name("body")?,
            "list" | "pipeline" | "negated_command" => children(node).pop()?,
            _ => return Some((node, is_negated)),
        };
    }
}

fn is_a_condition(mut node: Node<'_>) -> bool {
    while let Some(parent) = node.parent() {
        match parent.kind() {
            "while_statement" => return true,
            "if_statement" | "elif_clause" => {
                let mut later = children(parent).into_iter().skip_while(|it| *it != node);
                return later.any(|it| it.kind() == "then");
            }
            kind if CHAINS.contains(&kind) || kind == "negated_command" => node = parent,
            _ => break,
        }
    }
    false
}

impl Rewrite<'_> {
    fn visit(&mut self, node: Node<'_>, is_statement: bool) {
        if node.kind() == "|" && node.parent().is_some_and(|it| it.kind() == "pipeline") {
            self.spare_writer(node);
        } else if is_statement
            && (CHAINS.contains(&node.kind()) || node.kind() == "negated_command")
            && node.next_sibling().is_none_or(|next| next.kind() != "&")
        {
            self.stop_after(node);
        }
    }

    fn spare_writer(&mut self, pipe: Node<'_>) -> Option<()> {
        let (before, pipeline) = (pipe.prev_named_sibling()?, pipe.parent()?);
        let (writer, _) = last_command(before)?;
        let is_negated = last_command(pipeline.named_child(0)?)?.1
            || pipeline
                .parent()
                .is_some_and(|it| it.kind() == "negated_command");
        let [open, close] = match is_negated || is_a_condition(pipeline) {
            true => WHATEVER_ITS_STATUS,
            false => UNLESS_CUT_OFF,
        };
        self.additions.push((writer.start_byte(), open.to_owned()));
        self.additions.push((pipe.start_byte(), close.to_owned()));
        Some(())
    }

    fn stop_after(&mut self, statement: Node<'_>) {
        // Where each command starts and ends, and whether `&&` leads to the last.
        let (mut bounds, mut ends_in_and) = (vec![statement.byte_range()], false);
        let mut waiting = vec![statement];
        while let Some(node) = waiting.pop() {
            if CHAINS.contains(&node.kind()) {
                waiting.extend(children(node).into_iter().rev());
            } else if matches!(node.kind(), "&&" | "||") {
                ends_in_and = node.kind() == "&&";
                bounds.last_mut().expect("it starts with one").end = node.start_byte();
                bounds.push(node.end_byte()..statement.end_byte());
            }
        }
        let trimmed = |range: &std::ops::Range<usize>| {
            self.text[range.clone()].trim_start_matches([' ', '\t', '\n', '\\'])
        };
        let commands: Vec<&str> = bounds.iter().map(trimmed).collect();
        let last = commands[commands.len() - 1];
        if !(ends_in_and || last.starts_with("! ")) || ends_in_a_jump(last) {
            return;
        }
        // A here-document's last line holds nothing else.
        let ends_a_line = last_leaf(statement).kind() == "heredoc_end";
        let stop = format!("{}{STOP}", if ends_a_line { "\n" } else { "; " });
        let end = statement.start_byte() + self.text[statement.byte_range()].trim_end().len();
        // In a phase, `[ -e f ] && rm f` is an `if`. In a check, every test is one that must hold.
        let conditions = commands.iter().take_while(|it| is_test(it)).count();
        if self.is_check || conditions == 0 || conditions == commands.len() {
            self.additions.push((end, stop));
        } else if conditions + 1 < commands.len() || last.starts_with("! ") {
            let start = bounds[conditions].end - commands[conditions].len();
            self.additions.push((start, "{ ".to_owned()));
            self.additions.push((end, format!("{stop}; }}")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What it prints, with `+` if it reaches its end.
    fn run(shell: &[&str], text: &str, is_check: bool) -> String {
        let text = script(&format!("{text}\nprintf +"), Conventions::STRICT, is_check).unwrap();
        let ran = std::process::Command::new(shell[0])
            .args(&shell[1..])
            .args(["-ec", &text])
            .output();
        let ran = ran.expect("the shell is there: apt-get install busybox-static");
        assert_eq!(String::from_utf8_lossy(&ran.stderr), "", "{text}");
        String::from_utf8(ran.stdout).unwrap()
    }

    #[test]
    fn scripts_are_strict_in_bash() {
        a_failure_anywhere_stops_a_script_and_nothing_else_does(&["bash"]);
        a_leading_test_is_a_condition_in_a_phase_and_a_claim_in_a_check(&["bash"]);
    }

    #[test]
    fn scripts_are_strict_in_busybox() {
        a_failure_anywhere_stops_a_script_and_nothing_else_does(&["busybox", "sh"]);
        a_leading_test_is_a_condition_in_a_phase_and_a_claim_in_a_check(&["busybox", "sh"]);
    }

    fn a_failure_anywhere_stops_a_script_and_nothing_else_does(shell: &[&str]) {
        for (text, expected) in [
            ("false | cat", ""),
            ("true | false | cat > /dev/null", ""),
            ("x=$(false | cat)", ""),
            ("f() { false; printf no; }; f | cat", ""),
            ("(false; printf no) | cat", ""),
            ("false && printf no", ""),
            ("true && false && printf no # why", ""),
            ("false &&\n  printf no", ""),
            ("false && printf no > /dev/null; printf no", ""),
            ("false && printf no 2>&1 | cat", ""),
            ("false || false && printf no", ""),
            ("! true", ""),
            ("! yes | grep -q y", ""),
            ("true && ! true", ""),
            ("for i in 1 2; do false && printf no; printf no; done", ""),
            ("if true; then false && true; fi", ""),
            ("case a in a) false && true;; esac", ""),
            ("f() { false && true; true; }; f", ""),
            ("false && cat <<END\nno\nEND", ""),
            ("false <<END && printf no\nno\nEND", ""),
            ("[ a ] && false && printf no", ""),
            ("[ a = b ] && [ a ]", ""),
            ("printf a && printf b", "ab+"),
            ("false && printf no || printf a", "a+"),
            ("yes | head -n1", "y\n+"),
            ("printf %s \"$(yes 2>&1 | cat | head -n1)\"", "y+"),
            ("A=b printenv A \\\n  | cat |\n cat", "b\n+"),
            ("! false", "+"),
            ("g() { f | cat; }; f() { false; printf no; }; g", ""),
            ("f() { false; printf no; }; name=f; $name | cat", ""),
            ("! (echo a; false) | grep -q a", ""),
            ("(exit 3) | cat || printf $?", "3+"),
            (
                "(yes) | head -n1; while :; do echo a; done | head -n1",
                "y\na\n+",
            ),
            (
                "if (echo a; false) | cat | grep -q a; then printf a; fi",
                "a+",
            ),
            (
                "if false; then :; elif false | true; then false | true; fi",
                "",
            ),
            ("until false | true; do printf no; break; done", "+"),
            ("if false && true; then printf no; fi", "+"),
            ("while false && true; do :; done", "+"),
            ("f() { false && true; }; f || printf a", "a+"),
            ("false && { printf no; exit 1; }", "+"),
            ("for i in 1; do false && continue; printf a; done", "a+"),
            ("true && true &\nwait", "+"),
            ("printf %s 'a && b | c'", "a && b | c+"),
            ("cat <<'END'\nfalse && a | b\nEND", "false && a | b\n+"),
            ("cat <<END | cat && printf b\na\nEND", "a\nb+"),
            ("case b in a|b) printf é | cat;; esac", "é+"),
        ] {
            assert_eq!(
                [run(shell, text, false), run(shell, text, true)],
                [expected; 2],
                "{text}"
            );
        }
    }

    fn a_leading_test_is_a_condition_in_a_phase_and_a_claim_in_a_check(shell: &[&str]) {
        for text in [
            "[ -e /nothing ] && printf no",
            "test a = b && true && printf no",
        ] {
            assert_eq!(
                [run(shell, text, false), run(shell, text, true)],
                ["+", ""],
                "{text}"
            );
        }
    }

    #[test]
    fn what_cannot_be_read_is_refused_only_where_it_could_hide_a_failure() {
        let read = |text| script(text, Conventions::STRICT, false);
        assert_eq!(read("true\ntrue )\nfalse && true"), Err(2));
        assert!(read("true && true\ntrue )").is_ok());
    }

    #[test]
    fn every_built_in_script_can_be_read_and_is_still_shell_text() {
        use rstore_derivations::{Options, Origin, evaluate};

        let options = Options {
            gfx: Some("gfx90a".parse().unwrap()),
            ..Options::default()
        };
        let recipes = evaluate(&Origin::BuiltIn, &options).unwrap();
        let tops = Vec::from_iter(recipes.packages.values().copied());
        let mut all = String::new();
        for drv in recipes.graph.in_order(&tops) {
            let Some(build) = recipes.graph[drv].as_build() else {
                continue;
            };
            for text in build
                .phases
                .iter()
                .map(|it| &it.script)
                .chain(build.checks.values())
            {
                let text = text.render(&|input| format!("/{input}"));
                all += &script(&text, Conventions::STRICT, true).expect(&text);
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, all).unwrap();
        let parsed = std::process::Command::new("bash")
            .arg("-n")
            .arg(file.path())
            .status();
        assert!(parsed.unwrap().success());
    }
}
