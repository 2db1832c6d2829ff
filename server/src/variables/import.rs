//! Adding a file of variables at once: all of it or none.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sea_orm::ConnectionTrait;
use terrace_model::bulk::{self, Entry, Format};
use terrace_model::secret::Secret;
use terrace_model::text_enum;
use terrace_model::variable::Variable;

use super::entity::Model;
use super::{Changes, WritableShelf, open, write};
use crate::{App, Error, Result};

text_enum! {
    pub enum Effect { Create, Update, Keep }
}

pub struct File {
    pub text: Secret,
    pub format: Format,
}

/// What becomes of one variable in the file.
pub struct Line {
    pub number: usize,
    pub variable: Variable,
    pub effect: Effect,
    /// It takes the place of a sensitive variable, and so has no choice.
    pub stays_sensitive: bool,
    old: Option<Model>,
}

pub fn looks_secret(variable: &Variable) -> bool {
    bulk::secrets::looks_secret(&variable.key, variable.value.expose())
}

pub async fn preview(
    app: &App,
    shelf: &WritableShelf,
    file: &File,
    is_secret: impl Fn(&Variable) -> bool,
) -> Result<Vec<Line>> {
    let entries = bulk::read(file.text.expose(), file.format, &app.settings.limits)?;
    compare(app, app.db.reader(), shelf, entries, is_secret).await
}

pub async fn apply(
    app: &App,
    shelf: WritableShelf,
    file: &File,
    is_secret: impl Fn(&Variable) -> bool,
) -> Result<Vec<Line>> {
    let entries = bulk::read(file.text.expose(), file.format, &app.settings.limits)?;
    let tx = shelf.begin(app).await?;
    let lines = compare(app, tx.db(), &shelf, entries, is_secret).await?;
    for line in lines.iter().filter(|line| line.effect != Effect::Keep) {
        let Variable { key, value, category, hcl, sensitive, .. } = line.variable.clone();
        let (key, value, category, hcl, sensitive) =
            (Some(key), Some(value), Some(category), Some(hcl), Some(sensitive));
        write(
            app,
            &tx,
            &shelf,
            line.old.clone(),
            Changes { key, value, category, hcl, sensitive, ..Default::default() },
        )
        .await?;
    }
    tx.commit().await?;
    Ok(lines)
}

async fn compare(
    app: &App,
    db: &impl ConnectionTrait,
    shelf: &WritableShelf,
    entries: Vec<Entry>,
    is_secret: impl Fn(&Variable) -> bool,
) -> Result<Vec<Line>> {
    let rows = shelf.rows().all(db).await?;
    let compare = |Entry { line, mut variable }| {
        let old = rows.iter().find(|row| (row.category, &row.key) == (variable.category, &variable.key)).cloned();
        let stays_sensitive = old.as_ref().is_some_and(|old| old.sensitive);
        variable.sensitive = stays_sensitive || is_secret(&variable);
        let effect = match old.as_ref().map(|old| open(app, old)).transpose()? {
            None => Effect::Create,
            // Saying that a secret is unchanged would let anyone test guesses at it.
            Some(old) if !variable.sensitive && (&old.value, old.hcl) == (&variable.value, variable.hcl) => {
                Effect::Keep
            }
            Some(_) => Effect::Update,
        };
        Ok(Line { number: line, variable, effect, stays_sensitive, old })
    };
    entries.into_iter().map(compare).collect()
}

impl File {
    /// Carries the file from a preview to its confirmation without sending its secrets back to the browser.
    pub fn seal(&self, app: &App, shelf: &WritableShelf) -> Result<String> {
        let content = ("import", shelf.holder().to_string(), self.format, self.text.expose());
        Ok(BASE64_STANDARD.encode(app.keys.seal_json(&content)?))
    }

    /// Only for the place that it was previewed for, so that nobody can import it elsewhere and read it there.
    pub fn unseal(app: &App, shelf: &WritableShelf, sealed: &str) -> Result<Self> {
        let opened = BASE64_STANDARD
            .decode(sealed)
            .ok()
            .and_then(|bytes| app.keys.open_json::<(String, String, _, _)>(&bytes).ok());
        match opened {
            Some((purpose, holder, format, text)) if purpose == "import" && holder == shelf.holder().to_string() => {
                Ok(Self { text, format })
            }
            _ => Err(Error::invalid("file", "This preview can no longer be used. Paste the file again.")),
        }
    }
}
