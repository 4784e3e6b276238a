//! The manual's command reference is the program's own help.

use std::process::Command;

fn section(words: &[&str], page: &mut String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rstore"));
    let help = command.args(words).arg("-h").output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    let mut parts: Vec<&str> = help.trim_end().split("\n\n").collect();
    parts.retain(|part| words.is_empty() || !part.starts_with("Options of every command"));
    let title = [&["rstore"], words].concat().join(" ");
    page.push_str(&format!(
        "\n## {title}\n\n```text\n{}\n```\n",
        parts.join("\n\n")
    ));
    let commands = parts
        .iter()
        .filter_map(|part| part.split_once('\n'))
        .filter(|(heading, _)| *heading == "Commands:" || heading.contains(": `rstore "))
        .map(|(_, list)| list);
    for line in commands.flat_map(str::lines) {
        match line.split_whitespace().next().unwrap() {
            "help" => {}
            name => section(&[words, &[name]].concat(), page),
        }
    }
}

#[test]
fn the_reference_is_current() {
    let mut page = "# Commands\n\nThis page is what `rstore COMMAND -h` prints.\n".to_owned();
    section(&[], &mut page);
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
    if std::env::var_os("INSTA_UPDATE").is_some() {
        std::fs::write(file, &page).unwrap();
    }
    let current = std::fs::read_to_string(file).unwrap() == page;
    assert!(current, "run the tests with INSTA_UPDATE=always");
}
