//! The little that Terrace needs to know about an HCL value.

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::Structure;
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorated, Formatted, Number, Spanned};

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
    fn literals_are_found_at_any_depth() {
        assert_eq!(literals("{ \"key\" = [\"a\\nb\", 42], doc = <<EOT\nhi\nEOT\n}"), ["a\nb", "42", "hi\n"]);
    }
}
