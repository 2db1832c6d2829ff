//! `.tfvars` and `.tfvars.json` files. A string becomes plain text, and any other value an HCL variable.

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::Structure;
use hcl_edit::template::{Element, Template};
use hcl_edit::visit::{self, Visit};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Entry, at, line_finder};
use crate::Invalid;
use crate::variable::Category;

pub fn read(text: &str) -> Result<Vec<Entry>, Invalid> {
    let body = hcl_edit::parser::parse_body(text).map_err(|error| {
        let has_other_quotes = error.line().contains(['\'', '‘', '’', '“', '”']);
        let hint = if has_other_quotes { "Text takes straight double quotes." } else { "Is the format right?" };
        at(error.location().line(), format!("this is not HCL ({}). {hint}", error.message()))
    })?;
    let line_of = line_finder(text);
    let read = |structure: Structure| {
        let line = line_of(structure.span().unwrap_or_default().start);
        let attribute = structure.into_attribute().map_err(|_| at(line, "this is a block, and not `name = value`."))?;
        let (key, value) = (attribute.key.as_str(), &attribute.value);
        if !is_constant(value) {
            return Err(at(line, format!("{key} refers to something, or is text without double quotes.")));
        }
        let source = || text[value.span().unwrap_or_default()].to_owned();
        let (value, hcl) = as_text(value).map_or_else(|| (source(), true), |text| (text, false));
        Ok(Entry::new(line, Category::Terraform, key, value, hcl))
    };
    body.into_iter().map(read).collect()
}

fn as_text(value: &Expression) -> Option<String> {
    let literal = |template: &Template| {
        template.iter().map(|element| Element::as_literal(element).map(|text| text.as_str())).collect()
    };
    match value {
        Expression::String(text) => Some(text.value().clone()),
        Expression::StringTemplate(template) => literal(&template.iter().cloned().collect()),
        Expression::HeredocTemplate(heredoc) => literal(&heredoc.template),
        _ => None,
    }
}

/// The engines allow neither variables nor functions in these files.
fn is_constant(value: &Expression) -> bool {
    struct Constant(bool);

    impl Visit for Constant {
        fn visit_expr(&mut self, value: &Expression) {
            match value {
                Expression::Variable(_) | Expression::FuncCall(_) => self.0 = false,
                // It has variables of its own.
                Expression::ForExpr(_) => {}
                _ => visit::visit_expr(self, value),
            }
        }

        fn visit_object_key(&mut self, _: &ObjectKey) {}
    }

    let mut constant = Constant(true);
    constant.visit_expr(value);
    constant.0
}

pub fn read_json(text: &str) -> Result<Vec<Entry>, Invalid> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let members = parser.deserialize_map(Members).and_then(|members| parser.end().map(|()| members));
    let members = members.map_err(|cause| at(cause.line(), format!("this is not JSON ({cause}).")))?;
    let line_of = line_finder(text);
    let read = |(key, raw): (String, &RawValue)| {
        let line = line_of(raw.get().as_ptr().addr() - text.as_ptr().addr());
        let (value, hcl) = match serde_json::from_str(raw.get()).map_err(|_| at(line, "this value cannot be read."))? {
            Value::String(text) => (text, false),
            Value::Number(_) => (raw.get().to_owned(), true),
            // JSON is HCL too, but in HCL a string is a template.
            other => (format!("{other:#}").replace("${", "$${").replace("%{", "%%{"), true),
        };
        Ok(Entry::new(line, Category::Terraform, &key, value, hcl))
    };
    members.into_iter().filter(|(key, _)| key != "//").map(read).collect()
}

/// An object's members in order, repeats included.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect()
    }
}
