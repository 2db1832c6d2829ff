//! Turns what a query gave into violations, each with the resources that it names and without the plan's secrets.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use regorus::Value;
use terrace_model::mask::Masker;
use terrace_model::names;
use terrace_model::plan::PlanDocument;
use terrace_model::policy::{Answer, Violation};

/// Of one policy. The rest are only counted.
const MOST_VIOLATIONS: usize = 200;
const MOST_ADDRESSES: usize = 200;

pub struct Reader<'a> {
    plan: &'a [u8],
    parsed: &'a Value,
    secrets: Vec<String>,
    /// Made when a policy first has something to say.
    tools: OnceCell<(Masker, AhoCorasick)>,
}

impl<'a> Reader<'a> {
    pub fn new(plan: &'a [u8], parsed: &'a Value, secrets: Vec<String>) -> Self {
        Self { plan, parsed, secrets, tools: OnceCell::new() }
    }

    pub fn answer(&self, query: &str, given: Result<Value, String>) -> anyhow::Result<Answer> {
        let items: Vec<Value> = match &given {
            Err(cause) => return Ok(Answer::error(names::plain(&self.tools()?.0.text(cause)))),
            Ok(Value::Undefined) => {
                return Ok(Answer::error(format!("{query} gave no answer. Check the package and the rule's name.")));
            }
            Ok(Value::Array(items)) => items.iter().cloned().collect(),
            Ok(Value::Set(items)) => items.iter().cloned().collect(),
            // In the newer syntax, `deny[message] if` makes an object.
            Ok(Value::Object(items)) if items.iter().all(|(_, value)| *value == Value::Bool(true)) => {
                items.iter().map(|(key, _)| key.clone()).collect()
            }
            Ok(_) => return Ok(Answer::error(format!("What {query} gave is not a list of violations."))),
        };
        let violations = items.iter().take(MOST_VIOLATIONS).map(|item| self.violation(item));
        Ok(Answer { violations: violations.collect::<anyhow::Result<_>>()?, count: items.len(), error: None })
    }

    fn violation(&self, item: &Value) -> anyhow::Result<Violation> {
        let ((masker, finder), item) = (self.tools()?, serde_json::to_value(item)?);
        let words =
            [&item, &item["msg"], &item["message"], &item["description"]].into_iter().find_map(|one| one.as_str());
        let (message, mut texts) = (words.map_or_else(|| item.to_string(), str::to_owned), Vec::new());
        terrace_model::mask::collect_leaves(&item, &mut texts);
        let named: BTreeSet<_> = texts.iter().flat_map(|text| addresses_in(finder, text)).collect();
        Ok(Violation {
            message: names::plain(&masker.text(&message)),
            addresses: named.into_iter().take(MOST_ADDRESSES).map(|address| masker.address(address)).collect(),
        })
    }

    fn tools(&self) -> anyhow::Result<&(Masker, AhoCorasick)> {
        if let Some(tools) = self.tools.get() {
            return Ok(tools);
        }
        // The parser's own message could quote a secret.
        let marked = PlanDocument::read(self.plan)
            .map_err(|_| anyhow::anyhow!("The plan is in a form that Terrace cannot read."))?
            .secrets();
        let changes = self.parsed["resource_changes"].as_array().ok().into_iter().flat_map(|all| all.iter());
        let addresses = changes.filter_map(|change| Some(change["address"].as_string().ok()?.to_string()));
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(addresses)?;
        let masker = Masker::new(marked.iter().chain(&self.secrets))?;
        Ok(self.tools.get_or_init(|| (masker, finder)))
    }
}

/// Those that are not part of a longer address.
fn addresses_in<'t>(finder: &AhoCorasick, text: &'t str) -> Vec<&'t str> {
    let in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let stands_alone = |span: &std::ops::Range<usize>| {
        !text[..span.start].ends_with(|c| in_name(c) || c == '.')
            && !text[span.end..].starts_with(|c| in_name(c) || c == '[')
    };
    finder.find_iter(text).map(|found| found.range()).filter(stands_alone).map(|span| &text[span]).collect()
}
