//! A workspace's variables.

use actix_web::web::{Path, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::VariableId;
use terrace_model::secret::Secret;
use terrace_model::variable::Category;
use terrace_server::access::actions::{CreateVariable, ReadVariable};
use terrace_server::variables::{self, Changes, Shown};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here, Item, NoFields};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, edit, save, delete));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    key: String,
    value: Secret,
    description: String,
    category: Category,
    hcl: bool,
    sensitive: bool,
    apply_only: bool,
}

impl Fields {
    /// What follows a `=` is a value in the wrong field, and may be a secret.
    fn shown_key(&self) -> &str {
        self.key.split('=').next().unwrap_or_default()
    }

    fn shown_value(&self) -> &str {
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
#[template(path = "variables/list.html")]
struct ListPage {
    frame: Frame,
    header: Header,
    variables: Vec<Shown>,
    may_write: bool,
    form: Fields,
    problem: Problem,
    is_write_only: bool,
}

#[derive(Template)]
#[template(path = "variables/edit.html")]
struct EditPage {
    frame: Frame,
    header: Header,
    id: VariableId,
    form: Fields,
    problem: Problem,
    is_write_only: bool,
}

async fn render_list(here: &Here, form: Fields, problem: Problem) -> Reply {
    let (frame, header) = here.frame("variables", "Variables").await?;
    let (variables, may_write) =
        (variables::list(here.app(), &here.permit.also()?).await?, here.permit.may::<CreateVariable>());
    Ok(html(problem.status(), &ListPage { frame, header, variables, may_write, form, problem, is_write_only: false }))
}

async fn render_edit(here: &Here, stored: Shown, typed: Option<Fields>, problem: Problem) -> Reply {
    let (frame, header) = here.frame("variables", &stored.key).await?;
    let (id, is_write_only) = (stored.id, stored.value.is_none());
    Ok(html(
        problem.status(),
        &EditPage { frame, header, id, form: typed.unwrap_or_else(|| stored.into()), problem, is_write_only },
    ))
}

fn back(here: &Here) -> Reply {
    Ok(redirect(format!("{}/variables", here.path())))
}

#[get("/app/{organization}/workspaces/{workspace}/variables")]
async fn list(here: Here) -> Reply {
    render_list(&here, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/variables")]
async fn create(here: Here, Form(form): Form<Fields>) -> Reply {
    match variables::create(here.app(), here.permit.also()?, form.changes()).await {
        Ok(_) => back(&here),
        Err(error) => render_list(&here, form, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}/workspaces/{workspace}/variables/{id}")]
async fn edit(here: Here, item: Path<Item<VariableId>>) -> Reply {
    render_edit(&here, variables::read(here.app(), &here.child(item.id).await?).await?, None, Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/variables/{id}")]
async fn save(here: Here, item: Path<Item<VariableId>>, Form(mut form): Form<Fields>) -> Reply {
    let permit = here.child::<ReadVariable>(item.id).await?;
    let stored = variables::read(here.app(), &permit).await?;
    form.sensitive |= stored.value.is_none();
    // A browser rewrites line endings, so a value that was not edited is not sent on.
    let is_unedited = stored.value.as_deref().unwrap_or_default() == form.value.expose().replace("\r\n", "\n");
    let changes = Changes { value: (!is_unedited).then(|| form.value.clone()), ..form.changes() };
    match variables::update(here.app(), permit.also()?, changes).await {
        Ok(_) => back(&here),
        Err(error) => render_edit(&here, stored, Some(form), Problem::of(error)?).await,
    }
}

#[post("/app/{organization}/workspaces/{workspace}/variables/{id}/delete")]
async fn delete(here: Here, item: Path<Item<VariableId>>, _: Form<NoFields>) -> Reply {
    variables::delete(here.app(), here.child(item.id).await?).await?;
    back(&here)
}
