use actix_web::routes;
use actix_web::web::Path;
use askama::Template;
use serde::Deserialize;
use terrace_model::id::VariableId;
use terrace_model::secret::Secret;
use terrace_model::variable::Category;
use terrace_server::variables::{self, Changes, Shown};

use super::Place;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, NoFields};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    pub key: String,
    pub value: Secret,
    pub description: String,
    pub category: Category,
    pub hcl: bool,
    pub sensitive: bool,
    pub apply_only: bool,
}

impl Fields {
    /// What follows a `=` is a value in the wrong field, and may be a secret.
    pub fn shown_key(&self) -> &str {
        self.key.split('=').next().unwrap_or_default()
    }

    pub fn shown_value(&self) -> &str {
        if self.sensitive { "" } else { self.value.expose() }
    }

    fn changes(&self) -> Changes {
        Changes {
            key: Some(self.key.clone()),
            value: Some(self.value.clone()),
            description: Some(self.description.clone()),
            category: Some(self.category),
            hcl: Some(self.hcl),
            sensitive: Some(self.sensitive),
            apply_only: Some(self.apply_only),
            value_missing: None,
        }
    }
}

impl From<Shown> for Fields {
    fn from(Shown { key, value, description, category, hcl, apply_only, .. }: Shown) -> Self {
        Self {
            key,
            sensitive: value.is_none(),
            value: value.unwrap_or_default().into(),
            description,
            category,
            hcl,
            apply_only,
        }
    }
}

#[derive(Template)]
#[template(path = "variables/edit.html")]
struct EditPage<'a> {
    frame: Frame,
    place: &'a Place,
    /// `None` for a new one.
    id: Option<VariableId>,
    form: Fields,
    problem: Problem,
    is_write_only: bool,
}

fn render(place: &Place, stored: Option<&Shown>, form: Fields, problem: Problem) -> Reply {
    let (id, is_write_only) = (stored.map(|stored| stored.id), stored.is_some_and(|stored| stored.value.is_none()));
    let frame = place.frame(stored.map_or("New variable", |stored| &stored.key));
    Ok(html(problem.status(), &EditPage { frame, place, id, form, problem, is_write_only }))
}

#[routes]
#[post("/app/{organization}/workspaces/{workspace}/variables")]
#[post("/app/{organization}/variable-sets/{set}/variables")]
pub async fn create(place: Place, Form(form): Form<Fields>) -> Reply {
    match variables::create(place.app(), place.shelf.writable()?, form.changes()).await {
        Ok(_) => Ok(redirect(place.home)),
        Err(error) => render(&place, None, form, Problem::of(error)?),
    }
}

#[routes]
#[get("/app/{organization}/workspaces/{workspace}/variables/{id}")]
#[get("/app/{organization}/variable-sets/{set}/variables/{id}")]
pub async fn show(place: Place, item: Path<Item<VariableId>>) -> Reply {
    place.shelf.writable()?;
    let stored = variables::read(place.app(), &place.shelf, item.id).await?;
    render(&place, Some(&stored), stored.clone().into(), Problem::default())
}

#[routes]
#[post("/app/{organization}/workspaces/{workspace}/variables/{id}")]
#[post("/app/{organization}/variable-sets/{set}/variables/{id}")]
pub async fn save(place: Place, item: Path<Item<VariableId>>, Form(mut form): Form<Fields>) -> Reply {
    let stored = variables::read(place.app(), &place.shelf, item.id).await?;
    form.sensitive |= stored.value.is_none();
    // A browser rewrites line endings, so a value that was not edited is not sent on.
    let is_unedited = stored.value.as_deref().unwrap_or_default() == form.value.expose().replace("\r\n", "\n");
    let changes = Changes { value: (!is_unedited).then(|| form.value.clone()), ..form.changes() };
    match variables::update(place.app(), place.shelf.writable()?, item.id, changes).await {
        Ok(_) => Ok(redirect(place.home)),
        Err(error) => render(&place, Some(&stored), form, Problem::of(error)?),
    }
}

#[routes]
#[post("/app/{organization}/workspaces/{workspace}/variables/{id}/delete")]
#[post("/app/{organization}/variable-sets/{set}/variables/{id}/delete")]
pub async fn delete(place: Place, item: Path<Item<VariableId>>, _: Form<NoFields>) -> Reply {
    variables::delete(place.app(), place.shelf.writable()?, item.id).await?;
    Ok(redirect(place.home))
}
