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
    // As in `secretsmanager:GetSecretValue`, or an ARN.
    let is_in_a_name = |sign, after: &str| sign == ":" && !after.starts_with([' ', '\t', '"', '\'']);
    text.contains("PRIVATE KEY-----")
        || text.split("://").skip(1).any(has_password)
        || text
            .match_indices(['=', ':'])
            .any(|(at, sign)| !is_in_a_name(sign, &text[at + 1..]) && assigns_one(&text[..at]))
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
}
