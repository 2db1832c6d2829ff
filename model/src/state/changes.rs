//! What differs between two states.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde_json::Value;

use super::{Contents, Object, Output};
use crate::diff::{Differ, Marked};
use crate::mask::Masker;
use crate::plan::{Action, Counts, Review};

/// What became of one object. A state's actions are import, forget, move and update: none touches the real thing.
pub struct Step<'a, B> {
    pub action: Action,
    pub before: Option<&'a Object<B>>,
    pub after: Option<&'a Object<B>>,
    pub address: &'a str,
}

impl<B> Object<B> {
    fn key(&self) -> (&str, Option<&str>) {
        (self.secret_address.as_ref().unwrap_or(&self.address), self.deposed.as_deref())
    }
}

impl<B: Eq + Hash> Contents<B> {
    pub fn steps_from<'a>(&'a self, old: &'a Self) -> Vec<Step<'a, B>> {
        let earlier: HashMap<_, _> = old.objects.iter().map(|object| (object.key(), object)).collect();
        let remaining: HashSet<_> = self.objects.iter().map(Object::key).collect();
        let gone = || old.objects.iter().filter(|object| !remaining.contains(&object.key()));
        let mut by_body: HashMap<_, _> = gone().map(|object| (&object.body, object)).collect();
        let (mut steps, mut moved) = (Vec::new(), HashSet::new());
        for after in &self.objects {
            let (action, before) = match earlier.get(&after.key()).copied() {
                Some(old)
                    if (&old.body, old.tainted, &old.provider) == (&after.body, after.tainted, &after.provider) =>
                {
                    continue;
                }
                Some(before) => (Action::Update, Some(before)),
                None => by_body.remove(&after.body).map_or((Action::Import, None), |old| (Action::Move, Some(old))),
            };
            moved.extend(before.map(Object::key));
            steps.push(Step { action, before, after: Some(after), address: &after.address });
        }
        for before in gone().filter(|object| !moved.contains(&object.key())) {
            steps.push(Step { action: Action::Forget, before: Some(before), after: None, address: &before.address });
        }
        // What the state loses is what is hardest to get back.
        steps.sort_by_key(|step| (step.action != Action::Forget, step.action));
        steps
    }
}

impl Counts {
    pub fn of_state(actions: impl Iterator<Item = Action>) -> Self {
        let mut counts = Self::default();
        for action in actions {
            *match action {
                Action::Import => &mut counts.import,
                Action::Forget => &mut counts.forget,
                Action::Move => &mut counts.moved,
                _ => &mut counts.change,
            } += 1;
        }
        counts
    }
}

impl Step<'_, String> {
    fn notes(&self) -> Vec<String> {
        let was_tainted = self.before.is_some_and(|before| before.tainted);
        let both = self.before.zip(self.after);
        let notes = [
            both.filter(|(old, new)| old.address != new.address).map(|(old, _)| format!("moved from {}", old.address)),
            both.filter(|(old, new)| old.provider != new.provider).map(|(_, new)| format!("now of {}", new.provider)),
            self.after
                .filter(|new| new.tainted != was_tainted)
                .map(|_| if was_tainted { "untainted" } else { "tainted" }.into()),
            self.after.or(self.before).and_then(|one| Some(format!("deposed object {}", one.deposed.as_ref()?))),
        ];
        notes.into_iter().flatten().collect()
    }
}

impl Contents {
    pub fn compared_with(&self, old: &Self, masker: &Masker) -> Review {
        let (mut review, differ) = (Review::default(), Differ::new(masker));
        for step in self.steps_from(old) {
            let [before, after] = [step.before, step.after].map(|side| side.map(Object::unpack).unwrap_or_default());
            let attributes = differ.attributes(Marked::new(&before.0, &before.1), Marked::new(&after.0, &after.1));
            let change = review.change(step.address.to_owned(), step.action, step.notes(), &attributes);
            review.summary.resources.push(change);
        }
        for name in old.outputs.keys().chain(self.outputs.keys().filter(|name| !old.outputs.contains_key(*name))) {
            let (before, after) = (old.outputs.get(name), self.outputs.get(name));
            let action = match (before, after) {
                (Some(old), Some(new)) if (&old.value, old.sensitive) == (&new.value, new.sensitive) => continue,
                (Some(_), Some(_)) => Action::Update,
                (None, _) => Action::Import,
                (_, None) => Action::Forget,
            };
            let attributes = differ.attributes(marked(before), marked(after));
            let change = review.change(format!("output.{name}"), action, Vec::new(), &attributes);
            review.summary.outputs.push(change);
        }
        (review.summary.is_of_state, review.summary.unread) = (true, self.unread.clone().or(old.unread.clone()));
        review
    }
}

fn marked(output: Option<&Output>) -> Marked<'_> {
    output.map_or(Marked::ABSENT, |output| {
        Marked::new(&output.value, if output.sensitive { &Value::Bool(true) } else { &Value::Null })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mask::tests::masker;

    fn state(users: &[&str], masker: &Masker) -> Contents {
        let policy = |user| json!({"Action": "secretsmanager:GetSecretValue", "n": str::len(user)}).to_string();
        let instances: Value =
            users.iter().map(|user| json!({"index_key": user, "attributes": {"policy": policy(user)}})).collect();
        let file =
            json!({"version": 4, "resources": [{"mode": "managed", "type": "a", "name": "b", "instances": instances}]});
        let mut contents = Contents::read(file.to_string().as_bytes()).unwrap();
        contents.mask_addresses(masker);
        contents
    }

    #[test]
    fn objects_whose_keys_are_secret_are_still_told_apart_and_a_policy_is_no_secret() {
        let (users, masker) = (["canary-a", "canary-bb"], masker(&["canary-a", "canary-bb"]));
        assert_eq!(state(&users, &masker).steps_from(&state(&users, &masker)).len(), 0);
        let review = state(&users[1..], &masker).compared_with(&state(&users, &masker), &masker);
        let changes = Vec::from_iter(review.summary.resources.iter().map(|one| (one.action, one.address.as_str())));
        assert_eq!(changes, [(Action::Forget, r#"a.b["(sensitive)"]"#)]);
        assert!(String::from_utf8(review.diffs).unwrap().contains("GetSecretValue"));
    }
}
