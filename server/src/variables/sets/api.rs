use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{ProjectId, VariableSetId, WorkspaceId};

use super::uses::{Edit, Targets};
use super::{Changes, Detailed};
use crate::access::actions::{Browse, UpdateVariableSet};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::{App, Result, projects, variables, workspaces};

const INCLUDES: &[&str] = &["vars", "workspaces", "projects"];

pub fn routes(api: &mut Routes) {
    let path = "/organizations/{organization}/varsets";
    api.get(path, list, "Lists variable sets").filtered(&["q"]).including(INCLUDES);
    api.post(path, create, "Creates a variable set").relating(&["parent", "workspaces", "projects"]);
    api.get("/workspaces/{id}/varsets", for_workspace, "Lists the sets that apply")
        .filtered(&["q"])
        .including(INCLUDES);
    api.get("/projects/{id}/varsets", for_project, "Lists the sets that apply throughout")
        .filtered(&["q"])
        .including(INCLUDES);
    api.get("/varsets/{id}", read, "Reads a variable set").including(INCLUDES);
    api.patch("/varsets/{id}", update, "Changes a variable set")
        .relating(&["workspaces", "projects"])
        .including(INCLUDES);
    api.put("/varsets/{id}", update, "The same as PATCH").relating(&["workspaces", "projects"]).including(INCLUDES);
    api.delete("/varsets/{id}", delete, "Deletes a variable set with its variables");
    api.post("/varsets/{id}/relationships/workspaces", edit_workspaces, "Applies a set to workspaces");
    api.delete("/varsets/{id}/relationships/workspaces", edit_workspaces, "Takes a set from workspaces");
    api.post("/varsets/{id}/relationships/projects", edit_projects, "Applies a set to projects");
    api.delete("/varsets/{id}/relationships/projects", edit_projects, "Takes a set from projects");
}

shape! {
    VariableSet is "varsets" from (detailed: &Detailed) {
        name: String = detailed.set.name,
        description: String = detailed.set.description,
        global: bool = detailed.set.is_global,
        priority: bool = detailed.set.priority,
        var_count: usize = detailed.variables.len(),
        workspace_count: usize = detailed.workspaces.len(),
        project_count: usize = detailed.projects.len(),
        updated_at: DateTime<Utc> = detailed.set.updated_at,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct VariableSetChanges {
    name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    global: Option<bool>,
    priority: Option<bool>,
}

fn changes(input: Input<VariableSetChanges>) -> Result<Changes> {
    let targets = [
        input.related_ids("workspaces")?.map(Targets::Workspaces),
        input.related_ids("projects")?.map(Targets::Projects),
    ];
    let VariableSetChanges { name, description, global, priority } = input.attributes;
    Ok(Changes {
        name,
        description,
        is_global: global,
        priority,
        uses: targets.into_iter().flatten().map(Edit::Replace).collect(),
    })
}

async fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    sets: &[super::VariableSet],
) -> Result<Presented<VariableSet>> {
    let includes = Query::of(request)?.includes(INCLUDES)?;
    let (all, mut included) = (super::detail(app, permit, sets).await?, Included::default());
    if includes.has("vars") {
        included.add(all.iter().flat_map(|one| &one.variables).map(variables::api::present));
    }
    if includes.has("projects") {
        let found = projects::by_ids(app, permit, all.iter().flat_map(|one| one.projects.clone())).await?;
        projects::api::include(app, permit, found.values(), &mut included).await?;
    }
    if includes.has("workspaces") {
        let found = workspaces::by_ids(app, permit, all.iter().flat_map(|one| one.workspaces.clone())).await?;
        included.add_all(workspaces::present::all(app, permit, request, &found, &Includes::default()).await?);
    }
    let organization = &permit.organization().name;
    let present = |one: &Detailed| {
        let resource = Resource::new(one.set.id, VariableSet::of(one))
            .with("organization", "organizations", organization)
            .with_many("workspaces", "workspaces", one.workspaces.iter())
            .with_many("projects", "projects", one.projects.iter())
            .with_many("vars", "vars", one.variables.iter().map(|variable| variable.id))
            .addressable();
        match one.set.project_id {
            Some(project) => resource.with("parent", "projects", project),
            None => resource.with("parent", "organizations", organization),
        }
    };
    Ok(Presented { resources: all.iter().map(present).collect(), included })
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<VariableSet>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let page = super::list(&app, &permit, &query.owned("q"), page.0).await?;
    Ok(present(&app, &permit, &request, &page.items).await?.into_page(&page))
}

async fn for_workspace(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<VariableSet>> {
    let (permit, search) = (actor.permit(&app, *id).await?, query.owned("q").to_lowercase());
    let sets = super::of_workspace(&app, &permit).await?.into_iter().map(|(set, _)| set);
    let page = page.0.of(sets.filter(|set| set.name.to_lowercase().contains(&search)).collect());
    Ok(present(&app, &permit, &request, &page.items).await?.into_page(&page))
}

async fn for_project(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ProjectId>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<VariableSet>> {
    let permit = actor.permit(&app, *id).await?;
    let page = super::list_for_project(&app, &permit, &query.owned("q"), page.0).await?;
    Ok(present(&app, &permit, &request, &page.items).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body<VariableSetChanges>,
) -> Result<Created<VariableSet>> {
    let viewer = actor.permit_organization::<Browse>(&app, &name).await?;
    let input = body.read(&app).await?;
    let owner = if input.related_type("parent") == Some("organizations") { None } else { input.related("parent")? };
    let set = super::create(&app, &viewer, owner, changes(input)?).await?;
    present(&app, &viewer, &request, &[set]).await?.one().map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<VariableSetId>,
    request: HttpRequest,
) -> Result<Document<VariableSet>> {
    let permit = actor.permit(&app, *id).await?;
    present(&app, &permit, &request, &[super::read(&app, &permit).await?]).await?.one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<VariableSetId>,
    request: HttpRequest,
    body: Body<VariableSetChanges>,
) -> Result<Document<VariableSet>> {
    let permit = actor.permit::<UpdateVariableSet>(&app, *id).await?;
    let set = super::update(&app, permit.also()?, changes(body.read(&app).await?)?).await?;
    present(&app, &permit, &request, &[set]).await?.one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<VariableSetId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn edit(
    app: &App,
    permit: Permit<UpdateVariableSet>,
    request: &HttpRequest,
    targets: Targets,
) -> Result<NoContent> {
    let edit = if request.method() == "DELETE" { Edit::Remove(targets) } else { Edit::Add(targets) };
    super::update(app, permit, Changes { uses: vec![edit], ..Default::default() }).await.map(|_| Empty)
}

async fn edit_workspaces(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<VariableSetId>,
    request: HttpRequest,
    body: Body<Members>,
) -> Result<NoContent> {
    edit(&app, actor.permit(&app, *id).await?, &request, Targets::Workspaces(body.ids(&app).await?)).await
}

async fn edit_projects(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<VariableSetId>,
    request: HttpRequest,
    body: Body<Members>,
) -> Result<NoContent> {
    edit(&app, actor.permit(&app, *id).await?, &request, Targets::Projects(body.ids(&app).await?)).await
}
