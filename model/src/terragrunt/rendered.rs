//! What `terragrunt render --json` says of a unit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Terragrunt only prepares a unit, and the engine then runs without it. This says what would be left undone.
pub fn unsupported(rendered: &Value) -> Option<String> {
    if rendered["iam_role"].as_str().is_some_and(|role| !role.is_empty()) {
        return Some("has an iam_role. Give the role to the provider, or use workload identity".to_owned());
    }
    for (name, block) in rendered["terraform"]["extra_arguments"].as_object().into_iter().flatten() {
        let is_for = |command| block["commands"].as_array().is_some_and(|all| all.iter().any(|one| one == command));
        if block["env_vars"].as_object().is_some_and(|all| !all.is_empty()) && is_for("plan") != is_for("apply") {
            return Some(format!("has the extra_arguments {name:?}, whose env_vars must be for both plan and apply"));
        }
    }
    let of_kind = |kind: &'static str, commands: &'static [&str]| {
        let is_due = move |hook: &Value| {
            let named = hook["commands"].as_array().into_iter().flatten().filter_map(Value::as_str);
            hook["if"] != false && named.into_iter().any(|command| commands.contains(&command))
        };
        let hooks = rendered["terraform"][kind].as_object().into_iter().flatten();
        hooks
            .filter(move |(_, hook)| is_due(hook))
            .map(move |(name, _)| format!("has the {kind} {name:?}, which Terrace would not run in its place"))
    };
    of_kind("before_hook", &["apply", "destroy"]).chain(of_kind("after_hook", &["plan", "apply", "destroy"])).next()
}

/// The directories of the dependencies for which mocks stood in, whole or in part.
/// `read` has the `output -json` of each unit that was asked, and `locate` gives a `config_path`'s directory.
pub fn mocked(rendered: &Value, read: &BTreeMap<String, Value>, locate: impl Fn(&str) -> String) -> BTreeSet<String> {
    let is_empty = |value: &Value| value.as_object().is_none_or(|all| all.is_empty());
    // Without mocks, Terragrunt would have stopped at these, in whichever file they are named.
    let mut all =
        BTreeSet::from_iter(read.iter().filter(|(_, outputs)| is_empty(outputs)).map(|(unit, _)| unit.clone()));
    for block in rendered["dependency"].as_object().into_iter().flat_map(|all| all.values()) {
        let (unit, mocks) = (locate(block["config_path"].as_str().unwrap_or_default()), &block["mock_outputs"]);
        let strategy = block["mock_outputs_merge_strategy_with_state"].as_str();
        let merges = strategy.map_or(block["mock_outputs_merge_with_state"] == true, |strategy| strategy != "no_merge");
        let is_filled = |real: &Value| {
            let lacks = |(name, mock): (&String, &Value)| {
                real.get(name).is_none_or(|real| strategy == Some("deep_map_only") && adds_to(mock, &real["value"]))
            };
            merges && mocks.as_object().into_iter().flatten().any(lacks)
        };
        if !is_empty(mocks)
            && (block["skip"] == true || block["enabled"] == false || read.get(&unit).is_none_or(is_filled))
        {
            all.insert(unit);
        }
    }
    all
}

fn adds_to(mock: &Value, real: &Value) -> bool {
    let (Some(mock), Some(real)) = (mock.as_object(), real.as_object()) else { return false };
    mock.iter().any(|(key, inner)| real.get(key).is_none_or(|real| adds_to(inner, real)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_in_which_a_mock_gets_into_a_plan_is_noticed() {
        let real = json!({"id": {"value": "a"}, "tags": {"value": {"x": 1}}});
        for (mocks, key, setting, outputs, expected) in [
            (json!({"id": "m", "other": "m"}), "skip", json!(null), &real, false),
            (json!({"id": "m"}), "skip", json!(null), &json!({}), true),
            (json!({"id": "m"}), "skip", json!(true), &real, true),
            (json!(null), "skip", json!(true), &real, false),
            (json!({"id": "m"}), "enabled", json!(false), &real, true),
            (json!({"id": "m"}), "mock_outputs_merge_with_state", json!(true), &real, false),
            (json!({"other": "m"}), "mock_outputs_merge_with_state", json!(true), &real, true),
            (json!({"tags": {"y": 1}}), "mock_outputs_merge_strategy_with_state", json!("shallow"), &real, false),
            (json!({"tags": {"y": 1}}), "mock_outputs_merge_strategy_with_state", json!("deep_map_only"), &real, true),
        ] {
            let rendered = json!({"dependency": {"a": {"config_path": "net", "mock_outputs": mocks, key: setting}}});
            let found = mocked(&rendered, &[("net".to_owned(), outputs.clone())].into(), str::to_owned);
            assert_eq!(found.contains("net"), expected, "{rendered}");
        }
    }
}
