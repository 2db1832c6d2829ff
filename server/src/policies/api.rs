use actix_web::HttpResponse;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use terrace_model::gates::Level;
use terrace_model::id::PolicyId;
use terrace_model::policy::{Outcome, SENTINEL};

use super::starters::{self, Starter};
use super::trial::{self, Candidate, Tried};
use super::{Changes, links};
use crate::access::actions::{CreatePolicy, ReadPolicy, UpdatePolicy};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub(super) const FILTERS: &[&str] = &["search[name]", "filter[kind]"];

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/policies", list, "Lists policies").filtered(FILTERS);
    api.post("/organizations/{organization}/policies", create, "Creates a policy");
    api.get("/organizations/{organization}/policy-starters", starters, "Lists policies to begin with");
    let summary = "Tries a policy, a set or a draft on the last 100 plans, and lists them with what failed";
    api.post("/organizations/{organization}/policy-trials", try_out, summary).relating(&["policy", "policy-set"]);
    api.get("/policies/{id}", read, "Reads a policy");
    api.patch("/policies/{id}", update, "Changes a policy");
    api.delete("/policies/{id}", delete, "Deletes a policy, and takes it from its sets");
    api.put("/policies/{id}/upload", upload, "Replaces a policy's text, if it parses");
    api.get("/policies/{id}/download", download, "Gives a policy's text");
}

shape! {
    pub Policy is "policies" from (policy: &super::Policy, sets: usize) {
        name: String = policy.name,
        description: String = policy.description,
        kind: String = "opa",
        query: String = policy.query,
        enforcement_level: Level = policy.level,
        /// The older form of `enforcement-level`. Empty until the policy has its text.
        enforce: Vec<Enforcement> = Vec::from_iter((!policy.text.is_empty()).then(|| Enforcement {
            path: Some(policy.file_name()),
            mode: Some(policy.level.to_string()),
        })),
        policy_set_count: usize = sets,
        updated_at: DateTime<Utc> = policy.updated_at,
    }

    PolicyTrial is "policy-trials" from (tried: &Tried, is_cut_short: bool) {
        workspace_name: String = tried.workspace,
        would_stop: bool = tried.is_stopped(),
        /// By policy.
        failures: std::collections::BTreeMap<String, Vec<String>> = tried.failures.iter().map(|Outcome { rule, answer }| {
            (rule.name.clone(), answer.violations.iter().map(|one| &one.message).chain(&answer.error).cloned().collect())
        }).collect::<std::collections::BTreeMap<_, _>>(),
        /// The policies were too slow to be tried on every plan.
        cut_short: bool = is_cut_short,
    }
}

