//! What a module's files declare, for its page and its form.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{address, hcl, module};

/// By directory: the root, which is empty, then `modules/NAME` and `examples/NAME`.
pub type Contents = BTreeMap<String, Part>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "ModulePart")]
pub struct Part {
    pub readme: String,
    pub inputs: Vec<Input>,
    /// Their descriptions, by name.
    pub outputs: BTreeMap<String, String>,
    pub resources: BTreeSet<String>,
    /// Each one's source and version constraint, by its local name.
    pub providers: BTreeMap<String, String>,
    /// It has no configuration files.
    pub is_empty: bool,
    /// Where each name is in `inputs`, while the files are read.
    #[serde(skip)]
    places: BTreeMap<String, usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "ModuleInput")]
pub struct Input {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub description: String,
    /// As HCL. Without one, a value is required.
    pub default: Option<String>,
    pub sensitive: bool,
    /// The only values allowed, if there are any.
    pub choices: Vec<String>,
}

/// The part that a file describes, if it is one to read.
pub fn part_of(path: &str) -> Option<&str> {
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_part = matches!(Vec::from_iter(directory.split('/'))[..], [""] | ["modules" | "examples", _]);
    (is_part && (module::is_configuration(name) || is_readme(name))).then_some(directory)
}

fn is_readme(name: &str) -> bool {
    ["readme", "readme.md", "readme.markdown"].contains(&name.to_lowercase().as_str())
}

/// Takes text by path. The error names the file and the line.
pub fn read(files: &BTreeMap<String, String>) -> Result<Contents, String> {
    let (mut contents, mut readmes) = (Contents::new(), BTreeMap::new());
    let is_override = |path: &&String| path.contains("override.t");
    let (overrides, plain): (Vec<_>, Vec<_>) = files.keys().partition(is_override);
    for path in plain.into_iter().chain(overrides) {
        let Some(directory) = part_of(path) else { continue };
        let text = files[path].trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if is_readme(path.rsplit('/').next().unwrap_or_default()) {
            readmes.insert(directory, text);
            continue;
        }
        let part = contents.entry(directory.to_owned()).or_default();
        let added = if path.ends_with(".json") { part.add_json(&text) } else { part.add_hcl(&text) };
        // Nobody installs an example, and many are sketches.
        if let (Err((line, problem)), false) = (added, directory.starts_with("examples/")) {
            return Err(format!("{path} line {line}: {problem}"));
        }
    }
    if contents.keys().all(|directory| directory.starts_with("examples/")) {
        return Err("There are no .tf files at the top, or in modules/.".to_owned());
    }
    contents.entry(String::new()).or_insert(Part { is_empty: true, ..Part::default() });
    for (directory, part) in &mut contents {
        part.readme = readmes.remove(directory.as_str()).unwrap_or_default();
        part.places.clear();
        part.inputs.sort_by_key(|input| input.default.is_some());
        for input in &mut part.inputs {
            input.default =
                input.default.take().map(|text| if input.sensitive { "(sensitive)".to_owned() } else { text });
        }
    }
    Ok(contents)
}

