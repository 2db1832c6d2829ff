use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::id::{TokenId, UserId};
use terrace_model::wire::JobKind;

use super::users::{self, Account, Change};
use super::{organizations, work};
use crate::access::Bearer;
use crate::accounts::tokens_api::{AuthenticationToken, present};
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.get("/admin/users", list_users, "Lists every account").filtered(&["q", "filter[admin]", "filter[suspended]"]);
    for change in <Change as strum::VariantArray>::VARIANTS {
        api.post(
            &format!("/admin/users/{{id}}/actions/{change}"),
            change_user,
            "Changes an account as the action's name says",
        );
    }
    api.get("/admin/organizations", list_organizations, "Lists every organization").filtered(&["q"]);
    api.patch("/admin/organizations/{organization}", limit_organization, "Limits how much it runs at once");
    api.post("/admin/organizations/{organization}/actions/become-owner", become_owner, "Makes you one of its owners");
    api.get("/admin/workers", workers, "Lists the hundred workers that were seen last");
    api.get("/admin/jobs", jobs, "Lists the jobs that run or wait");
    api.get("/admin/worker-tokens", tokens, "Lists the workers' tokens");
    api.post("/admin/worker-tokens", create_token, "Creates a token for workers");
    api.delete("/admin/worker-tokens/{id}", revoke_token, "Revokes a token for workers");
}

shape! {
    AdminUser is "users" from (account: &Account) {
        username: String = account.user.name,
        email: String = account.user.email,
        is_email_verified: bool = account.is_email_verified,
        is_admin: bool = account.user.site_admin,
        is_suspended: bool = account.user.suspended,
    }

    AdminOrganization is "organizations" from (summary: &organizations::Summary) {
        name: String = summary.organization.name,
        external_id: String = summary.organization.id.to_string(),
        notification_email: String = summary.organization.email,
        owner_emails: Vec<String> = summary.owners,
        workspace_count: i64 = summary.workspaces,
        concurrency_limit: Option<i32> = summary.organization.concurrency_limit,
    }

    Worker is "workers" from (worker: &work::Worker) {
        name: String = worker.name,
        version: String = worker.version,
        sandboxed: bool = worker.sandboxed,
        online: bool = worker.is_online(),
        last_seen_at: DateTime<Utc> = worker.seen_at,
    }

    Job is "jobs" from (job: &work::Job) {
        kind: JobKind = job.kind,
        state: work::State = job.state,
        organization_name: String = job.organization,
        workspace_name: Option<String> = job.workspace,
        worker_name: Option<String> = job.worker,
        started_at: Option<DateTime<Utc>> = job.started_at,
    }
}

fn user(account: Account) -> Resource<AdminUser> {
    Resource::new(account.user.id, AdminUser::of(&account))
}

async fn list_users(app: Data<App>, Bearer(actor): Bearer, query: Query, page: Paging) -> Result<List<AdminUser>> {
    let (permit, admin, suspended) =
        (actor.permit_site(&app).await?, query.parsed("filter[admin]")?, query.parsed("filter[suspended]")?);
    let filter = users::Filter { search: query.owned("q"), admin, suspended };
    Ok(List::page(users::list(&app, &permit, &filter, page.0).await?.map(user)))
}

async fn change_user(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<UserId>,
    request: HttpRequest,
) -> Result<Document<AdminUser>> {
    let change = request.path().rsplit('/').next().and_then(|name| name.parse().ok()).ok_or(Error::NotFound)?;
    Ok(user(users::change(&app, actor.permit(&app, *id).await?, change).await?).document())
}

async fn list_organizations(
    app: Data<App>,
    Bearer(actor): Bearer,
    query: Query,
    page: Paging,
) -> Result<List<AdminOrganization>> {
    let page = organizations::list(&app, &actor.permit_site(&app).await?, &query.owned("q"), page.0).await?;
    Ok(List::page(page.map(|one| Resource::new(&one.organization.name, AdminOrganization::of(&one)))))
}

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct AdminOrganizationChanges {
    /// How many plans and applies it may have running. Null is no limit.
    #[serde(deserialize_with = "nullable")]
    concurrency_limit: Option<Option<i64>>,
}

async fn limit_organization(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<AdminOrganizationChanges>,
) -> Result<Document<AdminOrganization>> {
    let permit = actor.permit_site(&app).await?;
    if let Some(limit) = body.read(&app).await?.attributes.concurrency_limit {
        organizations::limit(&app, &permit, &name, limit).await?;
    }
    let summary = organizations::read(&app, &permit, &name).await?;
    Ok(Resource::new(&summary.organization.name, AdminOrganization::of(&summary)).document())
}

async fn become_owner(app: Data<App>, Bearer(actor): Bearer, name: Path<String>) -> Result<NoContent> {
    organizations::become_owner(&app, actor.permit_site(&app).await?, &name).await.map(|()| Empty)
}

async fn workers(app: Data<App>, Bearer(actor): Bearer) -> Result<List<Worker>> {
    Ok(List::all(
        work::workers(&app, &actor.permit_site(&app).await?)
            .await?
            .iter()
            .map(|one| Resource::new(one.id, Worker::of(one))),
    ))
}

async fn jobs(app: Data<App>, Bearer(actor): Bearer, page: Paging) -> Result<List<Job>> {
    let page = work::queue(&app, &actor.permit_site(&app).await?, page.0).await?;
    Ok(List::page(page.map(|job| {
        Resource::new(job.id, Job::of(&job)).maybe_with("run", "runs", job.run).maybe_with(
            "agent-pool",
            "agent-pools",
            job.pool,
        )
    })))
}

async fn tokens(app: Data<App>, Bearer(actor): Bearer) -> Result<List<AuthenticationToken>> {
    Ok(List::all(work::tokens(&app, &actor.permit_site(&app).await?).await?.iter().map(|token| present(token, None))))
}

async fn create_token(app: Data<App>, Bearer(actor): Bearer) -> Result<Created<AuthenticationToken>> {
    let (token, secret) = work::create_token(&app, actor.permit_site(&app).await?).await?;
    Ok(present(&token, Some(&secret)).created())
}

async fn revoke_token(app: Data<App>, Bearer(actor): Bearer, id: Path<TokenId>) -> Result<NoContent> {
    work::revoke_token(&app, actor.permit_site(&app).await?, *id).await.map(|()| Empty)
}
