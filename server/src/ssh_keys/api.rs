use actix_web::web::{Data, Path};
use terrace_model::id::SshKeyId;

use super::Changes;
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/ssh-keys", list, "Lists the keys for private modules");
    api.post("/organizations/{organization}/ssh-keys", create, "Adds a key");
    api.get("/ssh-keys/{id}", read, "Reads a key, without its value");
    api.patch("/ssh-keys/{id}", update, "Changes a key's name or known hosts");
    api.delete("/ssh-keys/{id}", delete, "Deletes a key, and takes it from its workspaces");
}

shape! {
    SshKey is "ssh-keys" from (key: &super::SshKey) {
        name: String = key.name,
        known_hosts: String = key.known_hosts,
        /// False if the value is not a private key. A run that is given it fails, and says so.
        usable: bool = key.is_usable,
    }
}

fn present(key: super::SshKey) -> Resource<SshKey> {
    Resource::new(key.id, SshKey::of(&key)).addressable()
}

async fn list(app: Data<App>, Bearer(actor): Bearer, name: Path<String>, page: Paging) -> Result<List<SshKey>> {
    Ok(List::page(super::list(&app, &actor.permit_organization(&app, &name).await?, page.0).await?.map(present)))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<Changes>,
) -> Result<Created<SshKey>> {
    let permit = actor.permit_organization(&app, &name).await?;
    Ok(present(super::create(&app, permit, body.read(&app).await?.attributes).await?).created())
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<SshKeyId>) -> Result<Document<SshKey>> {
    Ok(present(super::read(&app, &actor.permit(&app, *id).await?).await?).document())
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<SshKeyId>,
    body: Body<Changes>,
) -> Result<Document<SshKey>> {
    let permit = actor.permit(&app, *id).await?;
    Ok(present(super::update(&app, permit, body.read(&app).await?.attributes).await?).document())
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<SshKeyId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