impl Part {
    fn add_hcl(&mut self, text: &str) -> Result<(), (usize, String)> {
        let parsed = hcl_edit::parser::parse_body(text);
        let body = parsed.map_err(|error| (error.location().line(), error.message().to_owned()))?;
        for block in body.blocks() {
            match (block.ident.as_str(), &Vec::from_iter(block.labels.iter().map(|label| label.as_str()))[..]) {
                ("variable", [name]) => self.input(name).declare(block),
                ("output", [name]) => {
                    _ = self.outputs.insert((*name).to_owned(), description(&block.body).unwrap_or_default())
                }
                ("resource", [kind, name]) => _ = self.resources.insert(format!("{kind}.{name}")),
                ("terraform", []) => {
                    for required in block.body.get_blocks("required_providers").flat_map(|all| all.body.attributes()) {
                        self.require(required.key.as_str(), &hcl::constants(&required.value));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_json(&mut self, text: &str) -> Result<(), (usize, String)> {
        let document: Value =
            serde_json::from_str(text).map_err(|error| (error.line(), "it is not JSON".to_owned()))?;
        for (kind, blocks) in module::members(&document) {
            for (name, block) in module::members(blocks) {
                let fields =
                    BTreeMap::from_iter(module::members(block).into_iter().map(|(key, value)| (key.as_str(), value)));
                let text = |key| fields.get(key).and_then(|value| value.as_str()).map(|text| text.trim().to_owned());
                match kind.as_str() {
                    "variable" => self.input(name).merge(
                        text("type"),
                        text("description"),
                        fields.get("default").map(|value| hcl::literal(value)),
                        fields.get("sensitive").and_then(|value| value.as_bool()),
                    ),
                    "output" => _ = self.outputs.insert(name.clone(), text("description").unwrap_or_default()),
                    "resource" => self.resources.extend(fields.keys().map(|own| format!("{name}.{own}"))),
                    "terraform" if name == "required_providers" => {
                        fields.iter().for_each(|(name, required)| self.require(name, required))
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn input(&mut self, name: &str) -> &mut Input {
        let at = *self.places.entry(name.to_owned()).or_insert(self.inputs.len());
        if at == self.inputs.len() {
            self.inputs.push(Input { name: name.to_owned(), kind: "any".to_owned(), ..Input::default() });
        }
        &mut self.inputs[at]
    }

    fn require(&mut self, name: &str, required: &Value) {
        let words = [&required["source"], &required["version"], required].into_iter().filter_map(Value::as_str);
        self.providers.insert(name.to_owned(), Vec::from_iter(words).join(" "));
    }
}

impl Input {
    fn declare(&mut self, block: &Block) {
        let value = |key| block.body.get_attribute(key).map(|attribute| &attribute.value);
        let written = |expression: &Expression| expression.to_string().trim().to_owned();
        let tidy =
            |expression| hcl::constant(expression).map_or_else(|| written(expression), |value| hcl::literal(&value));
        let sensitive = value("sensitive").and_then(Expression::as_bool);
        self.merge(value("type").map(written), description(&block.body), value("default").map(tidy), sensitive);
        let conditions = block.body.get_blocks("validation").filter_map(|check| check.body.get_attribute("condition"));
        if let Some(choices) = conditions.filter_map(|condition| self.listed_in(&condition.value)).next() {
            self.choices = choices;
        }
    }

    /// An override file gives only what it changes.
    fn merge(
        &mut self,
        kind: Option<String>,
        description: Option<String>,
        default: Option<String>,
        sensitive: Option<bool>,
    ) {
        self.kind = kind.unwrap_or(std::mem::take(&mut self.kind));
        self.description = description.unwrap_or(std::mem::take(&mut self.description));
        self.default = default.or(self.default.take());
        self.sensitive = sensitive.unwrap_or(self.sensitive);
    }

    /// The list in `contains([...], var.NAME)`.
    fn listed_in(&self, condition: &Expression) -> Option<Vec<String>> {
        let call = condition.as_func_call().filter(|call| call.name.name.as_str() == "contains")?;
        let subject = address::spell(call.args.get(1)?.as_traversal()?).0;
        let list = hcl::constant(call.args.get(0)?).filter(|_| subject == format!("var.{}", self.name))?;
        list.as_array()?.iter().map(super::form::scalar).collect()
    }
}

fn description(body: &Body) -> Option<String> {
    Some(hcl::constant(&body.get_attribute("description")?.value)?.as_str()?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAIN: &str = r#"
        terraform {
          required_providers {
            aws = { source = "hashicorp/aws", version = ">= 5", configuration_aliases = [aws.b] }
          }
        }
        variable "key" {
          sensitive = true
          default   = "hunter22"
        }
        variable "size" {
          type        = number
          description = <<-EOT
            How many.
          EOT
          validation {
            condition     = contains([1, 3], var.size)
            error_message = "No."
          }
        }
        resource "aws_vpc" "this" {}
        output "id" { value = aws_vpc.this.id }
    "#;

    fn of(files: &[(&str, &str)]) -> Result<Contents, String> {
        read(&files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect())
    }

    #[test]
    fn declarations_are_found_however_a_file_was_saved() {
        let json = r#"{"variable": {"zone": {"type": "string", "default": "a"}}, "resource": {"a": {"b": {}}}}"#;
        let all =
            of(&[("main.tf", MAIN), ("modules/a/x.tf.json", json), ("examples/b/x.tf", "..."), ("ReadMe.md", "Hi")])
                .unwrap();
        assert_eq!(Vec::from_iter(all.keys()), ["", "examples/b", "modules/a"]);
        let (root, size) = (&all[""], &all[""].inputs[0]);
        assert_eq!(
            [&size.name, &size.kind, &size.description, &size.choices.concat()],
            ["size", "number", "How many.", "13"]
        );
        assert_eq!([&root.readme, &root.providers["aws"], &root.outputs["id"]], ["Hi", "hashicorp/aws >= 5", ""]);
        assert_eq!(root.inputs[1].default.as_deref(), Some("(sensitive)"));
        assert_eq!(all["modules/a"].inputs[0].default.as_deref(), Some("\"a\""));
        assert_eq!(Vec::from_iter(root.resources.iter().chain(&all["modules/a"].resources)), ["aws_vpc.this", "a.b"]);
        let from_windows = format!("\u{feff}{}", MAIN.trim_end().replace('\n', "\r\n"));
        assert_eq!(of(&[("main.tf", &from_windows)]), of(&[("main.tf", MAIN)]));
    }

    #[test]
    fn an_override_changes_only_what_it_gives() {
        let all = of(&[("a_override.tf", "variable \"size\" { default = 3 }"), ("main.tf", MAIN)]).unwrap();
        let [_, size] = &all[""].inputs[..] else { panic!("{all:?}") };
        assert_eq!((&*size.kind, size.default.as_deref(), size.choices.len()), ("number", Some("3"), 2));
    }

    #[test]
    fn a_mistake_is_placed() {
        let refusal = of(&[("main.tf", MAIN), ("modules/a/b.tf", "\nvariable \"a\" = 1")]).unwrap_err();
        assert!(refusal.starts_with("modules/a/b.tf line 2: "), "{refusal}");
        assert!(of(&[("README.md", ""), ("src/main.tf", MAIN)]).unwrap_err().contains("no .tf files"));
    }
}
