use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{OfferId, WorkspaceId};
use terrace_model::lifecycle::Status;
use terrace_model::variable::Variable;

use super::offers_api::Named;
use super::{Made, Refusals};
use crate::access::Bearer;
use crate::access::actions::{ReadModule, UpgradeWorkspace};
use crate::jsonapi::*;
use crate::runs::{Origin, Run};
use crate::workspaces::input::WorkspaceChanges;
use crate::workspaces::{self, Sharing, present};
use crate::{App, Error, Result, variables};

pub fn routes(api: &mut Routes) {
    api.post(
        "/no-code-modules/{id}/workspaces",
        create,
        "Makes a workspace from a module and the `vars` given, and plans it",
    )
    .relating(&["project"]);
    let path = "/no-code-modules/{id}/workspaces/{workspace_id}/upgrade";
    api.post(
        path,
        upgrade,
        "Plans the offered version with any `vars` given. The answer's id is that of a run to confirm",
    );
}

shape! {
    WorkspaceUpgrade is "workspace-upgrade" from (run: &Run, url: String) {
        status: Status = run.status,
        plan_url: String = url,
        message: String = run.message,
    }
}

#[derive(Deserialize, JsonSchema)]
struct Upgrade {}

fn answers<A>(input: &Input<A>) -> Result<Vec<Variable>> {
    let answer = |given: variables::Changes| Variable {
        key: given.key.unwrap_or_default(),
        value: given.value.unwrap_or_default(),
        category: given.category.unwrap_or_default(),
        hcl: given.hcl.unwrap_or_default(),
        sensitive: given.sensitive.unwrap_or_default(),
        apply_only: given.apply_only.unwrap_or_default(),
    };
    let members = input.relationship::<Vec<Member<variables::Changes>>>("vars")?.unwrap_or_default();
    Ok(members.into_iter().map(|member| answer(member.attributes.unwrap_or_default())).collect())
}

fn refused(refusals: Refusals) -> Error {
    Error::invalid("vars", Vec::from_iter(refusals.into_values()).join(" "))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<OfferId>,
    request: HttpRequest,
    body: Body<WorkspaceChanges>,
) -> Result<Created<present::Workspace>> {
    let (reader, input) = (actor.permit::<ReadModule>(&app, id.module()).await?, body.read(&app).await?);
    let permit = workspaces::permit_creation(&app, &reader.on_organization()?, input.related("project")?).await?;
    let (answers, execution) = (answers(&input)?, permit.organization().execution);
    let settings =
        workspaces::Changes { remote: None, ..workspaces::input::changes(input, execution, Sharing::default())? };
    let form = super::form(&app, &reader, None).await?;
    let Made { workspace, .. } =
        super::create(&app, permit, &form, (Origin::Api, settings), answers).await?.map_err(refused)?;
    present::one(&app, &reader, &request, &workspace).await.map(Created)
}

#[derive(Deserialize)]
struct Subject {
    workspace_id: WorkspaceId,
}

async fn upgrade(
    app: Data<App>,
    Bearer(actor): Bearer,
    offer: Path<Named>,
    subject: Path<Subject>,
    request: HttpRequest,
    body: Body<Upgrade>,
) -> Result<Document<WorkspaceUpgrade>> {
    let permit = actor.permit::<UpgradeWorkspace>(&app, subject.workspace_id).await?;
    let (answers, from) = (answers(&body.read(&app).await?)?, super::provenance(&app, &permit.also()?).await?);
    let form = super::form(&app, &actor.permit(&app, offer.id.module()).await?, from.as_ref()).await?;
    let Made { run, .. } = super::upgrade(&app, permit, &form, Origin::Api, answers).await?.map_err(refused)?;
    let url = actor.links(&app, &request).to(format_args!("/app/runs/{}", run.id));
    Ok(Resource::new(run.id, WorkspaceUpgrade::of(&run, url)).document())
}
