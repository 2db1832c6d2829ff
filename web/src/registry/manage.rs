use actix_web::web::Path;
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::ModuleId;
use terrace_model::registry::contents::Input;
use terrace_model::registry::form::Offer;
use terrace_server::Result;
use terrace_server::access::actions::{CreateModule, UpdateModule};
use terrace_server::registry::versions::{self, Deprecation, Version};
use terrace_server::registry::{self, Changes, Module, NewModule};
use terrace_server::self_service::offers;
use terrace_server::vcs::connections::{self, Connection};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, Pairs};
use crate::vcs::source::Source;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    name: String,
    provider: String,
    #[serde(flatten)]
    source: Source,
    directory: String,
    tag_prefix: String,
}

impl Fields {
    fn changes(&self) -> Changes {
        Changes {
            remote: Some(self.source.changes()),
            directory: Some(self.directory.clone()),
            tag_prefix: Some(self.tag_prefix.clone()),
            is_offered: None,
        }
    }
}

/// The fields of the small forms.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Order {
    version: String,
    change: String,
    reason: String,
    is_enabled: bool,
    confirmation: String,
}

#[derive(Template)]
#[template(path = "registry/new.html")]
struct NewPage {
    frame: Frame,
    connections: Vec<Connection>,
    form: Fields,
    problem: Problem,
}

#[derive(Template)]
#[template(path = "registry/settings.html")]
struct SettingsPage {
    frame: Frame,
    module: Module,
    /// Each with the link for its files, if it waits for them.
    versions: Vec<(Version, Option<String>)>,
    offer: Offer,
    /// Those of the version that is offered, or would be.
    inputs: Vec<Input>,
    connections: Vec<Connection>,
    form: Fields,
    problem: Problem,
}

impl SettingsPage {
    fn choices(&self, input: &Input) -> String {
        self.offer.choices.get(&input.name).map(|values| values.join("\n")).unwrap_or_default()
    }
}

async fn render_new(member: &Member, form: Fields, problem: Problem) -> Reply {
    let connections = connections::list(member.app(), &member.permit.also::<CreateModule>()?.also()?).await?;
    Ok(html(
        problem.status(),
        &NewPage { frame: member.frame("modules", "Publish a module"), connections, form, problem },
    ))
}

