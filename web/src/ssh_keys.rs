//! The SSH keys for private modules.

use actix_web::web::{Path, Query, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::git;
use terrace_model::id::SshKeyId;
use terrace_model::secret::Secret;
use terrace_server::access::actions::{CreateSshKey, UpdateSshKey};
use terrace_server::ssh_keys::{self, Changes, SshKey};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields};
use crate::view::{Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, edit, save, delete));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    value: Secret,
    known_hosts: String,
}

impl Fields {
    fn changes(&self, value: Option<Secret>) -> Changes {
        Changes { name: Some(self.name.clone()), value, known_hosts: Some(self.known_hosts.clone()) }
    }
}

#[derive(Template)]
#[template(path = "ssh_keys/list.html")]
struct ListPage {
    frame: Frame,
    keys: Vec<SshKey>,
    pager: Pager,
    form: Fields,
    problem: Problem,
}

impl ListPage {
    fn may_manage(&self) -> bool {
        self.frame.powers.may::<CreateSshKey>()
    }
}

#[derive(Template)]
#[template(path = "ssh_keys/edit.html")]
struct EditPage {
    frame: Frame,
    id: SshKeyId,
    form: Fields,
    problem: Problem,
}

async fn render_list(member: &Member, paging: &Paging, form: Fields, problem: Problem) -> Reply {
    let (frame, page) = (
        member.frame("ssh-keys", "SSH keys"),
        ssh_keys::list(member.app(), &member.permit.also()?, paging.of(50)).await?,
    );
    Ok(html(problem.status(), &ListPage { frame, pager: Pager::new(&page, &[]), keys: page.items, form, problem }))
}

fn render_edit(member: &Member, id: SshKeyId, form: Fields, problem: Problem) -> Reply {
    Ok(html(problem.status(), &EditPage { frame: member.frame("ssh-keys", "SSH key"), id, form, problem }))
}

#[get("/app/{organization}/ssh-keys")]
async fn list(member: Member, paging: Query<Paging>) -> Reply {
    render_list(&member, &paging, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/ssh-keys")]
async fn create(member: Member, paging: Query<Paging>, Form(form): Form<Fields>) -> Reply {
    let creating = async {
        ssh_keys::create(
            member.app(),
            member.permit.also()?,
            form.changes(Some(git::private_key(form.value.expose())?)),
        )
        .await
    };
    match creating.await {
        Ok(_) => Ok(redirect(member.path("/ssh-keys"))),
        Err(error) => render_list(&member, &paging, form, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}/ssh-keys/{id}")]
async fn edit(member: Member, item: Path<Item<SshKeyId>>) -> Reply {
    let SshKey { name, known_hosts, .. } =
        ssh_keys::read(member.app(), &member.child::<UpdateSshKey>(item.id).await?.also()?).await?;
    render_edit(&member, item.id, Fields { name, known_hosts, ..Fields::default() }, Problem::default())
}

#[post("/app/{organization}/ssh-keys/{id}")]
async fn save(member: Member, item: Path<Item<SshKeyId>>, Form(form): Form<Fields>) -> Reply {
    match ssh_keys::update(member.app(), member.child(item.id).await?, form.changes(None)).await {
        Ok(_) => Ok(redirect(member.path("/ssh-keys"))),
        Err(error) => render_edit(&member, item.id, form, Problem::of(error)?),
    }
}

#[post("/app/{organization}/ssh-keys/{id}/delete")]
async fn delete(member: Member, item: Path<Item<SshKeyId>>, _: Form<NoFields>) -> Reply {
    ssh_keys::delete(member.app(), member.child(item.id).await?).await?;
    Ok(redirect(member.path("/ssh-keys")))
}
