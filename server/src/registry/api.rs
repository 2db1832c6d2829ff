use std::collections::BTreeMap;

use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use sea_orm::EntityTrait;
use serde::Deserialize;
use terrace_model::id::ModuleId;

use super::versions::{self, Status, Version};
use super::{Address, Changes, Filter, Module, NewModule};
use crate::access::actions::{CreateModule, ReadModule, UpdateModule};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::platform::db::Require;
use crate::repositories::{self, Remote};
use crate::self_service::offers_api;
use crate::vcs::connections;
use crate::workspaces::input::{VcsRepoChanges, remote_changes};
use crate::{App, Error, Result};

pub(super) const BY_ADDRESS: &str =
    "/organizations/{organization}/registry-modules/{registry}/{namespace}/{module}/{system}";
pub(super) const OLDER_DELETE: &str = "/registry-modules/actions/delete/{organization}/{module}";
const INCLUDES: &[&str] = &["no_code_modules"];

pub fn routes(api: &mut Routes) {
    let all = "/organizations/{organization}/registry-modules";
    let filters = &["q", "filter[provider]", "filter[registry_name]", "filter[organization_name]"];
    api.get(all, list, "Lists modules").filtered(filters).including(INCLUDES);
    api.post(all, create, "Creates a module");
    api.post(&format!("{all}/vcs"), create, "Creates a module whose versions are a repository's tags");
    api.post("/registry-modules", create_beside_connection, "The same, in the organization of the VCS connection");
    api.get("/registry-modules/{id}", read, "Reads a module");
    api.get(BY_ADDRESS, read_named, "Reads a module");
    api.patch(BY_ADDRESS, update, "Changes a module");
    api.delete(BY_ADDRESS, delete, "Deletes a module");
    api.delete(
        BY_ADDRESS.trim_end_matches("/{system}"),
        delete,
        "Deletes the modules of this name, for every provider",
    );
    api.post(OLDER_DELETE, delete, "The older way to delete the modules of a name");
    api.post(&format!("{OLDER_DELETE}/{{system}}"), delete, "The older way to delete a module");
}

shape! {
    RegistryModule is "registry-modules" from (module: &Module, home: &str, all: &[Version], remote: Option<&Remote>, may_manage: bool) {
        name: String = module.name,
        provider: String = module.provider,
        namespace: String = module.namespace(home),
        registry_name: String = if module.is_public() { "public" } else { "private" },
        status: String = status(module, all),
        no_code: bool = module.open_offer().is_some(),
        publishing_mechanism: Option<String> = remote.map(|_| "git_tag".to_owned()),
        version_statuses: Vec<VersionStatus> = Vec::from_iter(all.iter().map(VersionStatus::of)),
        vcs_repo: Option<ModuleRepo> = remote.map(|remote| ModuleRepo::of(module, remote)),
        permissions: ModulePermissions = ModulePermissions::of(may_manage),
        created_at: DateTime<Utc> = module.created_at,
        updated_at: DateTime<Utc> = module.updated_at,
    }

    VersionStatus from (version: &Version) {
        version: String = version.number,
        status: Status = version.status,
        error: String = version.error.clone().unwrap_or_default(),
    }

    ModuleRepo from (module: &Module, remote: &Remote) {
        identifier: String = remote.identifier,
        display_identifier: String = remote.identifier,
        oauth_token_id: Option<String> = remote.connection.as_ref().map(|one| one.id.token().to_string()),
        repository_http_url: Option<String> = remote.page(),
        tags: bool = true,
        source_directory: String = module.directory,
        tag_prefix: String = module.tag_prefix,
        /// Why, by tag.
        ignored_tags: BTreeMap<String, String> = module.ignored_tags.as_deref().cloned().unwrap_or_default(),
        last_error: Option<String> = module.problem,
    }

    ModulePermissions from (may_manage: bool) {
        can_delete: bool = may_manage,
        can_resync: bool = may_manage,
        can_retry: bool = may_manage,
    }
}

