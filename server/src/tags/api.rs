use actix_web::web::{Data, Path};
use serde::Deserialize;
use terrace_model::id::{BindingId, ProjectId, TagId, WorkspaceId};
use terrace_model::tags;

use super::{Binding, Edit, Reference, Tags, Wanted, organization};
use crate::access::actions::{ReadProject, ReadWorkspace, UpdateProject, UpdateWorkspace};
use crate::access::{Actor, Bearer, Permit};
use crate::jsonapi::*;
use crate::{App, Error, Result, projects, workspaces};

const NOT_ON: &str = "filter[exclude][taggable][id]";

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/tags", list, "Lists the tags that workspaces use").filtered(&["q", NOT_ON]);
    api.delete("/organizations/{organization}/tags", delete, "Takes tags off every workspace");
    api.post("/tags/{id}/relationships/workspaces", spread, "Puts a tag on workspaces");
    api.get("/workspaces/{id}/relationships/tags", names, "Lists a workspace's tags by name").filtered(&["name"]);
    api.post("/workspaces/{id}/relationships/tags", add, "Adds plain tags, by name or by id");
    api.delete("/workspaces/{id}/relationships/tags", remove, "Removes tags, by name or by id");
    api.get("/workspaces/{id}/tag-bindings", bindings, "Lists a workspace's tags with their values");
    api.patch("/workspaces/{id}/tag-bindings", bind, "Adds tags, or changes their values");
    api.get("/workspaces/{id}/effective-tag-bindings", effective, "Lists a workspace's own and inherited tags");
    api.get("/projects/{id}/tag-bindings", project_bindings, "Lists a project's tags");
    api.patch("/projects/{id}/tag-bindings", bind_project, "Adds tags, or changes their values");
    api.get("/projects/{id}/effective-tag-bindings", project_effective, "Lists a project's tags");
}

shape! {
    Tag is "tags" from (name: &str, uses: Option<i64>) {
        name: String = name,
        /// Only in the organization's list.
        instance_count: Option<i64> = uses,
    }

    TagBinding is "tag-bindings" from (binding: &Binding) {
        key: String = binding.key,
        value: String = binding.value,
    }

    EffectiveTagBinding is "effective-tag-bindings" from (binding: &Binding) {
        key: String = binding.key,
        value: String = binding.value,
    }
}

#[derive(Deserialize)]
pub struct Typed {
    #[serde(alias = "name")]
    key: Option<String>,
    value: Option<String>,
}

fn tag(member: Member<Typed>) -> Result<tags::Tag> {
    let (key, value) = member.attributes.map(|typed| (typed.key, typed.value)).unwrap_or_default();
    let key = key.ok_or_else(|| {
        Error::invalid("", "Each of the `tags` needs a `name`, and each of the `tag-bindings` a `key`.")
    })?;
    Ok(tags::Tag::new(&key, &value.unwrap_or_default())?)
}

fn references(members: Vec<Member<Typed>>) -> Result<Vec<Reference>> {
    let read =
        |member: Member<Typed>| match (&member.id, member.attributes.as_ref().and_then(|typed| typed.key.as_ref())) {
            (Some(id), None) if !id.is_empty() => id_in("tags", id).map(Reference::Id),
            _ => tag(member).map(Reference::New),
        };
    members.into_iter().map(read).collect()
}

/// What the relationships of a workspace or a project ask for.
pub fn edits_in<A>(input: &Input<A>) -> Result<Vec<Edit>> {
    let replace = |members: Vec<_>| members.into_iter().map(tag).collect::<Result<_>>().map(Edit::Replace);
    let add = |members| references(members).map(Edit::Add);
    input.relationship("tag-bindings")?.map(replace).into_iter().chain(input.relationship("tags")?.map(add)).collect()
}

pub fn wanted_in(query: &Query) -> Vec<Wanted> {
    let wanted = |index| {
        let key = query.text(&format!("filter[tagged][{index}][key]"))?.to_owned();
        Some(Wanted { key, value: query.owned(&format!("filter[tagged][{index}][value]")) })
    };
    (0..=tags::MOST * 2).map_while(wanted).collect()
}

fn binding_id(binding: &Binding) -> BindingId {
    BindingId::derived(format_args!("{:?}{:?}", binding.workspace_id, binding.project_id), &binding.key)
}

fn present(binding: &Binding) -> Resource<TagBinding> {
    Resource::new(binding_id(binding), TagBinding::of(binding))
}

fn present_effective(binding: &Binding, on_workspace: bool) -> Resource<EffectiveTagBinding> {
    let resource = Resource::new(binding_id(binding), EffectiveTagBinding::of(binding));
    match binding.project_id.filter(|_| on_workspace) {
        Some(project) => resource.linked("inherited-from", format!("{BASE_PATH}/projects/{project}")),
        None => resource,
    }
}

