//! What one directory of a configuration calls, reads and needs, without running it.

use std::collections::BTreeSet;

use hcl_edit::Decorated;
use hcl_edit::template::{Element, StringTemplate};
use hcl_edit::visit::{self, Visit};
use serde_json::Value;

#[derive(Debug, Default, PartialEq)]
pub struct Module {
    /// Local modules, relative to this one.
    pub calls: BTreeSet<String>,
    /// Paths that begin with `${path.module}`, without it.
    pub own_paths: BTreeSet<String>,
    /// Paths that are relative to the working directory and leave it.
    pub root_paths: BTreeSet<String>,
    /// Why it may reach more than that.
    pub doubt: Option<String>,
    declared: BTreeSet<String>,
    given: BTreeSet<String>,
}

pub fn is_configuration(name: &str) -> bool {
    let stem = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && (stem.ends_with(".tf") || stem.ends_with(".tofu"))
}

/// The engine reads these without being asked.
pub fn is_automatic_values(name: &str) -> bool {
    let stem = name.strip_suffix(".json").unwrap_or(name);
    stem == "terraform.tfvars" || stem.ends_with(".auto.tfvars")
}

/// `None` if it leaves the repository.
pub fn join(directory: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

impl Module {
    pub fn add(&mut self, path: &str, text: &str) {
        let (text, is_values) = (text.trim_start_matches('\u{feff}'), path.contains(".tfvars"));
        let read = if path.ends_with(".json") { self.add_json(text, is_values) } else { self.add_hcl(text, is_values) };
        if read.is_none() {
            self.doubt = Some(format!("{path} cannot be parsed"));
        }
    }

    pub fn needed_variables(&self) -> BTreeSet<String> {
        &self.declared - &self.given
    }

    fn add_hcl(&mut self, text: &str, is_values: bool) -> Option<()> {
        let mut body = hcl_edit::parser::parse_body(text).ok()?;
        if is_values {
            self.given.extend(body.attributes().map(|attribute| attribute.key.to_string().trim().to_owned()));
            return Some(());
        }
        for block in body.blocks_mut() {
            let name = block.labels.first().map(|label| label.as_str().to_owned()).unwrap_or_default();
            if block.has_ident("variable") {
                self.declare(name, block.body.has_attribute("default"));
            } else if block.has_ident("module")
                && let Some(source) = block.body.remove_attribute("source")
            {
                self.call(&name, source.value.as_str());
            }
        }
        self.visit_body(&body);
        Some(())
    }

    fn add_json(&mut self, text: &str, is_values: bool) -> Option<()> {
        let (document, calls_before) = (serde_json::from_str::<Value>(text).ok()?, self.calls.clone());
        for (kind, blocks) in members(&document) {
            self.given.extend(is_values.then(|| kind.clone()));
            for (name, block) in members(blocks).into_iter().filter(|_| !is_values) {
                let attribute =
                    |wanted: &str| members(block).into_iter().find(|(key, _)| *key == wanted).map(|(_, value)| value);
                match (kind.as_str(), attribute("source")) {
                    ("variable", _) => self.declare(name.clone(), attribute("default").is_some()),
                    ("module", Some(source)) => self.call(name, source.as_str().filter(|text| !text.contains("${"))),
                    _ => {}
                }
            }
        }
        let in_calls: usize = self.calls.difference(&calls_before).map(|call| call.matches("../").count()).sum();
        if text.matches("../").count() > in_calls {
            self.doubt = Some("a JSON file has a path that leaves its directory".to_owned());
        }
        Some(())
    }

    fn declare(&mut self, name: String, has_default: bool) {
        if has_default { &mut self.given } else { &mut self.declared }.insert(name);
    }

    fn call(&mut self, name: &str, source: Option<&str>) {
        match source {
            Some(source) if ["./", "../", ".\\", "..\\"].iter().any(|start| source.starts_with(start)) => {
                self.calls.insert(source.to_owned());
            }
            Some(_) => {}
            None => self.doubt = Some(format!("the source of the module {name} is computed")),
        }
    }
}

/// In JSON syntax, each level of a block is an object, or a list of them.
pub(crate) fn members(value: &Value) -> Vec<(&String, &Value)> {
    let objects = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    objects.iter().filter_map(Value::as_object).flatten().collect()
}

fn climbs(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

impl Visit for Module {
    fn visit_string(&mut self, text: &Decorated<String>) {
        self.root_paths.extend(climbs(text).then(|| text.value().clone()));
    }

    fn visit_string_template(&mut self, template: &StringTemplate) {
        let mut elements = template.iter().peekable();
        let anchor = elements.next_if(|element| element.is_interpolation()).and_then(Element::as_interpolation);
        let anchor = anchor.map(|anchor| anchor.expr.to_string());
        if let Some(literal) = elements.next().and_then(Element::as_literal).filter(|literal| climbs(literal)) {
            // Where the rest is computed, any file in the directory may be meant.
            let path = if elements.next().is_some() { literal.rsplit_once('/').unwrap_or_default().0 } else { literal };
            match anchor.as_deref().map(str::trim) {
                Some("path.module") => _ = self.own_paths.insert(path.to_owned()),
                Some("path.root" | "path.cwd") | None => _ = self.root_paths.insert(path.to_owned()),
                Some(_) => {}
            }
        }
        visit::visit_string_template(self, template);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAIN: &str = r#"
        variable "region" {}
        variable "size" { default = null }
        variable "zone" { type = string }
        module "near" { source = "../near" }
        module "far" { source = "git::https://example.com/far.git" }
        locals {
          a = file("${path.module}/../a.yml")
          b = templatefile("../pages/${var.zone}.tpl", {})
          c = "x${file("./../c.txt")}"
          d = fileset("${path.module}/..", "*")
        }
    "#;

    fn read(files: &[(&str, &str)]) -> Module {
        let mut module = Module::default();
        files.iter().for_each(|(name, text)| module.add(name, text));
        module
    }

    #[test]
    fn calls_paths_and_variables_are_found_however_a_file_was_saved() {
        let json = r#"{"module": [{"other": {"source": "./other"}}], "variable": {"token": {}}}"#;
        let module = read(&[("main.tf", MAIN), ("more.tf.json", json), ("a.auto.tfvars", "# Where\n zone = 1\n")]);
        assert_eq!(Vec::from_iter(&module.calls), ["../near", "./other"]);
        assert_eq!(Vec::from_iter(&module.own_paths), ["/..", "/../a.yml"]);
        assert_eq!(Vec::from_iter(&module.root_paths), ["../pages", "./../c.txt"]);
        assert_eq!(
            (Vec::from_iter(module.needed_variables()), module.doubt),
            (vec!["region".into(), "token".into()], None)
        );
        let from_windows = format!("\u{feff}{}", MAIN.trim_end().replace('\n', "\r\n"));
        assert_eq!(read(&[("main.tf", &from_windows)]), read(&[("main.tf", MAIN)]));
    }

    #[test]
    fn what_cannot_be_followed_is_a_doubt() {
        for text in ["module \"a\" {", "module \"a\" { source = \"../${var.a}\" }"] {
            assert!(read(&[("main.tf", text)]).doubt.is_some(), "{text}");
        }
        assert!(read(&[("a.tf.json", r#"{"locals": {"a": "${file(\"../a\")}"}}"#)]).doubt.is_some());
        assert_eq!([join("a/b", "../c/./d"), join("a", "../..")], [Some("a/c/d".to_owned()), None]);
    }
}
