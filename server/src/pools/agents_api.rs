use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{AgentId, PoolId};
use terrace_model::wire::JobKind;

use super::agents::{self, Status, Task};
use super::tokens;
use crate::access::Bearer;
use crate::accounts::tokens_api::{self, AuthenticationToken};
use crate::jsonapi::*;
use crate::{App, Result};

const SINCE: &str = "filter[last-ping-since]";

pub fn routes(api: &mut Routes) {
    api.get("/agent-pools/{id}/agents", list, "Lists the agents that were seen in the last day").filtered(&[SINCE]);
    api.get("/agents/{id}", read, "Reads an agent, with its jobs");
    api.delete("/agents/{id}", delete, "Forgets an agent that is not connected");
    api.get("/agent-pools/{id}/authentication-tokens", list_tokens, "Lists a pool's tokens");
    api.post("/agent-pools/{id}/authentication-tokens", create_token, "Creates a token for a pool's agents");
}

shape! {
    Agent is "agents" from (agent: &agents::Agent) {
        name: String = agent.worker.name,
        status: Status = agent.status(),
        ip_address: Option<String> = agent.worker.address,
        last_ping_at: DateTime<Utc> = agent.worker.seen_at,
        version: String = agent.worker.version,
        sandboxed: bool = agent.worker.sandboxed,
        jobs: Vec<AgentJob> = agent.jobs.iter().map(AgentJob::of).collect::<Vec<_>>(),
    }

    AgentJob from (task: &Task) {
        kind: JobKind = task.kind,
        run_id: Option<String> = task.run.map(|id| id.to_string()),
        workspace_name: Option<String> = task.workspace,
        started_at: Option<DateTime<Utc>> = task.started_at,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct NewAgentToken {
    description: Option<String>,
}

fn present(agent: agents::Agent) -> Resource<Agent> {
    let resource = Resource::new(agent.worker.id.agent(), Agent::of(&agent));
    resource.maybe_with("agent-pool", "agent-pools", agent.worker.pool_id).addressable()
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PoolId>,
    query: Query,
    page: Paging,
) -> Result<List<Agent>> {
    let permit = actor.permit(&app, *id).await?;
    Ok(List::page(agents::list(&app, &permit, query.parsed(SINCE)?, page.0).await?.map(present)))
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<AgentId>) -> Result<Document<Agent>> {
    Ok(present(agents::read(&app, &actor.permit(&app, *id).await?).await?).document())
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<AgentId>) -> Result<NoContent> {
    agents::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn list_tokens(app: Data<App>, Bearer(actor): Bearer, id: Path<PoolId>) -> Result<List<AuthenticationToken>> {
    let all = tokens::list(&app, &actor.permit(&app, *id).await?).await?;
    Ok(List::all(all.iter().map(|token| tokens_api::present(token, None))))
}

async fn create_token(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PoolId>,
    body: Body<NewAgentToken>,
) -> Result<Created<AuthenticationToken>> {
    let (permit, new) = (actor.permit(&app, *id).await?, body.read(&app).await?.attributes);
    let (token, secret) = tokens::create(&app, permit, &new.description.unwrap_or_default()).await?;
    Ok(tokens_api::present(&token, Some(&secret)).created())
}
