//! Seeded: no value that is marked sensitive survives in a plan's review, a CLI's plan or a diff of two states.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{PlanDocument, redacted};
use crate::mask::Masker;
use crate::state::Contents;

/// One side of a change, with its marks as a plan and as a state give them.
#[derive(Clone)]
struct Side {
    value: Value,
    marks: Value,
    paths: Vec<Vec<Value>>,
}

struct Maker {
    random: StdRng,
    /// Those that are long enough to be masked by value.
    copyable: Vec<String>,
}

/// In every secret and nowhere else.
const SIGNS: [&str; 2] = ["§", "9182736455"];

impl Maker {
    fn secret(&mut self, depth: u32) -> Value {
        let n = self.random.random_range(100..999_u64);
        let text = match self.random.random_range(0..if depth > 0 { 8 } else { 6 }) {
            0 => return format!("§{n}").into(),
            1 => return (9_182_736_455_000 + n).into(),
            2 => format!("§ \"quoted\" <b>\\{n}"),
            3 => format!("§ first line {n}\n  § second line {n}\n"),
            4 => json!({"§": n}).to_string(),
            5 => format!("§-secret-{n}"),
            6 => return json!({format!("§key{n}"): self.secret(depth - 1)}),
            _ => return json!([self.secret(depth - 1), self.secret(depth - 1)]),
        };
        self.copyable.push(text.clone());
        text.into()
    }

    /// Plain, or with a copy of a secret that has lost its mark.
    fn open(&mut self) -> Value {
        let (n, known) = (self.random.random_range(0..3), self.copyable.len());
        let copy =
            if known == 0 { "none".to_owned() } else { self.copyable[self.random.random_range(0..known)].clone() };
        match self.random.random_range(0..8) {
            0 => copy.into(),
            1 => format!("line {n}\nurl = x:{copy}@host\nend\n").into(),
            2 => json!({"Statement": [{"n": n, "token": copy}]}).to_string().into(),
            3 => json!({copy: n}),
            4 => Value::Null,
            5 => n.into(),
            _ => format!("open-{n}").into(),
        }
    }

    fn side(&mut self, depth: u32) -> Side {
        match self.random.random_range(0..if depth > 0 { 5 } else { 2 }) {
            0 => Side { value: self.secret(2), marks: true.into(), paths: vec![Vec::new()] },
            1 => Side { value: self.open(), marks: false.into(), paths: Vec::new() },
            2 => {
                let items = Vec::from_iter((0..self.random.random_range(0..4)).map(|_| self.side(depth - 1)));
                let paths = items
                    .iter()
                    .enumerate()
                    .flat_map(|(at, item)| below(item, "index", json!({"value": at, "type": "number"})));
                Side {
                    paths: paths.collect(),
                    value: items.iter().map(|item| item.value.clone()).collect(),
                    marks: items.iter().map(|item| item.marks.clone()).collect(),
                }
            }
            _ => object(["a", "b", "c"].map(|key| (key, self.side(depth - 1)))),
        }
    }
}

fn below(side: &Side, kind: &str, step: Value) -> Vec<Vec<Value>> {
    side.paths.iter().map(|path| [&[json!({"type": kind, "value": step})], &path[..]].concat()).collect()
}

fn object(fields: [(&str, Side); 3]) -> Side {
    Side {
        paths: fields.iter().flat_map(|(key, side)| below(side, "get_attr", json!(key))).collect(),
        value: fields.iter().map(|(key, side)| (*key, side.value.clone())).collect(),
        marks: fields.iter().map(|(key, side)| (*key, side.marks.clone())).collect(),
    }
}

fn state(side: &Side) -> Contents {
    let instance = json!({"attributes": side.value, "sensitive_attributes": side.paths});
    let resources = json!([{"mode": "managed", "type": "a", "name": "b", "instances": [instance]}]);
    Contents::read(json!({"version": 4, "resources": resources}).to_string().as_bytes()).unwrap()
}

#[test]
fn no_marked_value_survives() {
    let (mut hidden, mut shown) = (0, 0);
    for seed in 0..120 {
        let mut maker = Maker { random: StdRng::seed_from_u64(seed), copyable: Vec::new() };
        let kept = maker.side(2);
        let [before, after] =
            [(); 2].map(|()| object([("x", maker.side(3)), ("y", maker.side(3)), ("z", kept.clone())]));
        let change = json!({
            "actions": ["update"], "before": before.value, "after": after.value, "replace_paths": [["x"]],
            "before_sensitive": before.marks, "after_sensitive": after.marks, "after_unknown": {"y": seed % 3 == 0},
        });
        let resources = json!([{"address": "a.b", "change": change}]);
        let plan = json!({"resource_changes": resources, "resource_drift": resources, "output_changes": {"o": change}});
        let plan = plan.to_string();
        let document = PlanDocument::read(plan.as_bytes()).unwrap();
        let masker = Masker::new(&document.secrets()).unwrap();
        let (old, new) = (state(&before), state(&after));
        let of_states = Masker::new(old.secrets.iter().chain(&new.secrets)).unwrap();
        let mut views = vec![
            redacted(plan.as_bytes(), &b"{}"[..], &masker).unwrap().to_string(),
            json!(new.objects[0].attributes(&of_states)).to_string(),
        ];
        for review in [document.review(&masker), new.compared_with(&old, &of_states)] {
            views.push(json!(review.summary).to_string() + &String::from_utf8(review.diffs).unwrap());
        }
        for view in &views {
            assert!(!SIGNS.iter().any(|sign| view.contains(sign)), "seed {seed}: {view}\nfrom {plan}");
        }
        hidden += usize::from(SIGNS.iter().any(|sign| plan.contains(sign)));
        shown += usize::from(views.iter().all(|view| view.contains("open-")));
    }
    assert!(hidden > 100 && shown > 40, "{hidden} plans had a secret, and {shown} showed a plain value");
}
