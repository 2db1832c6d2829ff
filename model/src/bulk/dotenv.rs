//! `.env` files. Shells and dotenv libraries disagree on some lines, and those are refused.

use super::{Entry, at, line_finder};
use crate::Invalid;
use crate::variable::Category;

const EXPANDS: &str =
    "has a `$` or a backtick that a shell would expand. Put the value in single quotes to keep it as it is.";

pub fn read(text: &str) -> Result<Vec<Entry>, Invalid> {
    let (line_of, mut rest, mut entries) = (line_finder(text), text.trim_start(), Vec::new());
    while !rest.is_empty() {
        let line = line_of(text.len() - rest.len());
        let (first, after) = rest.split_once('\n').unwrap_or((rest, ""));
        if first.starts_with('#') {
            rest = after.trim_start();
            continue;
        }
        let (key, start) = name(first).ok_or_else(|| at(line, "this is neither a comment nor NAME=value."))?;
        let (value, after) = value(&rest[start..]).map_err(|problem| at(line, format!("{key} {problem}")))?;
        entries.push(Entry::new(line, Category::Env, key, value, false));
        rest = after.trim_start();
    }
    Ok(entries)
}

/// The name, and where its value starts.
fn name(line: &str) -> Option<(&str, usize)> {
    let (before, _) = line.split_once('=')?;
    let words: Vec<_> = before.split_whitespace().collect();
    let (&[key] | &["export", key]) = words.as_slice() else { return None };
    key.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c)).then_some((key, before.len() + 1))
}

/// The value, and what follows its last line.
fn value(text: &str) -> Result<(String, &str), &'static str> {
    let trimmed = text.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
    let (value, after) = match trimmed.chars().next() {
        Some('\'') => trimmed[1..].split_once('\'').map(|(value, after)| (value.to_owned(), after)).ok_or(UNCLOSED)?,
        Some('"') => double_quoted(&trimmed[1..])?,
        Some('“' | '‘' | '„') => return Err("starts with a curly quote. Use straight quotes."),
        _ => return bare(text),
    };
    let (end_of_line, after) = after.split_once('\n').unwrap_or((after, ""));
    match end_of_line.trim() {
        end if end.is_empty() || end == ";" || end.starts_with('#') => Ok((value, after)),
        _ => Err("has text after the closing quote."),
    }
}

const UNCLOSED: &str = "has a quote that is never closed.";

fn bare(text: &str) -> Result<(String, &str), &'static str> {
    let (line, after) = text.split_once('\n').unwrap_or((text, ""));
    if line.starts_with('#') {
        return Err("starts with `#`, which may be a comment. Put the value in quotes.");
    }
    let comment = line.match_indices('#').map(|(at, _)| at).find(|&at| line[..at].ends_with(char::is_whitespace));
    let value = line[..comment.unwrap_or(line.len())].trim();
    if value.ends_with('\\') {
        return Err("ends in a backslash, which may continue the line. Put the value in single quotes.");
    }
    if value.char_indices().any(|(at, _)| expands(&value[at..])) { Err(EXPANDS) } else { Ok((value.to_owned(), after)) }
}

fn double_quoted(text: &str) -> Result<(String, &str), &'static str> {
    let (mut value, mut characters) = (String::new(), text.char_indices());
    while let Some((at, character)) = characters.next() {
        value.push(match character {
            '"' => return Ok((value, &text[at + 1..])),
            '\\' => match characters.next().ok_or(UNCLOSED)?.1 {
                'n' => '\n',
                escaped @ ('"' | '\\' | '$' | '`') => escaped,
                _ => return Err("has a backslash that may or may not be an escape. Put the value in single quotes."),
            },
            _ if expands(&text[at..]) => return Err(EXPANDS),
            plain => plain,
        });
    }
    Err(UNCLOSED)
}

fn expands(text: &str) -> bool {
    let is_name = |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "_{(".contains(c));
    text.starts_with('`') || text.strip_prefix('$').is_some_and(is_name)
}
