//! Works out as much of an expression as tells the shape of a script. What is unknown inside a text is one word.

use std::cell::Cell;
use std::collections::BTreeMap;

use hcl_edit::expr::{BinaryOperator, Expression, UnaryOperator};
use hcl_edit::template::Element;
use serde_json::Value;

use crate::address;

/// Locals can refer to each other in a circle, or double at each step.
const MOST_LOCALS: u32 = 32;

pub struct Scope<'a> {
    locals: &'a BTreeMap<String, Expression>,
    /// Only the root module's are known.
    variables: Option<&'a BTreeMap<String, Value>>,
    followed: Cell<u32>,
}

impl<'a> Scope<'a> {
    pub fn new(locals: &'a BTreeMap<String, Expression>, variables: Option<&'a BTreeMap<String, Value>>) -> Self {
        Self { locals, variables, followed: Cell::new(0) }
    }

    pub fn value(&self, expression: &Expression) -> Option<Value> {
        self.followed.set(0);
        self.of(expression)
    }

    fn of(&self, expression: &Expression) -> Option<Value> {
        Some(match expression {
            Expression::Bool(value) => (*value.value()).into(),
            Expression::String(text) => text.as_str().into(),
            Expression::StringTemplate(template) => self.text(template.iter())?,
            Expression::HeredocTemplate(heredoc) => self.text(heredoc.template.iter())?,
            Expression::Array(items) => items.iter().map(|item| self.of(item).unwrap_or("unknown".into())).collect(),
            Expression::Parenthesis(inner) => self.of(inner.inner())?,
            Expression::Conditional(choice) => {
                self.of(if self.truth(&choice.cond_expr)? { &choice.true_expr } else { &choice.false_expr })?
            }
            Expression::UnaryOp(not) if *not.operator.value() == UnaryOperator::Not => (!self.truth(&not.expr)?).into(),
            Expression::BinaryOp(test) => {
                let is_equal = self.of(&test.lhs_expr)? == self.of(&test.rhs_expr)?;
                match test.operator.value() {
                    BinaryOperator::Eq => is_equal.into(),
                    BinaryOperator::NotEq => (!is_equal).into(),
                    _ => return None,
                }
            }
            Expression::FuncCall(call) if call.name.name.as_str() == "concat" => {
                let lists = call.args.iter().map(|list| self.of(list)?.as_array().cloned());
                lists.collect::<Option<Vec<_>>>()?.concat().into()
            }
            Expression::Traversal(traversal) => self.named(&address::spell(traversal).0)?,
            _ => return None,
        })
    }

    /// The plan gives a variable as it was passed, which for a flag may be as text.
    fn truth(&self, expression: &Expression) -> Option<bool> {
        self.of(expression).and_then(|value| value.as_bool().or_else(|| value.as_str()?.parse().ok()))
    }

    fn named(&self, name: &str) -> Option<Value> {
        match name.split_once('.')? {
            ("var", name) => Some(self.variables?.get(name)?["value"].clone()),
            ("local", name) if self.followed.replace(self.followed.get() + 1) < MOST_LOCALS => {
                self.of(self.locals.get(name)?)
            }
            _ => None,
        }
    }

    fn text<'e>(&self, elements: impl Iterator<Item = &'e Element>) -> Option<Value> {
        let piece = |element: &Element| match element {
            Element::Literal(text) => Some(text.value().clone()),
            Element::Interpolation(inner) => {
                Some(self.of(&inner.expr).as_ref().and_then(Value::as_str).unwrap_or("unknown").to_owned())
            }
            Element::Directive(_) => None,
        };
        elements.map(piece).collect::<Option<String>>().map(Value::from)
    }
}
