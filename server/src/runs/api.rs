use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::RunId;
use terrace_model::secret::Secret;
use terrace_model::variable::Variable;
use terrace_model::wire::RunOptions;

use super::present::{self, INCLUDES, Run};
use super::terminal::{self, Sign};
use super::{NewRun, Origin};
use crate::access::Bearer;
use crate::access::actions::{ReadRun, StartRun};
use crate::jsonapi::*;
use crate::platform::client::{Backend, Cli};
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.post("/runs", create, "Starts a run").relating(&["workspace", "configuration-version"]);
    api.get("/runs/{id}", read, "Reads a run").including(INCLUDES);
    api.post("/runs/{id}/actions/apply", confirm, "Confirms a plan");
    api.post("/runs/{id}/actions/discard", discard, "Discards a run that waits");
    api.post("/runs/{id}/actions/cancel", cancel, "Interrupts a run, so that its engine saves and stops");
    api.post("/runs/{id}/actions/force-cancel", force_cancel, "Kills an engine that a cancel did not stop");
    api.post("/runs/{id}/actions/force-execute", force_execute, "Ends the runs that are ahead of a pending one");
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "NewRun")]
struct Attributes {
    message: Option<String>,
    is_destroy: Option<bool>,
    refresh: Option<bool>,
    refresh_only: Option<bool>,
    target_addrs: Option<Vec<String>>,
    replace_addrs: Option<Vec<String>>,
    plan_only: Option<bool>,
    save_plan: Option<bool>,
    /// The workspace's setting by default.
    auto_apply: Option<bool>,
    allow_empty_apply: Option<bool>,
    allow_config_generation: Option<bool>,
    /// Only for a plan that is never applied.
    terraform_version: Option<String>,
    /// They may be secrets, so they are never shown again.
    variables: Option<Vec<RunVariable>>,
    #[schemars(skip)]
    invoke_action_addrs: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct RunVariable {
    key: String,
    /// An HCL expression.
    value: Secret,
}

fn new_run(input: Input<Attributes>, cli: Option<Cli>) -> Result<NewRun> {
    let (configuration, given) = (input.related("configuration-version")?, input.attributes);
    // Ignored, this would apply the whole configuration in place of one action.
    if given.invoke_action_addrs.is_some_and(|addresses| !addresses.is_empty()) {
        return Err(Error::invalid("invoke-action-addrs", "`invoke-action-addrs` (-invoke) is not supported."));
    }
    let as_hcl = |RunVariable { key, value }| Variable { key, value, hcl: true, ..Default::default() };
    Ok(NewRun {
        origin: cli
            .map_or(Origin::Api, |cli| if cli.backend == Backend::Cloud { Origin::Cloud } else { Origin::Remote }),
        configuration,
        message: given.message.unwrap_or_default(),
        options: RunOptions {
            destroy: given.is_destroy == Some(true),
            refresh_only: given.refresh_only == Some(true),
            skip_refresh: given.refresh == Some(false),
            targets: given.target_addrs.unwrap_or_default(),
            replacements: given.replace_addrs.unwrap_or_default(),
            allow_empty_apply: given.allow_empty_apply == Some(true),
            generate_config: given.allow_config_generation == Some(true),
            engine_version: given.terraform_version,
            edit: None,
        },
        plan_only: given.plan_only == Some(true),
        save_plan: given.save_plan == Some(true),
        auto_apply: given.auto_apply,
        variables: given.variables.into_iter().flatten().map(as_hcl).collect(),
    })
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    request: HttpRequest,
    body: Body<Attributes>,
) -> Result<Created<Run>> {
    let input = body.read(&app).await?;
    let missing = || Error::invalid("", "A run needs a `workspace` relationship.");
    let permit = actor.permit::<StartRun>(&app, input.related("workspace")?.ok_or_else(missing)?).await;
    let permit = permit
        .map_err(|error| if matches!(error, Error::NotFound) { Error::NotFoundIn("workspace") } else { error })?;
    let run = super::start(&app, permit.also()?, new_run(input, Cli::of(&request))?).await?;
    present::all(&app, &permit, &request, vec![run.into()], &Includes::default()).await?.one().map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<RunId>,
    query: Query,
    request: HttpRequest,
) -> Result<Document<Run>> {
    let (permit, includes) = (actor.permit::<ReadRun>(&app, *id).await?, query.includes(INCLUDES)?);
    let mut listed = super::read(&app, &permit).await?;
    let sign = if includes.has("task_stages") && listed.run.origin == Origin::Cloud {
        Sign::AsksForStages
    } else {
        Sign::Alive
    };
    if Cli::of(&request).is_some() && terminal::heard(&app, &actor, &listed.run, sign).await? {
        listed = super::read(&app, &permit).await?;
    }
    present::all(&app, &permit, &request, vec![listed.into()], &includes).await?.one()
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Decision {
    pub comment: Option<String>,
}

macro_rules! decisions {
    ($service:ident: $($decide:ident),*) => {
        $(async fn $decide(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>, body: Body<Decision>) -> Result<Accepted> {
            let (permit, decision) = (actor.permit(&app, *id).await?, body.read(&app).await?.attributes);
            super::$service::$decide(&app, permit, &decision.comment.unwrap_or_default()).await.map(|()| Empty)
        })*
    };
}

pub(super) use decisions;

decisions!(decisions: confirm, discard, cancel, force_cancel);

async fn force_execute(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<Accepted> {
    super::force_execute(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
