//! Guesses which imported variables are secrets. People correct the guess in the preview.

/// Anywhere in a name.
const WORDS: &[&str] = &["secret", "password", "passwd", "passphrase", "token", "credential", "apikey", "webhook"];
/// Only as the last word, since `key_name` and `pass_through` are none.
const LAST_WORDS: &[&str] = &["key", "pass", "pwd", "pat", "dsn"];
/// A name that ends so only describes a secret.
const ABOUT: &[&str] = &["arn", "enabled", "file", "length", "name", "path", "ttl", "type", "version"];

pub fn looks_secret(key: &str, value: &str) -> bool {
    !matches!(value, "" | "true" | "false") && (names_a_secret(key) || holds_a_secret(value))
}

/// Whether a text has a secret's name before `=` or `:`, a URL with a password, or a private key.
pub fn holds_a_secret(text: &str) -> bool {
    let has_password = |url: &str| {
        let authority = url.split(['/', ' ', '\n']).next().unwrap_or_default();
        authority.split_once('@').is_some_and(|(user, _)| user.contains(':'))
    };
    let assigns_one = |before: &str| {
        let before = before.trim_end_matches([' ', '\t', '"', '\'']);
        let name = before.rsplit(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')).next();
        // A bare `key` is how maps and tags name theirs.
        name.is_some_and(|name| !name.eq_ignore_ascii_case("key") && names_a_secret(name))
    };
    text.contains("PRIVATE KEY-----")
        || text.split("://").skip(1).any(has_password)
        || text
            .match_indices(['=', ':'])
            .any(|(at, sign)| (sign == "=" || !is_in_an_aws_name(text, at)) && assigns_one(&text[..at]))
}

/// Whether the colon is part of an ARN, or of an action such as `secretsmanager:GetSecretValue`.
fn is_in_an_aws_name(text: &str, colon: usize) -> bool {
    let ends_a_word = |c: char| c.is_whitespace() || "\"',=".contains(c);
    let (before, after) = (&text[..colon], &text[colon + 1..]);
    let is_action = before.ends_with("secretsmanager")
        && after.starts_with(|c: char| c.is_ascii_uppercase() || c == '*')
        && after.chars().find(|&c| !c.is_ascii_alphabetic() && c != '*').is_none_or(ends_a_word);
    // An ARN's colons come early, so a long word need not be read again for each one.
    let word = before.char_indices().rev().take(256).take_while(|&(_, c)| !ends_a_word(c)).last();
    is_action || word.is_some_and(|(start, _)| before[start..].starts_with("arn:"))
}

fn names_a_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    let last = key.rsplit(['_', '-', '.']).next().unwrap_or_default();
    let suggests_one = WORDS.iter().any(|word| key.contains(word)) || LAST_WORDS.contains(&last);
    suggests_one && !ABOUT.contains(&last) && !key.contains("public")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_values_both_count() {
        let secrets = [
            ("DB_PASS", "x"),
            ("GITHUB_PAT", "x"),
            ("stripe-key", "x"),
            ("SLACK_WEBHOOK_URL", "x"),
            ("DATABASE_URL", "postgres://app:x@db/app"),
            ("database", "{ user = \"app\", password = \"x\" }"),
            ("options", "{\"api_token\": \"x\"}"),
        ];
        let others = [
            ("TOKEN_TTL", "3600"),
            ("secret_name", "db"),
            ("rotate_password", "true"),
            ("ssh_public_key", "ssh-rsa x"),
            ("source", "ssh://git@example.com:22/a"),
            ("tags", "[{ key = \"env\" }]"),
        ];
        assert_eq!(secrets.iter().find(|(key, value)| !looks_secret(key, value)), None);
        assert_eq!(others.iter().find(|(key, value)| looks_secret(key, value)), None);
    }

    #[test]
    fn a_colon_assigns_unless_it_is_in_an_aws_name() {
        for secret in
            ["password:foo", "password:Hunter", "user:a,token:Abc123", "password: Foo", r#"{"password":"Foo"}"#]
        {
            assert!(holds_a_secret(secret), "{secret}");
        }
        let arn = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-a1b2";
        for name in [arn, r#"["secretsmanager:GetSecretValue"]"#, "secretsmanager:*"] {
            assert!(!holds_a_secret(name), "{name}");
        }
    }
}
