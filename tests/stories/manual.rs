//! The manual against the program.

use crate::support::process::{command, succeed};
use crate::support::*;

/// A row for each flag in a command's help: the flag, its default and its meaning.
fn rows(subcommand: &str) -> Vec<String> {
    let help = succeed(command(env!("CARGO_BIN_EXE_terrace")).args([subcommand, "-h"]).env("COLUMNS", "1000"));
    let row = |line: &str| {
        let (flag, rest) = line.split_once("  ").unwrap();
        let mut parts = rest.trim().split(" [");
        let mut meaning = parts.next().unwrap().to_owned();
        let notes: Vec<_> = parts.map(|note| note.trim_end_matches(']').split_once(": ").unwrap()).collect();
        let note = |name| notes.iter().find(|(found, _)| *found == name).map(|(_, value)| *value);
        let name = flag.split(' ').next().unwrap().trim_start_matches('-');
        let variable = format!("TERRACE_{}", name.to_uppercase().replace('-', "_"));
        assert_eq!(note("env").map(|found| found.trim_end_matches('=')), Some(variable.as_str()));
        meaning.extend(note("possible values").map(|values| format!(": {values}")));
        format!("| `{flag}` | {} | {meaning} |", note("default").unwrap_or_default())
    };
    help.lines().map(str::trim).filter(|line| line.starts_with("--")).map(row).collect()
}

#[test]
fn the_configuration_page_has_every_flag_as_the_help_gives_it_and_no_other() {
    let page = manual("configuration.md");
    let mut expected = [rows("serve"), rows("worker")].concat();
    let mut listed: Vec<_> = page.lines().filter(|line| line.starts_with("| `--")).collect();
    expected.sort();
    expected.dedup();
    listed.sort();
    assert_eq!(listed, expected);
}
