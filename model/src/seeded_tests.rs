//! Seeded: any text survives as a variable, and none survives as a secret.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::bulk::{self, Format};
use crate::hcl;
use crate::mask::{LogFilter, Masker};

/// What means something to HCL, JSON, a shell or a terminal.
const PIECES: &[&str] = &[
    "a",
    "0",
    " ",
    "\"",
    "'",
    "\\",
    "\\n",
    "\n",
    "\t",
    "$",
    "%",
    "{",
    "}",
    "${",
    "%{",
    "$${",
    "#",
    "//",
    "/*",
    "<<EOT",
    "=",
    "<",
    "&",
    "é",
    "😀",
    "\u{1b}[0m",
    "\u{7f}",
    "\u{85}",
    "\u{202e}",
];

fn text(random: &mut StdRng) -> String {
    (0..random.random_range(0..8)).map(|_| *PIECES.choose(random).unwrap()).collect()
}

fn value(random: &mut StdRng, depth: u32) -> Value {
    match random.random_range(0..if depth > 0 { 8 } else { 5 }) {
        0 => json!([None, Some(true), Some(false)].choose(random)),
        1 => json!(random.random::<i32>()),
        2 => json!(f64::from(random.random::<i16>()) + 0.25),
        3 | 4 => json!(text(random)),
        5 => (0..random.random_range(0..3)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.random_range(0..3)).map(|_| (text(random), value(random, depth - 1))).collect(),
    }
}

#[test]
fn a_value_is_the_same_after_either_kind_of_variable_file() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..2000 {
        let given = value(&mut random, 3);
        for file in [hcl::assignment("it", &hcl::literal(&given)), json!({"it": given}).to_string()] {
            let entries = bulk::read(&file, Format::Tfvars, &bulk::tests::LIMITS).unwrap();
            let [entry] = entries.as_slice() else { panic!("{file}") };
            let (variable, stored) = (&entry.variable, entry.variable.value.expose());
            let read =
                if variable.hcl { hcl::constant(&hcl::expression(stored).unwrap()) } else { Some(stored.into()) };
            assert_eq!(read.as_ref(), Some(&given), "{file}");
        }
    }
}

#[test]
fn a_secret_never_survives_in_a_log_however_it_is_read() {
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..500 {
        let line = |random: &mut StdRng| format!("§{}secret§", text(random).replace('\n', ""));
        let secrets = [line(&mut random), format!("{}\n  {}\n", line(&mut random), line(&mut random))];
        let mut log = String::new();
        for _ in 0..6 {
            let said =
                format!("kept{}{}{}", text(&mut random), secrets.choose(&mut random).unwrap(), text(&mut random));
            let event = json!({"@message": said}).to_string();
            let forms = [format!("note: {event}"), event.replace('<', "\\u003c"), said.replace('\n', "\n| "), said];
            log += &format!("{}\n", forms.choose(&mut random).unwrap());
        }
        let mut filter = LogFilter::new(Masker::new(&secrets).unwrap());
        let mut safe =
            Vec::from_iter(log.as_bytes().chunks(random.random_range(1..40)).flat_map(|read| filter.push(read)));
        safe.extend(filter.finish());
        let safe = String::from_utf8(safe).unwrap();
        assert!(!safe.contains('§') && safe.matches("kept").count() == 6, "{secrets:?}\n{safe}");
    }
}