fn status(module: &Module, all: &[Version]) -> &'static str {
    match module.ignored_tags {
        _ if module.latest.is_some() || module.is_public() => "setup_complete",
        _ if module.problem.is_some() || all.iter().any(|version| version.status == Status::Failed) => "setup_failed",
        Some(_) => "no_version_tags",
        None => "pending",
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct ModuleChanges {
    /// This and the next three are fixed once it exists.
    name: Option<String>,
    provider: Option<String>,
    registry_name: Option<RegistryName>,
    /// Of a public one.
    namespace: Option<String>,
    no_code: Option<bool>,
    /// Null disconnects the repository.
    #[serde(deserialize_with = "nullable")]
    vcs_repo: Option<Option<ModuleRepoChanges>>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RegistryName {
    Private,
    Public,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct ModuleRepoChanges {
    #[serde(flatten)]
    repository: VcsRepoChanges,
    source_directory: Option<String>,
    tag_prefix: Option<String>,
}

impl ModuleChanges {
    fn read(self) -> Result<NewModule> {
        let mut changes = Changes { is_offered: self.no_code, ..Changes::default() };
        match self.vcs_repo {
            Some(Some(repo)) => {
                (changes.directory, changes.tag_prefix) = (repo.source_directory, repo.tag_prefix);
                changes.remote = Some(Some(remote_changes(repo.repository)?));
            }
            Some(None) => changes.remote = Some(None),
            None => {}
        }
        Ok(NewModule {
            name: self.name.unwrap_or_default(),
            provider: self.provider.unwrap_or_default(),
            public_namespace: (self.registry_name == Some(RegistryName::Public))
                .then(|| self.namespace.unwrap_or_default()),
            changes,
        })
    }
}

async fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    modules: &[Module],
) -> Result<Presented<RegistryModule>> {
    let (home, may_manage) = (&permit.organization().name, permit.may::<UpdateModule>());
    let mut all = versions::in_order(versions::of_all(app.db.reader(), modules).await?);
    let remotes = repositories::by_ids(app, permit, modules.iter().filter_map(|module| module.repository_id)).await?;
    let describe = |module: &Module| {
        let own = Vec::from_iter(all.extract_if(.., |version| version.module_id == module.id));
        let remote = module.repository_id.and_then(|id| remotes.get(&id));
        Resource::new(module.id, RegistryModule::of(module, home, &own, remote, may_manage))
            .with("organization", "organizations", home)
            .with_many("no-code-modules", "no-code-modules", module.offer.iter().map(|_| module.id.offer()))
            .addressable()
    };
    Ok(Presented { resources: modules.iter().map(describe).collect(), included: Included::default() })
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    Paging(page): Paging,
) -> Result<List<RegistryModule>> {
    let (permit, includes) = (actor.permit_organization(&app, &name).await?, query.includes(INCLUDES)?);
    let is_public = query.text("filter[registry_name]").map(|name| name == "public");
    let filter = Filter { search: query.owned("q"), provider: query.parsed("filter[provider]")?, is_public };
    let page = match query.text("filter[organization_name]").is_none_or(|asked| asked.eq_ignore_ascii_case(&name)) {
        true => super::list(&app, &permit, &filter, page).await?,
        false => page.of(Vec::new()),
    };
    let mut presented = present(&app, &permit, &page.items).await?;
    let offered = page.items.iter().filter(|_| includes.has("no_code_modules"));
    presented.included.add(offered.filter_map(|module| offers_api::present(permit.organization(), module)));
    Ok(presented.into_page(&page))
}

async fn add(app: &App, permit: Permit<CreateModule>, new: NewModule) -> Result<Created<RegistryModule>> {
    let module = super::create(app, permit.also()?, new).await?;
    present(app, &permit, &[module]).await?.one().map(Created)
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<ModuleChanges>,
) -> Result<Created<RegistryModule>> {
    let permit = actor.permit_organization(&app, &name).await?;
    add(&app, permit, body.read(&app).await?.attributes.read()?).await
}

async fn create_beside_connection(
    app: Data<App>,
    Bearer(actor): Bearer,
    body: Body<ModuleChanges>,
) -> Result<Created<RegistryModule>> {
    let new = body.read(&app).await?.attributes.read()?;
    let named = new.changes.remote.as_ref().and_then(|remote| remote.as_ref()?.connection?);
    let connection = connections::entity::Entity::find_by_id(named.ok_or(Error::NotFoundIn("oauth-token-id"))?);
    add(&app, actor.permit(&app, connection.require(app.db.reader()).await?.organization_id).await?, new).await
}

async fn show(app: &App, permit: Permit<ReadModule>) -> Result<Document<RegistryModule>> {
    present(app, &permit, &[super::read(app, &permit).await?]).await?.one()
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<ModuleId>) -> Result<Document<RegistryModule>> {
    show(&app, actor.permit(&app, *id).await?).await
}

async fn read_named(app: Data<App>, Bearer(actor): Bearer, address: Path<Address>) -> Result<Document<RegistryModule>> {
    show(&app, address.permit(&app, &actor).await?).await
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    address: Path<Address>,
    body: Body<ModuleChanges>,
) -> Result<Document<RegistryModule>> {
    let permit = address.permit::<UpdateModule>(&app, &actor).await?;
    super::update(&app, permit.also()?, body.read(&app).await?.attributes.read()?.changes).await?;
    show(&app, permit.also()?).await
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, address: Path<Address>) -> Result<NoContent> {
    for module in address.find_all(&app, &actor).await? {
        super::delete(&app, actor.permit(&app, module.id).await?).await?;
    }
    Ok(Empty)
}
