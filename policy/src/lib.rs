//! The process in which Rego is parsed and evaluated. Nothing that a policy does to it can reach the server.
//! The interpreter is built without its functions for the network and the environment, and has none for files.

mod load;
mod manifest;
mod violations;

use std::io::{BufRead, Read, Write};

use anyhow::Context;
use nix::errno::Errno;
use regorus::Value;
use serde::Serialize;
use terrace_model::policy::{Answer, Bundle, Request, Rule, Work};

use self::violations::Reader;

pub fn main() -> anyhow::Result<()> {
    let (mut input, mut line) = (std::io::stdin().lock(), String::new());
    input.read_line(&mut line)?;
    let Request { memory, work } = serde_json::from_str(&line)?;
    confine(memory)?;
    match work {
        Work::Inspect(bundle) => say(&inspect(bundle)),
        Work::Evaluate { bundles, skip, run, secrets } => {
            let mut plan = Vec::new();
            input.read_to_end(&mut plan)?;
            evaluate(&bundles, skip, &plan, run, secrets, |answer| say(&answer))
        }
    }
}

/// It also ends with the server, which would otherwise not be there to keep its time.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn confine(memory: u64) -> nix::Result<()> {
    use nix::sys::resource::{Resource, setrlimit};
    #[cfg(target_os = "linux")]
    {
        setrlimit(Resource::RLIMIT_DATA, memory, memory)?;
        nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
    }
    setrlimit(Resource::RLIMIT_CORE, 0, 0)
}

fn say(answer: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(answer)?)?)
}

fn inspect(bundle: Bundle) -> Result<Vec<Rule>, String> {
    let rules = if bundle.rules.is_empty() { manifest::rules(&bundle.files)? } else { bundle.rules };
    load::engine(&bundle.files).map(|_| rules)
}

fn evaluate(
    bundles: &[Bundle],
    mut skip: usize,
    plan: &[u8],
    run: serde_json::Value,
    secrets: Vec<String>,
    mut answer: impl FnMut(Answer) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    // The parser's own message could quote a secret.
    let parsed: Value = serde_json::from_slice(plan).ok().context("The plan is not JSON.")?;
    let reader = Reader::new(plan, &parsed, secrets);
    let input = Value::from(std::collections::BTreeMap::<Value, Value>::from([
        ("plan".into(), parsed.clone()),
        ("run".into(), serde_json::from_value(run)?),
    ]));
    for bundle in bundles {
        let rules = bundle.rules.get(skip..).unwrap_or_default();
        skip = skip.saturating_sub(bundle.rules.len());
        let mut engine = load::engine(&bundle.files);
        for rule in rules {
            answer(match &mut engine {
                Ok(engine) => reader.answer(&rule.query, ask(engine, &input, &rule.query))?,
                Err(problem) => Answer::error(problem.clone()),
            })?;
        }
    }
    Ok(())
}

fn ask(engine: &mut regorus::Engine, input: &Value, query: &str) -> Result<Value, String> {
    engine.set_input(input.clone());
    let query = if query.starts_with("data.") || query.starts_with("data[") {
        query.to_owned()
    } else {
        format!("data.{query}")
    };
    Errno::clear();
    let results = engine.eval_query(query, false).map_err(|cause| load::Complaint::from(cause).to_string())?;
    // A built-in function that is refused memory merely has no value, which would let the policy pass.
    if Errno::last() == Errno::ENOMEM {
        return Err("The policy needs more memory than it may have (--max-policy-memory).".to_owned());
    }
    let first = results.result.into_iter().flat_map(|result| result.expressions).next();
    Ok(first.map_or(Value::Undefined, |expression| expression.value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use terrace_model::policy::Status;

    use super::*;

    fn bundle(text: &str) -> Bundle {
        let rules = vec![Rule { query: "data.p.deny".into(), ..Rule::default() }];
        Bundle { files: [("p.rego".to_owned(), format!("package p\n{text}"))].into(), rules }
    }

    fn answer(text: &str) -> Answer {
        let change = |address| json!({"address": address, "change": {"after": {"key": "hunter22"}, "after_sensitive": {"key": true}}});
        let plan = json!({"resource_changes": [change("a.web"), change("a.web2"), change("module.m.a.web"), change("a.b[\"x y\"]")]});
        let mut answers = Vec::new();
        let keep = |answer| {
            answers.push(answer);
            Ok(())
        };
        evaluate(&[bundle(text)], 0, plan.to_string().as_bytes(), json!({"speculative": true}), Vec::new(), keep)
            .unwrap();
        answers.remove(0)
    }

    #[test]
    fn each_way_to_write_a_list_of_violations_is_understood() {
        for text in [
            r#"deny[msg] { input.run.speculative; msg := "no" }"#,
            "import future.keywords.in\ndeny[msg] { some msg in [\"no\"] }",
            r#"deny contains "no" if input.run.speculative"#,
            "import rego.v1\ndeny contains {\"msg\": \"no\"} if true",
            r#"deny[msg] if { msg := "no" }"#,
            r#"deny = ["no"] { true }"#,
            r#"deny := [msg | msg := "no"]"#,
        ] {
            assert_eq!(
                Vec::from_iter(answer(text).violations.iter().map(|one| one.message.as_str())),
                ["no"],
                "{text}"
            );
        }
        for text in
            [r#"deny["no"] { false }"#, r#"deny contains "no" if false"#, r#"deny contains "no" if count(7) > 0"#]
        {
            assert_eq!(answer(text).status(), Status::Passed, "{text}");
        }
    }

    #[test]
    fn a_policy_may_have_long_lines_and_many() {
        let text = format!(
            "{}deny contains \"no\" if count([{}1]) == 601",
            format!("#{:50}\n", "").repeat(25_000),
            "1, ".repeat(600)
        );
        assert_eq!(answer(&text).violations.len(), 1);
    }

    #[test]
    fn no_answer_is_an_error_and_so_is_the_network() {
        for (text, words) in [
            ("other := []", "gave no answer"),
            ("deny := [] if false", "gave no answer"),
            ("deny := true", "not a list"),
            ("deny contains 1 if http.send({})", "http.send"),
            ("deny contains opa.runtime() if true", "opa.runtime"),
        ] {
            let error = answer(text).error.unwrap_or_default();
            assert!(error.contains(words), "{text}: {error}");
        }
    }

    #[test]
    fn a_violation_names_whole_addresses_and_no_secret() {
        let said = |message: &str| answer(&format!("deny := [{message}]")).violations.remove(0);
        assert_eq!(
            said(r#""module.m.a.web and a.web2, not a.web3 or data.a.web.""#).addresses,
            ["a.web2", "module.m.a.web"]
        );
        assert_eq!(said(r#""See a.web.""#).addresses, ["a.web"]);
        assert_eq!(
            said(r#"{"description": "no", "resources": {"addresses": ["a.b[\"x y\"]"]}}"#).addresses,
            ["a.b[\"x y\"]"]
        );
        assert_eq!(said("input.plan.resource_changes[0].change.after.key").message, "(sensitive)");
    }

    #[test]
    fn a_mistake_is_placed_by_the_syntax_that_got_further() {
        for text in ["deny[1] { true }\n\ndeny[2] { ( }", "deny contains 1 if true\n\ndeny contains 2 if { ( }"] {
            let refusal = inspect(bundle(text)).unwrap_err();
            assert!(refusal.starts_with("p.rego line 4: "), "{refusal}");
        }
    }
}
