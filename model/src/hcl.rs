//! The little that Terrace needs to know about an HCL value.

use hcl_edit::expr::{Expression, ObjectKey, UnaryOperator};
use hcl_edit::structure::Structure;
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorated, Formatted, Number, Spanned};
use serde_json::Value;

/// The `.tfvars` text that gives `key` this value.
pub fn assignment(key: &str, value: &str) -> String {
    format!("{key} = {}\n", value.trim())
}

/// Parses the value as the engine will read it, so that it cannot assign a second variable.
/// The error never quotes the value, which may be a secret.
pub fn expression(value: &str) -> Result<Expression, String> {
    let body = hcl_edit::parser::parse_body(&assignment("value", value))
        .map_err(|error| format!("line {}: {}", error.location().line(), error.message()))?;
    let mut structures = body.into_iter();
    match (structures.next(), structures.next()) {
        (Some(Structure::Attribute(attribute)), None) => Ok(attribute.value),
        _ => Err("there is more text after the value".to_owned()),
    }
}

/// The strings and numbers in a value, without the keys of its objects.
pub fn literals(value: &str) -> Vec<String> {
    struct Literals(Vec<String>);

    impl Visit for Literals {
        fn visit_string(&mut self, text: &Decorated<String>) {
            self.0.push(text.value().clone());
        }

        fn visit_literal(&mut self, text: &Spanned<String>) {
            self.0.push(text.value().clone());
        }

        fn visit_number(&mut self, number: &Formatted<Number>) {
            self.0.push(number.value().to_string());
        }

        fn visit_object_key(&mut self, _: &ObjectKey) {}
    }

    let mut found = Literals(Vec::new());
    if let Ok(expression) = expression(value) {
        visit::visit_expr(&mut found, &expression);
    }
    found.0
}

/// The value of an expression that computes nothing.
pub fn constant(expression: &Expression) -> Option<Value> {
    Some(match expression {
        Expression::Null(_) => Value::Null,
        Expression::Bool(value) => (*value.value()).into(),
        Expression::Number(number) => number.value().to_string().parse().ok()?,
        Expression::UnaryOp(minus) if *minus.operator.value() == UnaryOperator::Neg => {
            format!("-{}", constant(&minus.expr)?).parse().ok()?
        }
        Expression::String(text) => text.as_str().into(),
        Expression::HeredocTemplate(heredoc) => {
            let pieces = heredoc.template.iter().map(|piece| Some(piece.as_literal()?.as_str()));
            pieces.collect::<Option<String>>()?.into()
        }
        Expression::Array(items) => items.iter().map(constant).collect::<Option<_>>()?,
        Expression::Object(fields) => {
            fields.iter().map(|(name, value)| Some((key(name)?, constant(value.expr())?))).collect::<Option<_>>()?
        }
        Expression::Parenthesis(inner) => constant(inner.inner())?,
        _ => return None,
    })
}

/// The same, but an object merely lacks the fields that are computed.
pub fn constants(expression: &Expression) -> Value {
    let Some(fields) = expression.as_object() else { return constant(expression).unwrap_or_default() };
    fields.iter().filter_map(|(name, value)| key(name).zip(constant(value.expr()))).collect()
}

pub fn key(key: &ObjectKey) -> Option<String> {
    match key {
        ObjectKey::Ident(name) => Some(name.as_str().to_owned()),
        ObjectKey::Expression(name) => name.as_str().map(str::to_owned),
    }
}

/// An expression for exactly this value. A `${` in one of its strings stays text.
pub fn literal(value: &Value) -> String {
    let quoted = |text: &str| {
        let escape = |(at, c): (usize, char)| match c {
            '"' | '\\' => format!("\\{c}"),
            '\n' => "\\n".to_owned(),
            // Doubling the sign would change the meaning of one before it.
            '{' if text[..at].ends_with(['$', '%']) => "\\u007b".to_owned(),
            _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
            _ => c.to_string(),
        };
        format!("\"{}\"", text.char_indices().map(escape).collect::<String>())
    };
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(literal)).join(", ")),
        Value::Object(fields) => {
            let pairs = fields.iter().map(|(name, value)| format!("{} = {}", quoted(name), literal(value)));
            format!("{{{}}}", Vec::from_iter(pairs).join(", "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// The `hostname` in the `cloud` or `backend "remote"` block of a `.tf` file.
pub fn backend_hostname(file: &str) -> Option<String> {
    let body = hcl_edit::parser::parse_body(file.trim_start_matches('\u{feff}')).ok()?;
    let blocks = body.get_blocks("terraform").flat_map(|terraform| terraform.body.blocks());
    let mut backends = blocks.filter(|block| block.has_ident("cloud") || block.has_ident("backend"));
    backends.find_map(|block| Some(block.body.get_attribute("hostname")?.value.as_str()?.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_exactly_one_expression() {
        for good in ["[1, 2]", "{\n  a = 1 # note\n}", "<<EOT\nhello\nEOT", "\n \"text\" # note"] {
            assert!(expression(good).is_ok(), "{good}");
        }
        for bad in ["", "[1, 2", "1\nother = 2", "1\nblock {}", &"[".repeat(100_000), &"!".repeat(100_000)] {
            assert!(expression(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_literal_reads_back_as_its_value() {
        let value =
            serde_json::json!({"for": ["${a}", "%{ if b }", "\"\\\n\t\u{8}é", -1.5, 7, null, true], "${k}": {}});
        assert_eq!(constant(&expression(&literal(&value)).unwrap()), Some(value));
        assert_eq!(constant(&expression("[\"${a}\"]").unwrap()), None);
    }

    #[test]
    fn literals_are_found_at_any_depth() {
        assert_eq!(literals("{ \"key\" = [\"a\\nb\", 42], doc = <<EOT\nhi\nEOT\n}"), ["a\nb", "42", "hi\n"]);
    }
}
