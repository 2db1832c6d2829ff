//! Rules for the short texts that people type. Each trims first, since pasted text brings stray spaces.

use crate::Invalid;

/// The name of a user, an organization or a workspace. It appears in URLs and in `cloud` blocks.
pub fn slug(field: &'static str, text: &str) -> Result<String, Invalid> {
    let name = line(field, text, 90)?;
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if name.is_empty() {
        Err(Invalid::new(field, format!("The {field} is required.")))
    } else if name.chars().all(allowed) {
        Ok(name)
    } else {
        Err(Invalid::new(field, format!("The {field} {name:?} may contain only letters, digits, `-` and `_`.")))
    }
}

/// The name of a project, which stands in `cloud` blocks and in comma-separated filters.
pub fn project(text: &str) -> Result<String, Invalid> {
    let name = title(text)?;
    if !name.chars().all(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_')) {
        return Err(Invalid::new(
            "name",
            format!("Name may only contain letters, digits, spaces, `-` and `_`: {name:?}."),
        ));
    }
    Ok(name)
}

/// A name that appears in no address.
pub fn title(text: &str) -> Result<String, Invalid> {
    Some(line("name", text, 90)?).filter(|name| !name.is_empty()).ok_or(Invalid::new("name", "The name is required."))
}

pub fn email(text: &str) -> Result<String, Invalid> {
    let email = line("email", text, 254)?;
    match email.split_once('@') {
        Some((user, host)) if !user.is_empty() && !host.is_empty() && !email.contains(char::is_whitespace) => Ok(email),
        _ => Err(Invalid::new("email", format!("{email:?} is not an email address."))),
    }
}

pub fn line(field: &'static str, text: &str, max_chars: usize) -> Result<String, Invalid> {
    let text = paragraph(field, text, max_chars)?;
    if text.contains(char::is_control) {
        return Err(Invalid::new(field, format!("The {field} must be one line of text.")));
    }
    Ok(text)
}

pub fn paragraph(field: &'static str, text: &str, max_chars: usize) -> Result<String, Invalid> {
    let text = trim(text).replace("\r\n", "\n");
    if text.chars().count() > max_chars {
        return Err(Invalid::new(field, format!("The {field} is over the limit of {max_chars} characters.")));
    }
    Ok(text)
}

/// An address that Terrace will call. It may hold a secret, so no refusal repeats it.
pub fn web_address(field: &'static str, text: &str) -> Result<String, Invalid> {
    let text = line(field, text, 4000)?;
    let is_web = url::Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if !is_web || text.contains(char::is_whitespace) {
        return Err(Invalid::new(
            field,
            format!("The {field} must be one address that starts with https:// or http://."),
        ));
    }
    Ok(text)
}

/// For a text that a remote chose, and that is stored and shown.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(1000).collect::<String>().trim().to_owned()
}

/// Also drops the byte order mark and zero-width space that copying from a document leaves behind.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'))
}

/// Clients write a path from a repository's top with a slash before it.
pub fn repository_directory(field: &'static str, text: &str) -> Result<String, Invalid> {
    let refusal = |_| Invalid::new(field, format!("The {field} must be a directory inside the repository."));
    working_directory(trim(text).trim_start_matches('/')).map_err(refusal)
}

/// A directory inside the configuration. Empty means its root.
pub fn working_directory(text: &str) -> Result<String, Invalid> {
    const FIELD: &str = "working-directory";
    let path = line(FIELD, text, 1024)?;
    let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.contains(&"..") {
        return Err(Invalid::new(FIELD, format!("The working directory {path:?} must stay inside the configuration.")));
    }
    Ok(parts.join("/"))
}

/// Resource addresses for `-target` or `-replace`. The engine checks their syntax.
pub fn addresses(field: &'static str, texts: &[String]) -> Result<Vec<String>, Invalid> {
    if texts.len() > 1000 {
        return Err(Invalid::new(field, format!("The {field} list is over the limit of 1000 addresses.")));
    }
    texts.iter().filter(|text| !trim(text).is_empty()).map(|text| line(field, text, 1024)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_space_is_dropped_and_other_characters_are_refused_by_name() {
        assert_eq!(slug("name", "\u{feff} network\u{a0}\r\n").unwrap(), "network");
        assert!(slug("name", "my network").unwrap_err().message.contains("\"my network\""));
        assert!(slug("name", " ").is_err());
    }

    #[test]
    fn a_working_directory_has_one_spelling() {
        for typed in ["envs/prod", "/envs/prod/", "./envs//prod", r"envs\prod", " envs/prod\n"] {
            assert_eq!(working_directory(typed).unwrap(), "envs/prod");
        }
        assert_eq!(working_directory(".").unwrap(), "");
        assert!(working_directory("envs/../../etc").is_err());
    }
}