impl Shape for Starter {
    const TYPE: &str = "policy-starters";
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Enforcement {
    path: Option<String>,
    mode: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct PolicyChanges {
    name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    /// Only `opa`.
    kind: Option<String>,
    query: Option<String>,
    /// `advisory` or `mandatory`.
    enforcement_level: Option<String>,
    enforce: Option<Vec<Enforcement>>,
    /// The Rego, in place of an upload.
    text: Option<String>,
}

pub(super) fn require_opa(kind: Option<&str>) -> Result<()> {
    match kind {
        None | Some("" | "opa") => Ok(()),
        Some("sentinel") => Err(Error::invalid("kind", SENTINEL)),
        Some(_) => Err(Error::invalid("kind", "The kind must be `opa`.")),
    }
}

impl TryFrom<PolicyChanges> for Changes {
    type Error = Error;

    fn try_from(given: PolicyChanges) -> Result<Self> {
        require_opa(given.kind.as_deref())?;
        let older = given.enforce.into_iter().flatten().next();
        if older.as_ref().and_then(|one| one.path.as_ref()).is_some_and(|path| path.ends_with(".sentinel")) {
            return Err(Error::invalid("enforce", SENTINEL));
        }
        let level = given.enforcement_level.or(older.and_then(|one| one.mode)).map(|level| {
            let is_sentinel = level.ends_with("-mandatory");
            let refusal = if is_sentinel { SENTINEL } else { "The enforcement-level must be advisory or mandatory." };
            level.parse().map_err(|_| Error::invalid("enforcement-level", refusal))
        });
        let PolicyChanges { name, description, query, text, .. } = given;
        Ok(Self { name, description, query, text, level: level.transpose()? })
    }
}

pub(super) async fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    all: &[super::Policy],
) -> Result<Presented<Policy>> {
    let uses = links::of_policies(app, all).await?;
    let present = |policy: &super::Policy| {
        Resource::new(policy.id, Policy::of(policy, uses.iter().filter(|&&id| id == policy.id).count()))
            .with("organization", "organizations", &permit.organization().name)
            .addressable()
    };
    Ok(Presented { resources: all.iter().map(present).collect(), included: Included::default() })
}

pub(super) fn wants_opa(query: &Query) -> bool {
    query.text("filter[kind]").is_none_or(|kind| kind == "opa")
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
) -> Result<List<Policy>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let page = match wants_opa(&query) {
        true => super::list(&app, &permit, &query.owned("search[name]"), page.0).await?,
        false => page.0.of(Vec::new()),
    };
    Ok(present(&app, &permit, &page.items).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<PolicyChanges>,
) -> Result<Created<Policy>> {
    let permit = actor.permit_organization::<CreatePolicy>(&app, &name).await?;
    let policy = super::create(&app, permit.also()?, body.read(&app).await?.attributes.try_into()?).await?;
    present(&app, &permit, &[policy]).await?.one().map(Created)
}

async fn starters(app: Data<App>, Bearer(actor): Bearer, name: Path<String>) -> Result<List<Starter>> {
    actor.permit_organization::<CreatePolicy>(&app, &name).await?;
    Ok(List::all(starters::ALL.iter().map(|starter| Resource::new(starter.name, *starter))))
}

async fn try_out(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    body: Body<PolicyChanges>,
) -> Result<List<PolicyTrial>> {
    let (permit, input) = (actor.permit_organization(&app, &name).await?, body.read(&app).await?);
    let candidate = match (input.related("policy")?, input.related("policy-set")?) {
        (Some(id), _) => Candidate::Policy(id),
        (_, Some(id)) => Candidate::Set(id),
        _ => Candidate::Draft(input.attributes.try_into()?),
    };
    let trial = trial::run(&app, permit, candidate).await?;
    let present = |tried: &Tried| {
        Resource::new(tried.run.id, PolicyTrial::of(tried, trial.is_cut_short)).with("run", "runs", tried.run.id)
    };
    Ok(List::all(trial.plans.iter().map(present)))
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<PolicyId>) -> Result<Document<Policy>> {
    let permit = actor.permit(&app, *id).await?;
    present(&app, &permit, &[super::read(&app, &permit).await?]).await?.one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicyId>,
    body: Body<PolicyChanges>,
) -> Result<Document<Policy>> {
    let permit = actor.permit::<UpdatePolicy>(&app, *id).await?;
    let policy = super::update(&app, permit.also()?, body.read(&app).await?.attributes.try_into()?).await?;
    present(&app, &permit, &[policy]).await?.one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<PolicyId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn upload(app: Data<App>, Bearer(actor): Bearer, id: Path<PolicyId>, body: Body) -> Result<Stored> {
    let (permit, bytes) = (actor.permit(&app, *id).await?, body.bytes(app.settings.limits.policies()).await?);
    let text = Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned());
    super::update(&app, permit, Changes { text, ..Changes::default() }).await.map(|_| Empty)
}

async fn download(app: Data<App>, Bearer(actor): Bearer, id: Path<PolicyId>) -> Result<HttpResponse> {
    let text = Some(super::read(&app, &actor.permit::<ReadPolicy>(&app, *id).await?).await?.text);
    Ok(HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .body(text.filter(|text| !text.is_empty()).ok_or(Error::NotFound)?))
}
