//! Reads a provisioner's output for a failure that its exit status hid.

use std::sync::LazyLock;

use regex::RegexSet;

const SHELL: &str = "a shell error";
const SIGNS: &[(&str, &str)] = &[
    (r" ok=\d+ .*\bfailed=[1-9]", "a failed Ansible task"),
    (r" ok=\d+ .*\bunreachable=[1-9]", "a host that Ansible could not reach"),
    (r"^skipping: no hosts matched", "that Ansible matched no hosts"),
    (r"^\S+: .*(command not found|: not found|[Ss]yntax error|unbound variable|parameter not set)", SHELL),
    (r"^[^\s\[]+: (line \d+: |\d+: )?(cd: )?(cannot|can't|unable to|failed to|missing operand)", SHELL),
    (
        r"^[^\s\[]+: .*: (No such file or directory|Permission denied|Connection refused|No space left on device)$",
        SHELL,
    ),
    (r"^(curl: \(\d+\) |E: |fatal: [^\[])", SHELL),
];

static PATTERNS: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(SIGNS.iter().map(|(pattern, _)| pattern)).expect("the patterns are valid"));

/// What the line shows, to follow "its output shows".
pub fn failure_in(line: &str) -> Option<&'static str> {
    let lower = line.get(..8).unwrap_or_default().to_ascii_lowercase();
    // The engine begins by quoting the command.
    let is_excused = line.starts_with("Executing: [") || lower == "warning:";
    PATTERNS.matches(line).iter().next().filter(|_| !is_excused).map(|at| SIGNS[at].1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_from_talk_of_errors() {
        for line in [
            "cp: cannot stat 'a.tar.gz': No such file or directory",
            "/bin/sh: 1: kubectl: not found",
            "/tmp/step_1.sh: line 3: helm: command not found",
            "/bin/sh: 2: cd: can't cd to app",
            "curl: (7) Failed to connect to db port 80",
            "web-1  : ok=1    changed=1    unreachable=0    failed=1    skipped=0",
            "web-1  : ok=0    changed=0    unreachable=1    failed=0    skipped=0",
            "skipping: no hosts matched",
        ] {
            assert!(failure_in(line).is_some(), "{line}");
        }
        for line in [
            "web-1  : ok=2    changed=1    unreachable=0    failed=0    skipped=1",
            "fatal: [web-1]: FAILED! => {\"msg\": \"ignored\"}",
            "Executing: [\"/bin/sh\" \"-c\" \"echo x: command not found\"]",
            "Warning: unable to use colour",
            "debconf: delaying package configuration",
            "0 errors, failed=3 is only a label",
        ] {
            assert_eq!(failure_in(line), None, "{line}");
        }
    }
}
