use serde_json::json;

use super::*;
use crate::mask::tests::masker;

/// A line for each leaf that differs, with `!` after one that forces a replacement.
fn check(change: Value, secrets: &[&str], expected: &[&str]) {
    let forcing: Vec<Vec<Value>> = serde_json::from_value(change["forcing"].clone()).unwrap_or_default();
    let after = Marked { unknown: &change["unknown"], ..Marked::new(&change["after"], &change["after_marks"]) };
    let all = Differ { masker: &masker(secrets), forcing: &forcing }
        .attributes(Marked::new(&change["before"], &change["before_marks"]), after);
    let word = |shown: &Shown| if let Shown::Text(text) = shown { text.clone() } else { format!("{shown:?}") };
    let line = |(path, leaf): (String, &Attribute)| match &leaf.delta {
        Delta::Changed { before, after } => {
            format!("{path}: {} > {}{}", word(before), word(after), if leaf.forces_replacement { "!" } else { "" })
        }
        other => format!("{path}: {other:?}"),
    };
    assert_eq!(Attribute::leaves(&all).into_iter().map(line).collect::<Vec<_>>(), expected);
}

#[test]
fn secrets_are_hidden_by_mark_and_by_value() {
    check(
        json!({
            "before": {"same": 1, "pin": "12", "copy": {"of": "canary-old", "pin": 12}, "zone": "a"},
            "after": {"same": 1, "pin": "34", "zone": "b"},
            "before_marks": {"copy": {"pin": true}}, "after_marks": {"pin": true},
            "unknown": {"copy": true}, "forcing": [["zone"]],
        }),
        &["canary-old"],
        &[
            r#"copy: {"of":"(sensitive)","pin":"(sensitive)"} > Unknown"#,
            "pin: Sensitive > Sensitive",
            r#"zone: "a" > "b"!"#,
        ],
    );
}

#[test]
fn lists_lines_and_json_in_strings_show_only_what_moved() {
    let policy = |actions: Value| json!({"Version": "1", "Statement": [{"Action": actions}]}).to_string();
    check(
        json!({
            "before": {"ports": [80, 443], "script": "a\nb\nc\n", "policy": policy(json!(["get"])), "spaced": "{}"},
            "after": {"ports": [22, 80, 443], "script": "a\nB\nc\n", "policy": policy(json!(["get", "put"])), "spaced": "{ }"},
        }),
        &[],
        &[
            r#"policy.Statement[0].Action[1]: Absent > "put""#,
            "ports[0]: Absent > 22",
            r#"script: Lines([Same("a"), Removed("b"), Added("B"), Same("c")])"#,
            r#"spaced: "{}" > "{ }""#,
        ],
    );
}

#[test]
fn a_secret_that_is_json_is_not_taken_apart() {
    let (old, new) = (r#"{"pin":"12"}"#, r#"{"pin":"34"}"#);
    check(json!({"before": {"copy": old}, "after": {"copy": new}}), &[old, new], &["copy: Sensitive > Sensitive"]);
    check(json!({"after": {"copy": new}}), &[new], &[r#"copy: Absent > "(sensitive)""#]);
}

#[test]
fn a_secret_that_was_rotated_shows_as_changed_and_its_former_value_is_hidden() {
    let change = json!({"before": {"script": "a\nkey=canary-old\n"}, "after": {"script": "b\nkey=canary-new\n"}});
    check(change.clone(), &["canary-new"], &["script: Sensitive > Sensitive"]);
    check(change, &["canary-old", "canary-new"], &["script: Sensitive > Sensitive"]);
}

#[test]
fn the_deepest_value_can_be_read_back() {
    let deep = (0..120).fold(json!(1), |inner, _| json!({"a": inner}));
    let all = Differ::new(&masker(&[])).attributes(Marked::ABSENT, Marked::plain(&deep));
    assert_eq!(serde_json::from_str::<Vec<Attribute>>(&json!(all).to_string()).unwrap(), all);
}
