//! Reads `policies.hcl`, which names a set's policies.

use hcl_edit::Span;
use hcl_edit::structure::Block;
use terrace_model::names;
use terrace_model::policy::{self, Files, MANIFEST, Rule, SENTINEL};

const MOST_POLICIES: usize = 500;

pub fn rules(files: &Files) -> Result<Vec<Rule>, String> {
    let text = files.get(MANIFEST).ok_or_else(|| match files.keys().any(|path| path.ends_with("sentinel.hcl")) {
        true => SENTINEL.to_owned(),
        false => format!("There is no {MANIFEST} at the top of the policies' directory."),
    })?;
    let body = hcl_edit::parser::parse_body(text)
        .map_err(|error| format!("{MANIFEST} line {}: {}", error.location().line(), error.message()))?;
    let mut rules = Vec::<Rule>::new();
    for block in body.blocks() {
        let at = |problem: String| {
            let line = text[..block.span().unwrap_or_default().start].matches('\n').count() + 1;
            format!("{MANIFEST} line {line}: {problem}")
        };
        let rule = rule(block).map_err(at)?;
        if rules.iter().any(|other| other.name == rule.name) {
            return Err(at(format!("The policy {} is named twice.", rule.name)));
        } else if rules.len() == MOST_POLICIES {
            return Err(format!("{MANIFEST} is over the limit of {MOST_POLICIES} policies."));
        }
        rules.push(rule);
    }
    if rules.is_empty() { Err(format!("{MANIFEST} has no `policy` block.")) } else { Ok(rules) }
}

/// A misspelt setting is refused, since it would leave a policy advisory without a word.
fn rule(block: &Block) -> Result<Rule, String> {
    const SETTINGS: [&str; 3] = ["query", "enforcement_level", "description"];
    let (true, [name]) = (block.has_ident("policy"), block.labels.as_slice()) else {
        return Err("Each block must start like policy \"name\" {.".to_owned());
    };
    if let Some(other) = block.body.attributes().find(|one| !SETTINGS.contains(&one.key.as_str())) {
        return Err(format!("A policy has no setting `{}`, only {}.", other.key.as_str(), SETTINGS.join(", ")));
    }
    let [query, level, description] = SETTINGS.map(|key| {
        let text = |given: &hcl_edit::structure::Attribute| {
            given.value.as_str().map(str::to_owned).ok_or(format!("`{key}` must be a quoted text."))
        };
        block.body.get_attribute(key).map(text).transpose()
    });
    let level = level?.map(|level| level.parse().map_err(|_| "`enforcement_level` must be advisory or mandatory."));
    Ok(Rule {
        name: names::title(name.as_str()).map_err(|problem| problem.message)?,
        query: policy::query(&query?.ok_or("The policy has no `query`.")?).map_err(|problem| problem.message)?,
        level: level.transpose()?.unwrap_or_default(),
        description: names::plain(&description?.unwrap_or_default()),
    })
}
