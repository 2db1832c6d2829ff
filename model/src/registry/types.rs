//! A variable's type, and which values the engines would convert to it.

use std::collections::BTreeMap;

use hcl_edit::expr::Expression;
use serde_json::Value;

use crate::hcl;

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    /// Also any type that is not understood here, which the engine then judges.
    Any,
    String,
    Number,
    Bool,
    List(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Type>),
    Optional(Box<Type>),
}

impl Type {
    pub fn parse(text: &str) -> Self {
        hcl::expression(text).map_or(Self::Any, |expression| Self::of(&expression))
    }

    fn of(expression: &Expression) -> Self {
        let (name, argument) = match expression {
            Expression::Variable(name) => (name.as_str(), None),
            Expression::FuncCall(call) => (call.name.name.as_str(), call.args.get(0)),
            _ => return Self::Any,
        };
        let inner = || Box::new(argument.map_or(Self::Any, Self::of));
        match (name, argument) {
            ("string", _) => Self::String,
            ("number", _) => Self::Number,
            ("bool", _) => Self::Bool,
            ("list" | "set", _) => Self::List(inner()),
            ("map", _) => Self::Map(inner()),
            ("optional", _) => Self::Optional(inner()),
            ("tuple", Some(Expression::Array(items))) => Self::Tuple(items.iter().map(Self::of).collect()),
            ("object", Some(Expression::Object(fields))) => Self::Object(
                fields.iter().filter_map(|(key, field)| Some((hcl::key(key)?, Self::of(field.expr())))).collect(),
            ),
            _ => Self::Any,
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }

    /// `place` is what to call the value. No refusal quotes it, since it may be a secret.
    pub fn check(&self, value: &Value, place: &str) -> Result<(), String> {
        let item =
            |(at, (kind, value)): (usize, (&Self, &Value))| kind.check(value, &format!("{place}, item {},", at + 1));
        let text = super::form::scalar(value);
        let needed = match (self, value) {
            (Self::Any, _) | (_, Value::Null) => return Ok(()),
            (Self::Optional(kind), _) => return kind.check(value, place),
            (Self::List(kind), Value::Array(items)) => {
                return std::iter::repeat(&**kind).zip(items).enumerate().try_for_each(item);
            }
            (Self::Tuple(kinds), Value::Array(items)) if kinds.len() == items.len() => {
                return kinds.iter().zip(items).enumerate().try_for_each(item);
            }
            (Self::Map(kind), Value::Object(fields)) => {
                return fields.values().try_for_each(|value| kind.check(value, &format!("Each value of {place}")));
            }
            (Self::Object(kinds), Value::Object(fields)) => {
                return kinds.iter().try_for_each(|(name, kind)| match (fields.get(name), kind) {
                    (None, Self::Optional(_)) => Ok(()),
                    (None, _) => Err(format!("{place} needs {name:?}.")),
                    (Some(value), _) => kind.check(value, &format!("{place}.{name}")),
                });
            }
            (Self::String, _) if text.is_some() => return Ok(()),
            (Self::Number, _) if text.as_deref().is_some_and(|text| text.parse().is_ok_and(f64::is_finite)) => {
                return Ok(());
            }
            (Self::Bool, _) if matches!(text.as_deref(), Some("true" | "false")) => return Ok(()),
            (Self::String, _) => "text".to_owned(),
            (Self::Number, _) => "a number".to_owned(),
            (Self::Bool, _) => "true or false".to_owned(),
            (Self::List(_), _) => "a list".to_owned(),
            (Self::Tuple(kinds), _) => format!("a list of {}", kinds.len()),
            (Self::Map(_) | Self::Object(_), _) => "an object".to_owned(),
        };
        Err(format!("{place} must be {needed}."))
    }
}
