use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::stream;
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{StateId, WorkspaceId};

use super::entity::{self, Force};
use super::output;
use super::present::{self, StateVersion, UPLOAD_RAW, UPLOAD_RENDERED};
use super::write::{self, Announcement};
use crate::access::actions::{DownloadStateOutputs, ReadRun, WriteState};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::platform::client::{Backend, Cli};
use crate::platform::links::Signed;
use crate::{App, Error, Result, accounts, runs};

const FILTERS: &[&str] = &["filter[organization][name]", "filter[workspace][name]", "filter[status]"];
const INCLUDES: &[&str] = &["outputs", "created_by", "run", "run.created_by", "run.configuration_version"];

pub fn routes(api: &mut Routes) {
    api.get("/state-versions", list, "Lists a workspace's versions. Both names are required").filtered(FILTERS);
    api.get("/workspaces/{id}/current-state-version", current, "Reads the current version").including(INCLUDES);
    api.post("/workspaces/{id}/state-versions", create, "Announces a version, or writes it at once");
    api.put("/signed/state/{subject}/{expires}/{signature}", upload, "The `hosted-state-upload-url`");
    api.put(
        "/signed/json-state/{subject}/{expires}/{signature}",
        upload_rendering,
        "The `hosted-json-state-upload-url`",
    );
    api.get("/state-versions/{id}", read, "Reads a version").including(INCLUDES);
    api.get("/state-versions/{id}/download", download, "Downloads the state file");
    api.get(
        "/state-versions/{id}/json-download",
        download_rendering,
        "Downloads its `show -json`, if that was uploaded",
    );
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    query: Query,
    Paging(page): Paging,
    request: HttpRequest,
) -> Result<List<StateVersion>> {
    let required = |name| query.text(name).ok_or_else(|| Error::Malformed(format!("`{name}` is required.")));
    let (organization, name) = (required("filter[organization][name]")?, required("filter[workspace][name]")?);
    let permit = actor.permit_workspace(&app, organization, name).await?;
    let page = match query.text("filter[status]") {
        None | Some("finalized") => super::list(&app, &permit, page).await?,
        Some("discarded") => super::list_set_aside(&app, &permit, page).await?,
        Some(_) => return Err(Error::Malformed("`filter[status]` must be `finalized` or `discarded`.".to_owned())),
    };
    let links = actor.links(&app, &request);
    Ok(List::page(page.map(|version| present::version(&links, &version))))
}

async fn current(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
) -> Result<Document<StateVersion>> {
    let permit = actor.permit(&app, *id).await?;
    show(&app, &permit, super::current(&app, &permit).await?.ok_or(Error::NotFound)?, &request).await
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<StateId>,
    request: HttpRequest,
) -> Result<Document<StateVersion>> {
    let permit = actor.permit(&app, *id).await?;
    show(&app, &permit, super::read(&app, &permit).await?, &request).await
}

async fn show<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    version: super::StateVersion,
    request: &HttpRequest,
) -> Result<Document<StateVersion>> {
    let (includes, mut included) = (Query::of(request)?.includes(INCLUDES)?, Included::default());
    let mut resource = present::version(&permit.actor().links(app, request), &version);
    if includes.has("outputs") {
        let outputs = output::of_states(app, [version.id]).await?;
        resource = resource.with_many("outputs", "state-version-outputs", outputs.iter().map(|output| output.id));
        included.add(outputs.iter().map(present::output));
    }
    if includes.has("created_by") {
        included.add(accounts::api::users(app, version.creator_id).await?);
    }
    if includes.has("run") && permit.may::<ReadRun>() {
        let run = runs::by_ids(app, version.run_id).await?;
        runs::present::include(app, permit, request, run, &includes.within("run"), &mut included).await?;
    }
    Ok(Document(resource, included))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct NewStateVersion {
    serial: i64,
    /// Of the file, in hex.
    md5: String,
    lineage: Option<String>,
    /// Accepts another lineage or an older serial.
    force: Option<bool>,
    /// The file in base64. Without it, PUT the file to the upload URL of the answer.
    state: Option<String>,
    json_state: Option<String>,
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body<NewStateVersion>,
) -> Result<Created<StateVersion>> {
    let permit = actor.permit::<WriteState>(&app, *id).await?;
    let given = body.read_within(app.settings.limits.inline_state()).await?.attributes;
    let (state, rendering) = (decode(&app, "state", given.state)?, decode(&app, "json-state", given.json_state)?);
    let holds_lock = actor.user_id().is_some_and(|user| permit.workspace().locked_by_user_id == Some(user));
    let force = match (given.force, Cli::of(&request).map(|cli| cli.backend)) {
        (Some(true), _) => Force::Everything,
        // It does not pass `state push -force` on, but without that flag it refuses another lineage itself.
        (_, Some(Backend::Cloud)) if holds_lock => Force::Lineage,
        _ => Force::Nothing,
    };
    let announced =
        Announcement { serial: given.serial, md5: given.md5, lineage: given.lineage.unwrap_or_default(), force };
    let mut version = write::announce(&app, &permit, announced).await?;
    if let Some(state) = state {
        version = write::upload(&app, version.id, stream::iter([Ok(state)])).await?;
    }
    if let Some(rendering) = rendering {
        write::upload_rendering(&app, version.id, stream::iter([Ok(rendering)])).await?;
    }
    Ok(present::announced(&actor.links(&app, &request), &version).created())
}

fn decode(app: &App, field: &'static str, text: Option<String>) -> Result<Option<Bytes>> {
    let Some(mut text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
    // The `base64` command wraps its lines.
    text.retain(|c| !c.is_ascii_whitespace());
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| Error::invalid(field, format!("`{field}` is not base64.")))?;
    app.settings.limits.state().check(bytes.len() as u64)?;
    Ok(Some(bytes.into()))
}

async fn upload(app: Data<App>, signed: Path<Signed<StateId>>, body: Body) -> Result<Stored> {
    write::upload(&app, signed.verify(&app, UPLOAD_RAW)?, body.stream(app.settings.limits.state())?)
        .await
        .map(|_| Empty)
}

async fn upload_rendering(app: Data<App>, signed: Path<Signed<StateId>>, body: Body) -> Result<Stored> {
    let id = signed.verify(&app, UPLOAD_RENDERED)?;
    write::upload_rendering(&app, id, body.stream(app.settings.limits.state())?).await.map(|()| Empty)
}

async fn download(app: Data<App>, Bearer(actor): Bearer, id: Path<StateId>) -> Result<HttpResponse> {
    let permit = actor.permit::<DownloadStateOutputs>(&app, *id).await?;
    match permit.also() {
        Ok(whole) => Ok(super::download(&app, whole).await?.respond("application/json", &format!("{id}.tfstate"))),
        Err(_) => {
            Ok(HttpResponse::Ok().content_type("application/json").body(super::download_outputs(&app, permit).await?))
        }
    }
}

async fn download_rendering(app: Data<App>, Bearer(actor): Bearer, id: Path<StateId>) -> Result<HttpResponse> {
    let rendering = super::download_from(&app, entity::rendered(*id), actor.permit(&app, *id).await?).await?;
    Ok(rendering.respond("application/json", &format!("{id}.json")))
}
