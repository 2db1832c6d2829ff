//! What only a configuration's text says: its locals, and its provisioners' scripts and timing.

mod evaluate;

use std::collections::BTreeMap;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Traversal};
use hcl_edit::structure::Block;
use hcl_edit::visit::{self, Visit};
use serde_json::Value;

use self::evaluate::Scope;
use crate::address;
use crate::provisioners::{Provisioner, script};

/// By each module's prefix: empty, or `module.a.module.b.`.
#[derive(Default)]
pub struct Sources(BTreeMap<String, Module>);

#[derive(Default)]
struct Module {
    locals: BTreeMap<String, Expression>,
    /// Each with the address of its resource, and its place.
    provisioners: Vec<(String, String, Block)>,
}

impl Sources {
    /// `key` is the module's in `modules.json`: `a.b`, or empty. A file that cannot be parsed says nothing.
    pub fn add(&mut self, key: &str, path: &str, text: &str) {
        let text = text.trim_start_matches('\u{feff}');
        if !text.contains("provisioner") && !text.contains("locals") {
            return;
        }
        let prefix: String = key.split_terminator('.').map(|name| format!("module.{name}.")).collect();
        let module = self.0.entry(prefix).or_default();
        for block in hcl_edit::parser::parse_body(text).unwrap_or_default().into_blocks() {
            let owner = match block.ident.as_str() {
                "locals" => {
                    module.locals.extend(block.body.into_attributes().map(|one| (one.key.as_str().into(), one.value)));
                    continue;
                }
                "resource" => Vec::from_iter(block.labels.iter().map(|label| label.as_str())).join("."),
                "removed" => match block.body.get_attribute("from").and_then(|from| from.value.as_traversal()) {
                    Some(from) => address::spell(from).0,
                    None => continue,
                },
                _ => continue,
            };
            for provisioner in block.body.into_blocks().filter(|inner| inner.has_ident("provisioner")) {
                let line =
                    1 + text.bytes().take(provisioner.span().unwrap_or_default().start).filter(|&b| b == b'\n').count();
                module.provisioners.push((owner.clone(), format!("{path}:{line}"), provisioner));
            }
        }
    }

    /// By block, in their order. `variables` is the plan's section of that name.
    pub(crate) fn provisioners(&self, variables: &BTreeMap<String, Value>) -> BTreeMap<String, Vec<Provisioner>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (prefix, module) in &self.0 {
            let scope = Scope::new(&module.locals, prefix.is_empty().then_some(variables));
            for (owner, place, block) in &module.provisioners {
                let when = block.body.get_attribute("when").map(|when| when.value.to_string());
                all.entry(format!("{prefix}{owner}")).or_default().push(Provisioner {
                    kind: block.labels.first().map(|label| label.as_str().to_owned()).unwrap_or_default(),
                    place: place.clone(),
                    on_destroy: when.is_some_and(|when| when.contains("destroy")),
                    runs_on_after_errors: is_careless(block, &scope) == Some(true),
                });
            }
        }
        all
    }

    pub(crate) fn references_of_locals(&self, prefix: &str) -> impl Iterator<Item = (&String, Vec<String>)> {
        struct Found(Vec<String>);

        impl Visit for Found {
            fn visit_traversal(&mut self, traversal: &Traversal) {
                self.0.push(address::spell(traversal).0);
                visit::visit_traversal(self, traversal);
            }
        }

        self.0.get(prefix).into_iter().flat_map(|module| &module.locals).map(|(name, expression)| {
            let mut found = Found(Vec::new());
            found.visit_expr(expression);
            (name, found.0)
        })
    }
}

/// `None` if the script or its interpreter is not known.
fn is_careless(block: &Block, scope: &Scope) -> Option<bool> {
    let given = |name| block.body.get_attribute(name).map(|attribute| scope.value(&attribute.value));
    let texts = |value: Value| match value {
        Value::Array(items) => items.iter().map(|item| item.as_str().map(str::to_owned)).collect(),
        other => other.as_str().map(|text| vec![text.to_owned()]),
    };
    let script = texts(given("command").or_else(|| given("inline"))??)?.join("\n");
    Some(script::runs_on_after_errors(&given("interpreter").map_or(Some(Vec::new()), |value| texts(value?))?, &script))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const MAIN: &str = r#"locals {
  steps = "make ${self.id}\nls"
  loop  = "${local.loop}${local.loop}"
}
resource "a" "b" {
  provisioner "local-exec" {
    interpreter = var.strict ? ["sh", "-ec"] : ["sh", "-c"]
    command     = local.steps
  }
  provisioner "remote-exec" {
    when   = destroy
    inline = concat(var.first, ["make", "ls"])
  }
  provisioner "local-exec" { command = local.loop }
}
"#;

    #[test]
    fn a_script_is_judged_with_the_plans_variables_however_its_file_was_saved() {
        for text in [MAIN.to_owned(), format!("\u{feff}{}", MAIN.replace('\n', "\r\n"))] {
            let mut sources = Sources::default();
            sources.add("", "main.tf", &text);
            let judged = |strict: bool, first: Value| {
                let variables =
                    [("strict".into(), json!({"value": strict})), ("first".into(), json!({"value": first}))];
                let all = sources.provisioners(&variables.into()).remove("a.b").unwrap();
                assert_eq!((all[1].place.as_str(), all[0].on_destroy, all[1].on_destroy), ("main.tf:10", false, true));
                Vec::from_iter(all.iter().map(|one| one.runs_on_after_errors))
            };
            assert_eq!(judged(false, json!([])), [true, true, false]);
            assert_eq!(judged(true, json!(["set -e"])), [false, false, false]);
        }
    }
}
