use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{ModuleId, ModuleVersionId, UserId};
use terrace_model::registry::contents::Contents;

use super::api::{BY_ADDRESS, OLDER_DELETE};
use super::versions::{self, Deprecation, Status, Version};
use super::{Address, uses};
use crate::access::actions::{CreateModuleVersion, ReadModule};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::platform::links::Signed;
use crate::{App, Error, Result, accounts};

pub fn routes(api: &mut Routes) {
    const CREATES: &str = "Creates a version, and gives the link to upload its files to";
    api.post(&format!("{BY_ADDRESS}/versions"), create, CREATES);
    api.post("/registry-modules/{organization}/{module}/{system}/versions", create, CREATES);
    api.get("/registry-modules/{id}/versions", list, "Lists a module's versions, and the workspaces that use each");
    api.get(&format!("{BY_ADDRESS}/version"), read, "Reads a version, with what it declares")
        .filtered(&["module_version"]);
    api.patch(&format!("{BY_ADDRESS}/{{version}}"), deprecate, "Deprecates a version, or takes that back");
    api.delete(&format!("{BY_ADDRESS}/{{version}}"), delete, "Deletes a version. Its number stays taken");
    api.post(&format!("{OLDER_DELETE}/{{system}}/{{version}}"), delete, "The older way to delete a version");
    api.put("/signed/modules/{sender}/{subject}/{expires}/{signature}", upload, "The `upload` link: takes a .tar.gz");
    api.get("/signed/module/{subject}/{expires}/{signature}", download, "The link that an engine is given: a .tar.gz");
}

#[derive(Deserialize)]
pub(crate) struct Numbered {
    pub version: String,
}

shape! {
    ModuleVersion is "registry-module-versions" from (version: &Version, users: Option<Vec<String>>, contents: Option<Contents>) {
        version: String = version.number,
        status: Status = version.status,
        error: Option<String> = version.error,
        source: String = if version.tag.is_some() { "vcs" } else { "tfe-api" },
        tag: Option<String> = version.tag,
        commit_sha: Option<String> = version.commit_sha,
        deprecation: Option<Deprecation> = version.deprecation.as_deref().cloned(),
        /// In a list: the names of those that use it, as far as you may see them.
        workspaces: Option<Vec<String>> = users,
        /// When one is read: by directory, the root's name being empty.
        contents: Option<Contents> = contents,
        created_at: DateTime<Utc> = version.created_at,
        updated_at: DateTime<Utc> = version.updated_at,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct NewModuleVersion {
    version: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ModuleVersionChanges {
    deprecation: Option<DeprecationChanges>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct DeprecationChanges {
    deprecated_status: DeprecatedStatus,
    reason: Option<String>,
    link: Option<String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
enum DeprecatedStatus {
    Deprecated,
    Undeprecated,
}

fn present(version: &Version, users: Option<Vec<String>>, contents: Option<Contents>) -> Resource<ModuleVersion> {
    let resource = Resource::new(version.id, ModuleVersion::of(version, users, contents));
    resource.with("registry-module", "registry-modules", version.module_id)
}

fn with_link<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    version: &Version,
    contents: Option<Contents>,
) -> Resource<ModuleVersion> {
    let link = versions::upload_link(app, permit, request, version);
    link.into_iter().fold(present(version, None, contents), |resource, link| resource.linked("upload", link))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    address: Path<Address>,
    request: HttpRequest,
    body: Body<NewModuleVersion>,
) -> Result<Created<ModuleVersion>> {
    let permit = address.permit::<CreateModuleVersion>(&app, &actor).await?;
    let version = versions::create(&app, permit.also()?, &body.read(&app).await?.attributes.version).await?;
    Ok(with_link(&app, &permit, &request, &version, None).created())
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ModuleId>,
    Paging(page): Paging,
) -> Result<List<ModuleVersion>> {
    let permit = actor.permit::<ReadModule>(&app, *id).await?;
    let (all, mut users) = (versions::list(&app, &permit).await?, uses::list(&app, &permit).await?);
    Ok(List::page(
        page.of(all).map(|version| present(&version, Some(users.remove(&version.id).unwrap_or_default()), None)),
    ))
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    address: Path<Address>,
    query: Query,
    request: HttpRequest,
) -> Result<Document<ModuleVersion>> {
    let permit = address.permit::<ReadModule>(&app, &actor).await?;
    let (latest, asked) = (super::read(&app, &permit).await?.latest, query.text("module_version"));
    let version = versions::read(&app, &permit, asked.or(latest.as_deref()).ok_or(Error::NotFound)?).await?;
    let contents = if version.is_usable() { Some(versions::contents(&app, &version).await?) } else { None };
    Ok(with_link(&app, &permit, &request, &version, contents).document())
}

async fn deprecate(
    app: Data<App>,
    Bearer(actor): Bearer,
    address: Path<Address>,
    numbered: Path<Numbered>,
    body: Body<ModuleVersionChanges>,
) -> Result<Document<ModuleVersion>> {
    let permit = address.permit(&app, &actor).await?;
    let given = body.read(&app).await?.attributes.deprecation;
    let given =
        given.ok_or_else(|| Error::invalid("deprecation", "A version's `deprecation` is all that can change."))?;
    let why = Deprecation { reason: given.reason.unwrap_or_default(), link: given.link.unwrap_or_default() };
    let why = (given.deprecated_status == DeprecatedStatus::Deprecated).then_some(why);
    Ok(present(&versions::deprecate(&app, permit, &numbered.version, why).await?, None, None).document())
}

async fn delete(
    app: Data<App>,
    Bearer(actor): Bearer,
    address: Path<Address>,
    numbered: Path<Numbered>,
) -> Result<NoContent> {
    versions::delete(&app, address.permit(&app, &actor).await?, &numbered.version).await.map(|()| Empty)
}

#[derive(Deserialize)]
struct From {
    sender: UserId,
}

async fn upload(app: Data<App>, from: Path<From>, signed: Path<Signed<ModuleVersionId>>, body: Body) -> Result<Stored> {
    let id = signed.verify(&app, &format!("modules/{}", from.sender))?;
    let permit = accounts::actor(&app, Some(from.sender)).await?.permit(&app, id).await?;
    versions::upload(&app, permit, body.stream(app.settings.limits.module())?).await.map(|()| Empty)
}

async fn download(app: Data<App>, signed: Path<Signed<ModuleVersionId>>) -> Result<HttpResponse> {
    let blob = versions::files(signed.verify(&app, "module")?).require(app.db.reader()).await?;
    Ok(app.blobs.download(&blob).await?.respond("application/gzip", "module.tar.gz"))
}
