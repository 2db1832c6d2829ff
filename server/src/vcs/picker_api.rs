use actix_web::web::{Data, Path};
use terrace_model::checkout::{self, Directory};
use terrace_model::forge;
use terrace_model::id::ConnectionId;

use super::outlines;
use super::picker::{self, Picker};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/oauth-clients/{id}/repositories", list, "Lists the repositories that a connection reaches")
        .filtered(&["q"]);
    api.get("/oauth-clients/{id}/outline", outline, "Lists a repository's branches, and the directories of one")
        .filtered(&["identifier", "branch"]);
}

shape! {
    Repository is "vcs-repositories" from (repository: &forge::Repository) {
        identifier: String = repository.name,
        default_branch: String = repository.default_branch,
    }

    Outline is "vcs-outlines" from (outline: &checkout::Outline, is_ready: bool) {
        /// False if no worker has answered within 10 s. Ask again.
        is_ready: bool = is_ready,
        branch: String = outline.branch,
        branches: Vec<String> = outline.branches,
        directories: Vec<Directory> = outline.directories,
        terragrunt_units: Vec<terrace_model::terragrunt::Unit> = outline.units,
        error: Option<String> = outline.problem,
    }
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConnectionId>,
    query: Query,
    page: Paging,
) -> Result<List<Repository>> {
    let picker = Picker::new(&app, &actor.permit(&app, *id).await?).await?;
    let all = picker::list(&app, &picker, &query.owned("q")).await?;
    Ok(List::page(page.0.of(all).map(|one| Resource::new(&one.id, Repository::of(&one)))))
}

async fn outline(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConnectionId>,
    query: Query,
) -> Result<Document<Outline>> {
    let (picker, name) = (Picker::new(&app, &actor.permit(&app, *id).await?).await?, query.owned("identifier"));
    let found = outlines::of(&app, &picker, &name, &query.owned("branch")).await?;
    Ok(Resource::new(name, Outline::of(&found.clone().unwrap_or_default(), found.is_some())).document())
}
