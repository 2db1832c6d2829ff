//! Whether a shell script would carry on after a failed command. In doubt, it says no.

/// They do not fail in ways that matter.
const HARMLESS: &[&str] = &[":", "echo", "export", "local", "printf", "set", "sleep", "trap", "true", "umask", "unset"];
/// Whoever writes these is handling results, and the script is more than a list of commands.
const CONTROL: &[&str] = &["if", "for", "while", "until", "case", "function"];
const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "ksh", "zsh"];

/// `interpreter` is empty for the default shell.
pub fn runs_on_after_errors(interpreter: &[String], script: &str) -> bool {
    let shebang = script.trim_start().strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
    let launch = Vec::from_iter(interpreter.iter().map(String::as_str).chain(shebang.split_whitespace()));
    let is_shell = |word: &&str| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default());
    if !launch.is_empty() && !launch.iter().any(is_shell) || launch.iter().copied().any(is_errexit) {
        return false;
    }
    let commands = commands(script);
    let mut is_careless = false;
    for (at, command) in commands.iter().enumerate() {
        let first = command.split_whitespace().next().unwrap_or_default();
        if first == "set" && command.split_whitespace().any(is_errexit) {
            break;
        } else if CONTROL.contains(&first) || command.contains("$?") {
            return false;
        }
        let is_assignment =
            first.contains('=') && (command.split_whitespace().count() == 1 || command.ends_with(['"', '\'']));
        let is_harmless = (HARMLESS.contains(&first) || is_assignment)
            && !command.contains(['|', '(', '`'])
            && !command.contains("&&");
        is_careless |= at + 1 < commands.len() && !is_harmless && !command.contains("||") && !command.ends_with('&');
    }
    is_careless
}

fn is_errexit(word: &str) -> bool {
    word == "errexit" || word.starts_with('-') && !word.starts_with("--") && word.contains('e')
}

/// Splits at the newlines and semicolons that end a command. A here-document ends the search.
fn commands(script: &str) -> Vec<String> {
    let (mut all, mut command, mut chars) = (Vec::new(), String::new(), script.chars());
    let (mut quote, mut depth) = (None, 0);
    while let Some(mut c) = chars.next() {
        if c == '#' && quote.is_none() && command.chars().next_back().is_none_or(char::is_whitespace) {
            c = chars.find(|&c| c == '\n').unwrap_or('\n');
        }
        match (c, quote) {
            ('\\', None | Some('"')) => command.extend(chars.find(|&c| c != '\r').map(|_| ' ')),
            (_, Some(open)) => quote = quote.filter(|_| c != open),
            ('"' | '\'' | '`', _) => quote = Some(c),
            ('(' | '{', _) => depth += 1,
            (')' | '}', _) => depth -= 1,
            ('<', _) if command.ends_with('<') => break,
            ('\n' | ';', _) if depth <= 0 && !["&&", "|"].iter().any(|end| command.trim_end().ends_with(end)) => {
                all.push(std::mem::take(&mut command));
                continue;
            }
            _ => {}
        }
        command.push(c);
    }
    all.into_iter().chain([command]).map(|command| command.trim().to_owned()).filter(|one| !one.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_that_would_go_unnoticed_counts() {
        for script in ["cp a b\necho done", "cd app; make", "a && b\nc", "echo x | tee f\r\nls\r\n", "make\nset -e\nls"]
        {
            assert!(runs_on_after_errors(&[], script), "{script}");
        }
        for script in [
            "cp a b\n",
            "echo no >&2; exit 7",
            "set -euo pipefail\ncp a b\nls",
            "set -o errexit; cp a b; ls",
            "#!/bin/bash -e\ncp a b\nls",
            "#!/usr/bin/env python3\na()\nb()",
            "cp a b &&\n  ls",
            "cp a \\\n b",
            "cp a \\\r\n b",
            "# it's a copy; really\nX=1\necho 'a; b'; ls",
            "test -f x || { echo no; exit 3; }\nls",
            "cat <<EOF\na\nb\nEOF",
            "make\nif [ $? -ne 0 ]; then exit 1; fi",
        ] {
            assert!(!runs_on_after_errors(&[], script), "{script}");
        }
        let through = |words: [&str; 2]| runs_on_after_errors(&words.map(str::to_owned), "a\nb");
        assert_eq!([["bash", "-c"], ["/bin/sh", "-ec"], ["perl", "-w"]].map(through), [true, false, false]);
    }
}
