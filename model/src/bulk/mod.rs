//! Many variables at once, from a `.tfvars`, `.tfvars.json` or `.env` file. No error quotes a value.

mod dotenv;
pub mod secrets;
mod tfvars;

use std::collections::HashMap;

use crate::limits::Limits;
use crate::variable::{Category, Variable};
use crate::{Invalid, text_enum};

const MOST_VARIABLES: usize = 1000;

text_enum! {
    #[derive(Default)]
    pub enum Format {
        #[default]
        Tfvars,
        Json,
        Env,
    }
}

#[derive(Debug)]
pub struct Entry {
    pub line: usize,
    pub variable: Variable,
}

impl Entry {
    fn new(line: usize, category: Category, key: &str, value: String, hcl: bool) -> Self {
        Self {
            line,
            variable: Variable { key: key.to_owned(), value: value.into(), category, hcl, ..Default::default() },
        }
    }
}

fn at(line: usize, problem: impl std::fmt::Display) -> Invalid {
    Invalid::new("file", format!("Line {line}: {problem}"))
}

/// The line of an offset in the text.
fn line_finder(text: &str) -> impl Fn(usize) -> usize + use<> {
    let ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    move |offset| ends.partition_point(|&end| end < offset) + 1
}

/// Every variable of the file, or the first line that is wrong or could mean two things.
pub fn read(text: &str, format: Format, limits: &Limits) -> Result<Vec<Entry>, Invalid> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n") + "\n";
    if let Some(offset) = text.find(['\u{fffd}', '\0']) {
        return Err(at(line_finder(&text)(offset), "this is not UTF-8 text. Save the file as UTF-8."));
    }
    let entries = match format {
        Format::Tfvars | Format::Json if text.trim_start().starts_with('{') => tfvars::read_json(&text)?,
        Format::Json => return Err(at(1, "a .tfvars.json file is one JSON object, which starts with `{`.")),
        Format::Tfvars => tfvars::read(&text)?,
        Format::Env => dotenv::read(&text)?,
    };
    match entries.len() {
        0 => Err(Invalid::new("file", "There are no variables in this.")),
        1..=MOST_VARIABLES => checked(entries, limits),
        _ => Err(Invalid::new("file", format!("The file is over the limit of {MOST_VARIABLES} variables."))),
    }
}

fn checked(entries: Vec<Entry>, limits: &Limits) -> Result<Vec<Entry>, Invalid> {
    let (mut distinct, mut places) = (Vec::<Entry>::new(), HashMap::new());
    for Entry { line, variable } in entries {
        let variable = variable.checked(limits).map_err(|invalid| at(line, invalid))?;
        match distinct.get(*places.entry(variable.key.clone()).or_insert(distinct.len())) {
            None => distinct.push(Entry { line, variable }),
            Some(first) if first.variable.value == variable.value => {}
            Some(first) => {
                return Err(at(line, format!("{} has another value on line {}. Keep one.", variable.key, first.line)));
            }
        }
    }
    Ok(distinct)
}

#[cfg(test)]
pub(crate) mod tests {
    use std::time::Duration;

    use super::*;

    pub const LIMITS: Limits = Limits {
        policies: 0,
        module: 0,
        policy_memory: 0,
        policy_time: std::time::Duration::ZERO,
        task_time: std::time::Duration::ZERO,
        archive: 0,
        unpacked: 0,
        files: 0,
        state: 0,
        plan: 0,
        log: 0,
        variable: 1000,
        request: 0,
        webhook: 0,
        plan_time: Duration::ZERO,
        apply_time: Duration::ZERO,
    };

    /// The same result is expected from the file as Windows saves it.
    #[track_caller]
    fn check(format: Format, text: &str, expected: &[(&str, &str, bool)]) {
        for text in [text.to_owned(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))] {
            let entries = read(&text, format, &LIMITS).unwrap();
            let found =
                entries.iter().map(|Entry { variable, .. }| (&*variable.key, variable.value.expose(), variable.hcl));
            assert_eq!(found.collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn tfvars_strings_become_text_and_the_rest_stays_hcl() {
        let file = "# note\na = \"x\\n$${y}\" // note\nb = [\n  1, # one\n] # after\n/* c */ c=<<-EOT\n  one\n    $${two}\n  EOT\nd = -3";
        let expected = [
            ("a", "x\n${y}", false),
            ("b", "[\n  1, # one\n]", true),
            ("c", "one\n  ${two}\n", false),
            ("d", "-3", true),
        ];
        check(Format::Tfvars, file, &expected);
    }

    #[test]
    fn json_is_literal_at_any_depth() {
        let file = r#"{"//": "note", "a": "${x}", "b": ["${x}\/"], "c": 12345678901234567890123}"#;
        let expected =
            [("a", "${x}", false), ("b", "[\n  \"$${x}/\"\n]", true), ("c", "12345678901234567890123", true)];
        check(Format::Json, file, &expected);
        check(Format::Tfvars, file, &expected);
    }

    #[test]
    fn env_files_are_read_as_people_write_them() {
        let file = "# note\nexport A=one # note\n  B = two words \nC='$x\n\\n' # note\nD=\"say \\\"hi\\\"\\n\\$5\"\nE=\nF=a#b=c$\nA=one\nG= # note";
        let expected = [
            ("A", "one"),
            ("B", "two words"),
            ("C", "$x\n\\n"),
            ("D", "say \"hi\"\n$5"),
            ("E", ""),
            ("F", "a#b=c$"),
            ("G", ""),
        ];
        check(Format::Env, file, &expected.map(|(key, value)| (key, value, false)));
    }

    #[test]
    fn a_line_that_is_wrong_or_ambiguous_is_named_and_never_quoted() {
        for (format, second_line, words) in [
            (Format::Env, "B=$canary", "single quotes"),
            (Format::Env, "B=\"${canary}\"", "single quotes"),
            (Format::Env, "B=\"canary", "never closed"),
            (Format::Env, "B='can'ary", "after the closing quote"),
            (Format::Env, "B=“canary”", "curly"),
            (Format::Env, "B=\"C:\\canary\"", "backslash"),
            (Format::Env, "B=#canary", "comment"),
            (Format::Env, "a canary=", "NAME=value"),
            (Format::Env, "canary", "NAME=value"),
            (Format::Env, "A=canary", "another value on line 1"),
            (Format::Env, "HOME=canary", "reserved"),
            (Format::Env, "B=caf\u{fffd}", "UTF-8"),
            (Format::Tfvars, "B = canary", "double quotes"),
            (Format::Tfvars, "B = [\"${var.canary}\"]", "double quotes"),
            (Format::Tfvars, "B = 'canary'", "not HCL"),
            (Format::Tfvars, "A = \"canary\"", "not HCL"),
            (Format::Tfvars, "variable \"canary\" {}", "block"),
        ] {
            let message = read(&format!("A=\"1\"\n{second_line}"), format, &LIMITS).unwrap_err().message;
            assert!(
                message.starts_with("Line 2: ") && message.contains(words) && !message.contains("canary"),
                "{message}"
            );
        }
        let twice = read("{\"a\": 1,\n\"a\": 2}", Format::Json, &LIMITS).unwrap_err();
        assert_eq!(twice.message, "Line 2: a has another value on line 1. Keep one.");
    }
}
