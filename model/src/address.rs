//! Resource addresses, such as `module.app["eu"].aws_instance.web[0]`.

use hcl_edit::expr::{Expression, Traversal, TraversalOperator};

use crate::{Invalid, hcl, names};

/// Without its instance keys: the address of the block that declares it.
pub fn block(address: &str) -> String {
    let (mut in_key, mut is_quoted, mut is_escaped) = (false, false, false);
    let is_kept = |&c: &char| {
        let was_in_key = in_key;
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        in_key = is_quoted || c == '[' || in_key && c != ']';
        !was_in_key && !in_key
    };
    address.chars().filter(is_kept).collect()
}

/// The module that a block is in, and its address there. The root is `""`.
pub fn split(block: &str) -> (&str, &str) {
    let mut local = block;
    while let Some((_, rest)) = local.strip_prefix("module.").and_then(|rest| rest.split_once('.')) {
        local = rest;
    }
    (block[..block.len() - local.len()].trim_end_matches('.'), local)
}

/// Whether `outer` names it, its resource or a module around it.
pub fn is_within(address: &str, outer: &str) -> bool {
    address.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// A resource's type, or `data` for a data source.
pub fn kind(address: &str) -> String {
    split(&block(address)).1.split('.').next().unwrap_or_default().to_owned()
}

/// Such a resource exists only to run provisioners, so replacing it harms nothing else.
pub fn is_carrier(address: &str) -> bool {
    matches!(kind(address).as_str(), "null_resource" | "terraform_data")
}

/// An instance's key as the engines write it.
pub fn key(key: &serde_json::Value) -> String {
    key.as_str().map_or_else(|| format!("[{key}]"), |text| format!("[{}]", Expression::from(text)))
}

/// A typed address in the engines' own spelling.
pub fn parse(field: &'static str, text: &str) -> Result<String, Invalid> {
    let text = names::line(field, text, 1024)?;
    // As it stands in a shell command.
    let bare = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(&text);
    let spelled = hcl::expression(bare).ok().and_then(|expression| match spell(expression.as_traversal()?) {
        (address, true) => Some(address),
        (_, false) => None,
    });
    let example = r#"aws_instance.web or module.app.aws_instance.web["a"]"#;
    spelled.ok_or_else(|| Invalid::new(field, format!("The {field} {text:?} is not an address, such as {example}.")))
}

/// As far as it is made of names and constant keys, and whether that is all of it.
pub(crate) fn spell(traversal: &Traversal) -> (String, bool) {
    let Some(mut spelled) = traversal.expr.as_variable().map(|root| root.as_str().to_owned()) else {
        return (String::new(), false);
    };
    for operator in &traversal.operators {
        match operator.value() {
            TraversalOperator::GetAttr(name) => spelled += &format!(".{}", name.as_str()),
            TraversalOperator::Index(Expression::String(text)) => spelled += &key(&text.as_str().into()),
            TraversalOperator::Index(Expression::Number(number)) => spelled += &format!("[{}]", number.value()),
            _ => return (spelled, false),
        }
    }
    (spelled, true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_may_hold_anything() {
        let address = r#"module.a["x].\"module.y"].module.b[0].null_resource.c["[."]"#;
        assert_eq!(split(&block(address)), ("module.a.module.b", "null_resource.c"));
        assert_eq!([kind(address), kind("module.a.data.b.c")], ["null_resource", "data"]);
        assert!(is_carrier(address) && is_within(address, "module.a") && !is_within("a.bc", "a.b"));
    }

    #[test]
    fn a_typed_address_has_one_spelling() {
        for typed in [r#"a.b["k"]"#, "\u{feff} a.b[ \"k\" ]\r\n", r#"'a.b["k"]'"#] {
            assert_eq!(parse("address", typed).unwrap(), r#"a.b["k"]"#);
        }
        for bad in ["", "web", "-state=x", "a.b[k]", "a.b c.d", "a.b[*]", "a.b[“k”]"] {
            assert!(parse("address", bad).unwrap_err().message.contains("is not an address"), "{bad}");
        }
    }
}
