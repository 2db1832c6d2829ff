use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::id::{ConnectionId, DeliveryId, WorkspaceId};

use super::{Explained, Outcome};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::vcs::decisions;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/oauth-clients/{id}/deliveries", list, "Lists the webhooks of the last 30 days");
    api.get("/vcs-deliveries/{id}", read, "Reads one, with why each workspace did or did not run");
    api.post("/vcs-deliveries/{id}/actions/redeliver", redeliver, "Handles it again, with the present settings");
    api.get(
        "/workspaces/{id}/vcs-decisions",
        list_decisions,
        "Lists the commits of the last 30 days, and why each did or did not run",
    );
}

shape! {
    Delivery is "vcs-deliveries" from (delivery: &super::Delivery, outcomes: Option<Vec<DeliveryOutcome>>) {
        event: String = delivery.event,
        title: String = delivery.title(),
        repository: String = delivery.notice.repository.name,
        sender: String = delivery.notice.sender,
        received_at: DateTime<Utc> = delivery.received_at,
        redelivered_at: Option<DateTime<Utc>> = delivery.redelivered_at,
        /// Null in a list.
        outcomes: Option<Vec<DeliveryOutcome>> = outcomes,
    }

    DeliveryOutcome from (explained: &Explained, outcome: &Outcome) {
        change: String = explained.change,
        workspace: String = outcome.workspace,
        run_id: Option<String> = outcome.run.map(|id| id.to_string()),
        reason: String = outcome.why,
    }

    Decision is "vcs-decisions" from (decision: &decisions::Decision) {
        subject: String = decision.subject,
        /// Its first 12 digits.
        commit_sha: String = decision.sha,
        reason: String = decision.why,
        created_at: DateTime<Utc> = decision.at,
    }
}

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<ConnectionId>, page: Paging) -> Result<List<Delivery>> {
    let page = super::list(&app, &actor.permit(&app, *id).await?, page.0).await?;
    Ok(List::page(page.map(|delivery| Resource::new(delivery.id, Delivery::of(&delivery, None)).addressable())))
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<DeliveryId>) -> Result<Document<Delivery>> {
    let permit = actor.permit(&app, *id).await?;
    let (delivery, _) = super::read(&app, &permit).await?;
    let explained = super::explain(&app, &permit, &delivery).await?;
    let outcomes =
        explained.iter().flat_map(|one| one.outcomes.iter().map(move |outcome| DeliveryOutcome::of(one, outcome)));
    Ok(Resource::new(delivery.id, Delivery::of(&delivery, Some(outcomes.collect()))).addressable().document())
}

async fn redeliver(app: Data<App>, Bearer(actor): Bearer, id: Path<DeliveryId>) -> Result<Accepted> {
    super::redeliver(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn list_decisions(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    page: Paging,
) -> Result<List<Decision>> {
    let present = |one: decisions::Decision| {
        Resource::new(format!("{}/{}", one.subject, one.sha), Decision::of(&one)).maybe_with("run", "runs", one.run_id)
    };
    Ok(List::page(decisions::list(&app, &actor.permit(&app, *id).await?, page.0).await?.map(present)))
}