pub fn with_effective<'a, S: Shape>(
    resource: Resource<S>,
    bindings: impl Iterator<Item = &'a Binding> + Clone,
    on_workspace: bool,
    included: &mut Included,
) -> Resource<S> {
    included.add(bindings.clone().map(|binding| present_effective(binding, on_workspace)));
    resource.with_many("effective-tag-bindings", EffectiveTagBinding::TYPE, bindings.map(binding_id))
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
) -> Result<List<Tag>> {
    let permit = actor.permit_organization(&app, &name).await?;
    // An id that names no workspace excludes nothing.
    let not_on = query.text(NOT_ON).and_then(|id| id.parse().ok());
    Ok(List::page(organization::list(&app, &permit, &query.owned("q"), not_on, page.0).await?.map(
        |(id, name, uses)| {
            Resource::new(id, Tag::of(&name, Some(uses))).with(
                "organization",
                "organizations",
                &permit.organization().name,
            )
        },
    )))
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, name: Path<String>, body: Body<Members>) -> Result<NoContent> {
    organization::delete(&app, actor.permit_organization(&app, &name).await?, body.ids(&app).await?)
        .await
        .map(|()| Empty)
}

async fn spread(app: Data<App>, Bearer(actor): Bearer, id: Path<TagId>, body: Body<Members>) -> Result<NoContent> {
    organization::spread(&app, actor.permit(&app, *id).await?, body.ids(&app).await?).await.map(|()| Empty)
}

async fn of_workspace(app: &App, actor: &Actor, id: WorkspaceId) -> Result<(Tags, Permit<ReadWorkspace>)> {
    let permit = actor.permit::<ReadWorkspace>(app, id).await?;
    Ok((Tags::of_workspaces(app, &permit, std::slice::from_ref(permit.workspace())).await?, permit))
}

async fn edit_workspace(
    app: &App,
    actor: &Actor,
    id: WorkspaceId,
    body: Body<Members>,
    edit: fn(Vec<Reference>) -> Edit,
) -> Result<()> {
    let permit = actor.permit::<UpdateWorkspace>(app, id).await?;
    let changes = workspaces::Changes { tags: vec![edit(references(body.members(app).await?)?)], ..Default::default() };
    workspaces::update(app, permit, changes).await.map(drop)
}

async fn names(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    page: Paging,
) -> Result<List<Tag>> {
    let ((tags, _), search) = (of_workspace(&app, &actor, *id).await?, query.owned("name"));
    let found = tags.on_workspace(*id).filter(|binding| binding.key.contains(&search));
    Ok(List::page(page.0.of(found.map(|binding| Resource::new(binding.tag_id, Tag::of(&binding.key, None))).collect())))
}

async fn add(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>, body: Body<Members>) -> Result<NoContent> {
    edit_workspace(&app, &actor, *id, body, Edit::Add).await.map(|()| Empty)
}

async fn remove(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    body: Body<Members>,
) -> Result<NoContent> {
    edit_workspace(&app, &actor, *id, body, Edit::Remove).await.map(|()| Empty)
}

async fn bindings(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<List<TagBinding>> {
    Ok(List::all(of_workspace(&app, &actor, *id).await?.0.on_workspace(*id).map(present)))
}

async fn bind(app: Data<App>, bearer: Bearer, id: Path<WorkspaceId>, body: Body<Members>) -> Result<List<TagBinding>> {
    edit_workspace(&app, &bearer.0, *id, body, Edit::Add).await?;
    bindings(app, bearer, id).await
}

async fn effective(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<List<EffectiveTagBinding>> {
    let (tags, permit) = of_workspace(&app, &actor, *id).await?;
    Ok(List::all(tags.effective(permit.workspace()).map(|binding| present_effective(binding, true))))
}

async fn of_project(app: &App, actor: &Actor, id: ProjectId) -> Result<Tags> {
    let permit = actor.permit::<ReadProject>(app, id).await?;
    Tags::of_projects(app, &permit, &[projects::read(app, &permit).await?]).await
}

async fn project_bindings(app: Data<App>, Bearer(actor): Bearer, id: Path<ProjectId>) -> Result<List<TagBinding>> {
    Ok(List::all(of_project(&app, &actor, *id).await?.on_project(*id).map(present)))
}

async fn bind_project(
    app: Data<App>,
    bearer: Bearer,
    id: Path<ProjectId>,
    body: Body<Members>,
) -> Result<List<TagBinding>> {
    let permit = bearer.0.permit::<UpdateProject>(&app, *id).await?;
    let tags = vec![Edit::Add(references(body.members(&app).await?)?)];
    projects::update(&app, permit, projects::Changes { tags, ..Default::default() }).await?;
    project_bindings(app, bearer, id).await
}

async fn project_effective(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ProjectId>,
) -> Result<List<EffectiveTagBinding>> {
    Ok(List::all(of_project(&app, &actor, *id).await?.on_project(*id).map(|binding| present_effective(binding, false))))
}
