//! The first page of the help, which lists the commands by task.

use std::fmt::Write;

/// Each task, an example, and its commands with the main one first.
const TASKS: [(&str, &str, &str); 8] = [
    (
        "Build",
        "rstore build rocm --gfx gfx90a --set llvm=prebuilt",
        "build init lock list show explain graph log shell status",
    ),
    (
        "Run a site",
        "rstore apply --dry-run",
        "apply profile module test doctor",
    ),
    (
        "Use a profile",
        "rstore run -- hipcc --version",
        "env run lease upstream",
    ),
    (
        "Ask what there is",
        "rstore find rocblas",
        "inventory find info why sbom report",
    ),
    (
        "Keep the store",
        "rstore gc --keep 2 --dry-run",
        "gc du roots pin unpin verify add",
    ),
    (
        "Share builds",
        "rstore push rocm --to /shared/cache --key site.secret",
        "key push pull cache export import fetch",
    ),
    (
        "Bring nodes up to date",
        "rstore rollout --help",
        "release sync rollout",
    ),
    (
        "Set up a shell",
        "rstore completions bash",
        "completions man",
    ),
];

pub fn by_task(command: clap::Command) -> clap::Command {
    let mut list = String::new();
    for (task, example, names) in TASKS {
        let _ = writeln!(list, "{task}: `{example}`");
        for name in names.split(' ') {
            let about = command.find_subcommand(name).and_then(|it| it.get_about());
            let _ = writeln!(list, "  {name:12} {}", about.cloned().unwrap_or_default());
        }
        list.push('\n');
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}Options of every command:\n{{options}}{{after-help}}"
    ))
}

#[test]
fn every_command_has_one_task_and_every_example_is_a_command() {
    use clap::CommandFactory;

    let cli = crate::Cli::command();
    let shown = cli.get_subcommands().filter(|it| !it.is_hide_set());
    let mut shown = Vec::from_iter(shown.map(clap::Command::get_name));
    let mut listed = Vec::from_iter(TASKS.iter().flat_map(|(_, _, names)| names.split(' ')));
    shown.sort_unstable();
    listed.sort_unstable();
    assert_eq!(listed, shown);
    for (_, example, _) in TASKS {
        let parsed = cli.clone().try_get_matches_from(example.split(' '));
        assert!(!parsed.is_err_and(|error| error.use_stderr()), "{example}");
    }
}
