//! A module's inputs as the fields of a form, for people who write no HCL.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::contents::Input;
use super::types::Type;
use crate::variable::Variable;
use crate::{hcl, names};

/// The terms on which a module is ready to use.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub is_enabled: bool,
    /// Without it, the newest version that is not deprecated.
    pub pin: Option<String>,
    /// By input. They take the place of those that the module lists.
    pub choices: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Control {
    Text,
    Number,
    OneOf(Vec<String>),
    /// An item on each line.
    Lines,
    /// A `key = value` on each line.
    Pairs,
    Json,
}

pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

impl Offer {
    pub fn narrow(&self, input: Input) -> Input {
        Input { choices: self.choices.get(&input.name).cloned().unwrap_or(input.choices), ..input }
    }
}

impl Input {
    pub fn control(&self) -> Control {
        match Type::parse(&self.kind) {
            Type::List(item) if item.is_scalar() => Control::Lines,
            Type::Map(value) if value.is_scalar() => Control::Pairs,
            Type::List(_) | Type::Map(_) | Type::Tuple(_) | Type::Object(_) => Control::Json,
            _ if !self.choices.is_empty() => Control::OneOf(self.choices.clone()),
            Type::Bool => Control::OneOf(vec!["true".to_owned(), "false".to_owned()]),
            Type::Number => Control::Number,
            Type::String | Type::Any | Type::Optional(_) => Control::Text,
        }
    }

    /// What was typed, or given as HCL, as a variable. The refusal names the input.
    pub fn read(&self, text: &str, is_hcl: bool) -> Result<Variable, String> {
        let value = match is_hcl {
            true => hcl::expression(text).ok().as_ref().and_then(hcl::constant),
            false => Some(self.typed(text)?),
        };
        let value = value.ok_or_else(|| format!("{} must be a plain HCL value, which computes nothing.", self.name))?;
        Type::parse(&self.kind).check(&value, &self.name)?;
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if !self.choices.is_empty()
            && !items.iter().all(|item| scalar(item).is_some_and(|item| self.choices.contains(&item)))
        {
            return Err(format!("{} must be one of: {}.", self.name, self.choices.join(", ")));
        }
        let (hcl, text) = scalar(&value).map_or_else(|| (true, hcl::literal(&value)), |text| (false, text));
        Ok(Variable {
            key: self.name.clone(),
            value: text.into(),
            hcl,
            sensitive: self.sensitive,
            ..Variable::default()
        })
    }

    fn typed(&self, text: &str) -> Result<Value, String> {
        let (whole, lines) = (names::trim(text), text.lines().map(names::trim).filter(|line| !line.is_empty()));
        let pair =
            |line: &str| line.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()));
        match (self.control(), serde_json::from_str::<Value>(whole)) {
            (Control::Text, Ok(json @ (Value::Array(_) | Value::Object(_))))
                if matches!(Type::parse(&self.kind), Type::Any) =>
            {
                Ok(json)
            }
            (Control::Text, _) if whole.contains('\n') => Ok(text.replace("\r\n", "\n").into()),
            (Control::Text | Control::Number | Control::OneOf(_), _) => Ok(whole.into()),
            // JSON says what lines cannot: an empty list, or an item with a line break.
            (Control::Lines, Ok(json @ Value::Array(_)))
            | (Control::Pairs, Ok(json @ Value::Object(_)))
            | (Control::Json, Ok(json)) => Ok(json),
            (Control::Lines, _) => Ok(lines.collect()),
            (Control::Pairs, _) => lines
                .map(pair)
                .collect::<Option<_>>()
                .ok_or_else(|| format!("Each line of {} must be `key = value`.", self.name)),
            (Control::Json, Err(cause)) => {
                Err(format!("{} must be JSON. See line {}, column {}.", self.name, cause.line(), cause.column()))
            }
        }
    }

    /// What to put in its field, so that reading it gives this HCL's value again.
    pub fn text_for(&self, expression: &str) -> String {
        let Some(value) = hcl::expression(expression).ok().as_ref().and_then(hcl::constant) else {
            return expression.to_owned();
        };
        let lines: Option<Vec<_>> = match &value {
            Value::Array(items) => items.iter().map(scalar).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| Some(format!("{key} = {}", scalar(value)?))).collect()
            }
            _ => return scalar(&value).unwrap_or_default(),
        };
        let is_faithful = |text: &String| !text.is_empty() && self.typed(text).as_ref() == Ok(&value);
        lines.map(|lines| lines.join("\n")).filter(is_faithful).unwrap_or_else(|| value.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(kind: &str) -> Input {
        Input { name: "x".into(), kind: kind.into(), ..Input::default() }
    }

    #[test]
    fn what_is_typed_becomes_a_value_and_comes_back() {
        for (kind, typed, stored) in [
            ("string", " ${a}\u{a0}", "${a}"),
            ("number", "-1.5 ", "-1.5"),
            ("set(string)", "\u{feff}a\r\n\r\n ${b} \r\n", r#"["a", "$\u007bb}"]"#),
            ("list(string)", "[]", "[]"),
            ("any", r#"{"a": 1}"#, r#"{"a" = 1}"#),
            ("string", r#"{"a": 1}"#, r#"{"a": 1}"#),
            ("list(string)", r#"["a\nb"]"#, r#"["a\nb"]"#),
            ("map(string)", "k=v = w", r#"{"k" = "v = w"}"#),
            ("object({a = number, b = optional(bool)})", r#"{"a": 1}"#, r#"{"a" = 1}"#),
        ] {
            let (input, read) = (input(kind), |input: &Input, text: &str| input.read(text, false).unwrap());
            let variable = read(&input, typed);
            assert_eq!(variable.value.expose(), stored);
            assert!(!variable.hcl || read(&input, &input.text_for(stored)).value.expose() == stored, "{stored}");
        }
    }

    #[test]
    fn a_value_of_the_wrong_type_is_refused_by_its_name() {
        for (kind, typed, refusal) in [
            ("number", "1,000", "x must be a number."),
            ("number", "inf", "x must be a number."),
            ("bool", "yes", "x must be true or false."),
            ("list(number)", "1\ntwo", "x, item 2, must be a number."),
            ("map(string)", "a: b", "Each line of x must be `key = value`."),
            ("list(object({a = string}))", "[{}]", "x, item 1, needs \"a\"."),
            ("tuple([bool])", "[", "x must be JSON. See line 1, column 1."),
        ] {
            assert_eq!(input(kind).read(typed, false).unwrap_err(), refusal);
        }
        let limited = Input { choices: vec!["a".into()], ..input("list(string)") };
        assert_eq!(limited.read("[\"a\", \"b\"]", true).unwrap_err(), "x must be one of: a.");
        assert!(limited.read("[lower(\"A\")]", true).unwrap_err().contains("computes nothing"));
    }
}
