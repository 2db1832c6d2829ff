use actix_web::web::{Path, Query};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::{PoolId, ProjectId, TokenId};
use terrace_model::secret::Secret;
use terrace_server::Error;
use terrace_server::access::actions::InspectPool;
use terrace_server::accounts::token::{self, Token};
use terrace_server::pools::agents::{self, Agent, Status};
use terrace_server::pools::{self, Changes, Pool, scope, tokens};
use terrace_server::projects::{self, Project};
use terrace_server::workspaces::{self, Workspace};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields, Pairs};
use crate::view::{self, Badge, Pager, Paging};

const USERS_SHOWN: usize = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    is_limited: bool,
    workspaces: String,
    excluded: String,
    #[serde(skip)]
    projects: Vec<ProjectId>,
}

#[derive(Template)]
#[template(path = "pools/pool.html")]
struct PoolPage {
    frame: Frame,
    pool: Pool,
    agents: Vec<Agent>,
    pager: Pager,
    online: i64,
    waiting: u64,
    users: Vec<Workspace>,
    tokens: Vec<Token>,
    projects: Vec<Project>,
    base_url: String,
    form: Fields,
    created: Option<Secret>,
    problem: Problem,
}

fn badge(agent: &Agent) -> Badge {
    let (tone, label) = match agent.status() {
        Status::Idle => ("success", "Idle"),
        Status::Busy => ("busy", "Busy"),
        Status::Unknown => ("danger", "Silent"),
        Status::Exited => ("muted", "Exited"),
    };
    Badge { tone, label }
}

impl PoolPage {
    async fn of(member: &Member, request: &HttpRequest, id: PoolId, paging: &Paging) -> Reply<Self> {
        let (app, permit) = (member.app(), member.child::<InspectPool>(id).await?);
        let pool = [pools::read(app, &permit.also()?).await?];
        let page = agents::list(app, &permit, None, paging.of(50)).await?;
        let scope = scope::of(app, &permit, &pool).await?.remove(&id).unwrap_or_default();
        let (online, [pool]) = (agents::count_online(app, &pool).await?.remove(&id).unwrap_or(0), pool);
        Ok(Self {
            frame: member.frame("agents", &pool.name),
            pager: Pager::new(&page, &[]),
            agents: page.items,
            online,
            waiting: agents::count_waiting_jobs(app, &permit).await?,
            users: scope::users(app, &permit, id, USERS_SHOWN as u64 + 1).await?,
            tokens: tokens::list(app, &permit).await?,
            projects: projects::all(app, &permit).await?,
            base_url: app.base_url(request),
            form: Fields {
                name: pool.name.clone(),
                is_limited: !pool.serves_all,
                workspaces: view::names(&workspaces::by_ids(app, &permit, scope.workspaces).await?),
                excluded: view::names(&workspaces::by_ids(app, &permit, scope.excluded).await?),
                projects: scope.projects,
            },
            pool,
            created: None,
            problem: Problem::default(),
        })
    }

    fn command(&self, token: &Secret) -> String {
        format!(
            "TERRACE_TOKEN={} \\\n  terrace worker --url {} --work-dir terrace-agent",
            token.expose(),
            self.base_url
        )
    }

    fn reply(self) -> Reply {
        Ok(html(self.problem.status(), &self))
    }
}

async fn refused(member: &Member, request: &HttpRequest, id: PoolId, error: Error) -> Reply<PoolPage> {
    Ok(PoolPage { problem: Problem::of(error)?, ..PoolPage::of(member, request, id, &Paging::default()).await? })
}

#[get("/app/{organization}/agents/{id}")]
pub async fn show(member: Member, request: HttpRequest, item: Path<Item<PoolId>>, paging: Query<Paging>) -> Reply {
    PoolPage::of(&member, &request, item.id, &paging).await?.reply()
}

#[post("/app/{organization}/agents/{id}")]
pub async fn save(member: Member, request: HttpRequest, item: Path<Item<PoolId>>, Form(pairs): Form<Pairs>) -> Reply {
    let (app, permit) = (member.app(), member.child(item.id).await?);
    let form = Fields { projects: pairs.choices("projects"), ..pairs.fields()? };
    let saving = async {
        let scope = scope::Changes {
            workspaces: Some(workspaces::ids_named(app, &permit, "allowed-workspaces", &form.workspaces).await?),
            excluded: Some(workspaces::ids_named(app, &permit, "excluded-workspaces", &form.excluded).await?),
            projects: Some(form.projects.clone()),
        };
        pools::update(app, permit, Changes { name: Some(form.name.clone()), serves_all: Some(!form.is_limited), scope })
            .await
    };
    match saving.await {
        Ok(_) => Ok(redirect(member.path(format_args!("/agents/{}#saved", item.id)))),
        Err(error) => PoolPage { form, ..refused(&member, &request, item.id, error).await? }.reply(),
    }
}

#[post("/app/{organization}/agents/{id}/delete")]
pub async fn delete(member: Member, request: HttpRequest, item: Path<Item<PoolId>>, _: Form<NoFields>) -> Reply {
    match pools::delete(member.app(), member.child(item.id).await?).await {
        Ok(()) => Ok(redirect(member.path("/agents"))),
        Err(error) => refused(&member, &request, item.id, error).await?.reply(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenFields {
    description: String,
}

#[post("/app/{organization}/agents/{id}/tokens")]
pub async fn create_token(
    member: Member,
    request: HttpRequest,
    item: Path<Item<PoolId>>,
    Form(form): Form<TokenFields>,
) -> Reply {
    match tokens::create(member.app(), member.child(item.id).await?, &form.description).await {
        Ok((_, secret)) => {
            PoolPage { created: Some(secret), ..PoolPage::of(&member, &request, item.id, &Paging::default()).await? }
                .reply()
        }
        Err(error) => refused(&member, &request, item.id, error).await?.reply(),
    }
}

#[post("/app/{organization}/agents/{id}/tokens/{agent_token}/revoke")]
pub async fn revoke_token(member: Member, path: Path<(String, PoolId, TokenId)>, _: Form<NoFields>) -> Reply {
    let (app, (_, pool, id)) = (member.app(), path.into_inner());
    tokens::list(app, &member.child(pool).await?).await?.iter().find(|token| token.id == id).ok_or(Error::NotFound)?;
    token::revoke(app, member.visitor.actor().permit(app, id).await?).await?;
    Ok(redirect(member.path(format_args!("/agents/{pool}"))))
}