#[get("/app/{organization}/modules/new")]
pub async fn blank(member: Member) -> Reply {
    render_new(&member, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/modules/new")]
pub async fn create(member: Member, Form(form): Form<Fields>) -> Reply {
    let new = NewModule {
        name: form.name.clone(),
        provider: form.provider.clone(),
        public_namespace: None,
        changes: form.changes(),
    };
    match registry::create(member.app(), member.permit.also()?, new).await {
        Ok(Module { id, repository_id: Some(_), .. }) => Ok(redirect(member.path(format_args!("/modules/{id}")))),
        Ok(Module { id, .. }) => Ok(redirect(member.path(format_args!("/modules/{id}/settings")))),
        Err(error) => render_new(&member, form, Problem::of(error)?).await,
    }
}

async fn render(
    member: &Member,
    id: ModuleId,
    request: &HttpRequest,
    typed: Option<Fields>,
    problem: Problem,
) -> Reply {
    let (app, permit) = (member.app(), member.child::<UpdateModule>(id).await?);
    let (module, all) = (registry::read(app, &permit).await?, versions::list(app, &permit).await?);
    let offer = module.offer.as_deref().cloned().unwrap_or_default();
    let stored = Fields {
        source: registry::remote(app, &permit, &module).await?.as_ref().map(Source::from).unwrap_or_default(),
        directory: module.directory.clone(),
        tag_prefix: module.tag_prefix.clone(),
        ..Fields::default()
    };
    let inputs = match all
        .iter()
        .find(|one| one.is_usable() && Some(&one.number) == offer.pin.as_ref().or(module.latest.as_ref()))
    {
        Some(version) => versions::contents(app, version).await?.remove("").unwrap_or_default().inputs,
        None => Vec::new(),
    };
    let page = SettingsPage {
        frame: member.frame("modules", &module.name),
        versions: all
            .into_iter()
            .map(|one| (one.clone(), versions::upload_link(app, &permit, request, &one)))
            .collect(),
        connections: connections::list(app, &member.permit.also()?).await?,
        form: typed.unwrap_or(stored),
        module,
        offer,
        inputs,
        problem,
    };
    Ok(html(page.problem.status(), &page))
}

async fn conclude<T>(
    member: &Member,
    id: ModuleId,
    request: &HttpRequest,
    typed: Option<Fields>,
    outcome: Result<T>,
) -> Reply {
    match outcome {
        Ok(_) => Ok(redirect(member.path(format_args!("/modules/{id}/settings#saved")))),
        Err(error) => render(member, id, request, typed, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}/modules/{id}/settings")]
pub async fn settings(member: Member, item: Path<Item<ModuleId>>, request: HttpRequest) -> Reply {
    render(&member, item.id, &request, None, Problem::default()).await
}

#[post("/app/{organization}/modules/{id}/settings")]
pub async fn save(member: Member, item: Path<Item<ModuleId>>, request: HttpRequest, Form(form): Form<Fields>) -> Reply {
    let saved = registry::update(member.app(), member.child(item.id).await?, form.changes()).await;
    conclude(&member, item.id, &request, Some(form), saved).await
}

#[post("/app/{organization}/modules/{id}/offer")]
pub async fn set_offer(
    member: Member,
    item: Path<Item<ModuleId>>,
    request: HttpRequest,
    Form(pairs): Form<Pairs>,
) -> Reply {
    let Order { is_enabled, version, .. } = pairs.fields()?;
    let permit = member.child(item.id).await?;
    // The page shows only some of the inputs.
    let mut choices =
        registry::read(member.app(), &permit).await?.offer.map(|offer| offer.0.choices).unwrap_or_default();
    choices.extend(
        pairs.under("choices.").map(|(name, lines)| (name.to_owned(), lines.lines().map(str::to_owned).collect())),
    );
    let changes = offers::Changes { is_enabled: Some(is_enabled), pin: Some(version), choices: Some(choices) };
    conclude(&member, item.id, &request, None, offers::change(member.app(), permit, Some(changes)).await).await
}

#[post("/app/{organization}/modules/{id}/versions")]
pub async fn add_version(
    member: Member,
    item: Path<Item<ModuleId>>,
    request: HttpRequest,
    Form(order): Form<Order>,
) -> Reply {
    conclude(
        &member,
        item.id,
        &request,
        None,
        versions::create(member.app(), member.child(item.id).await?, &order.version).await,
    )
    .await
}

#[post("/app/{organization}/modules/{id}/version")]
pub async fn change_version(
    member: Member,
    item: Path<Item<ModuleId>>,
    request: HttpRequest,
    Form(order): Form<Order>,
) -> Reply {
    let (app, why) = (member.app(), Deprecation { reason: order.reason, ..Deprecation::default() });
    let outcome = match order.change.as_str() {
        "delete" => versions::delete(app, member.child(item.id).await?, &order.version).await,
        change => versions::deprecate(
            app,
            member.child(item.id).await?,
            &order.version,
            (change == "deprecate").then_some(why),
        )
        .await
        .map(drop),
    };
    conclude(&member, item.id, &request, None, outcome).await
}

#[post("/app/{organization}/modules/{id}/delete")]
pub async fn delete(
    member: Member,
    item: Path<Item<ModuleId>>,
    request: HttpRequest,
    Form(order): Form<Order>,
) -> Reply {
    let (app, permit) = (member.app(), member.child(item.id).await?);
    if let refused @ Err(_) = Problem::unless_named(&order.confirmation, &registry::read(app, &permit).await?.name) {
        return conclude(&member, item.id, &request, None, refused).await;
    }
    registry::delete(app, permit).await?;
    Ok(redirect(member.path("/modules")))
}
