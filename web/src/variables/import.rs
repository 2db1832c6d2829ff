use actix_web::routes;
use askama::Template;
use serde::Deserialize;
use terrace_model::bulk::{Format, secrets};
use terrace_model::secret::Secret;
use terrace_model::variable::{Category, Variable};
use terrace_server::variables::import::{self, Effect, File, Line};

use super::Place;
use crate::failure::{Problem, Reply, html, page, redirect};
use crate::frame::Frame;
use crate::request::{Form, Pairs};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    text: Secret,
    format: Format,
    all_sensitive: bool,
    /// The file that was previewed, when this confirms it.
    sealed: Option<String>,
}

#[derive(Template)]
#[template(path = "variables/import.html")]
struct PastePage<'a> {
    frame: Frame,
    place: &'a Place,
    form: Fields,
    problem: Problem,
}

#[derive(Template)]
#[template(path = "variables/preview.html")]
struct PreviewPage<'a> {
    frame: Frame,
    place: &'a Place,
    lines: Vec<Line>,
    sealed: String,
}

fn render(place: &Place, form: Fields, problem: Problem) -> Reply {
    Ok(html(problem.status(), &PastePage { frame: place.frame("Import variables"), place, form, problem }))
}

#[routes]
#[get("/app/{organization}/workspaces/{workspace}/variables/import")]
#[get("/app/{organization}/variable-sets/{set}/variables/import")]
pub async fn blank(place: Place) -> Reply {
    place.shelf.writable()?;
    render(&place, Fields::default(), Problem::default())
}

#[routes]
#[post("/app/{organization}/workspaces/{workspace}/variables/import")]
#[post("/app/{organization}/variable-sets/{set}/variables/import")]
pub async fn submit(place: Place, Form(pairs): Form<Pairs>) -> Reply {
    let (app, shelf, form) = (place.app(), place.shelf.writable()?, pairs.fields::<Fields>()?);
    let refusal = if let Some(sealed) = &form.sealed {
        let is_ticked = |variable: &Variable| pairs.all("sensitive").any(|ticked| ticked == variable.key);
        match async {
            import::apply(app, place.shelf.writable()?, &File::unseal(app, &shelf, sealed)?, is_ticked).await
        }
        .await
        {
            Ok(_) => return Ok(redirect(&place.home)),
            Err(error) => error,
        }
    } else {
        let file = File { text: form.text.clone(), format: form.format };
        match import::preview(app, &shelf, &file, |one| form.all_sensitive || import::looks_secret(one)).await {
            Ok(lines) => {
                return page(&PreviewPage {
                    frame: place.frame("Preview"),
                    place: &place,
                    lines,
                    sealed: file.seal(app, &shelf)?,
                });
            }
            Err(error) => error,
        }
    };
    render(&place, form, Problem::of(refusal)?)
}
