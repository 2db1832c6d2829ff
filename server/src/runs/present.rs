//! A run, its plan and its apply as the API shows them.

use serde_json::{Map, Value, json};
use terrace_model::lifecycle::Phase;
use terrace_model::plan::Counts;

use super::timeline::Moment;
use super::{Origin, Run, Wait};
use crate::App;
use crate::access::actions::{CancelRun, ConfirmRun, DiscardRun, ForceCancelRun};
use crate::access::{Action, Permit};
use crate::jsonapi::Resource;
use crate::platform::links::Links;

/// A CLI fetches a log's URL once and never renews it, so it must outlast any queue.
const QUEUE_TIME: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

/// What takes further queries, and so is left out where a run is only included.
pub struct Detail<'a> {
    pub wait: Option<&'a Wait>,
    pub timeline: &'a [Moment],
}

pub fn run<A: Action>(app: &App, permit: &Permit<A>, run: &Run, detail: Option<Detail>) -> Resource {
    let setup = run.setup.as_deref();
    let attributes = json!({
        "status": run.status,
        "number": run.number,
        "message": run.message,
        "reason": run.reason,
        "waiting-for": detail.as_ref().and_then(|detail| detail.wait).map(Wait::to_string),
        "status-timestamps": detail.map(|detail| timestamps(run, detail.timeline)),
        "source": match run.origin {
            Origin::Api => "tfe-api",
            Origin::Browser => "tfe-ui",
            Origin::Push | Origin::Upload => "tfe-configuration-version",
        },
        "has-changes": run.has_changes,
        "is-destroy": run.options.destroy,
        "refresh": !run.options.skip_refresh,
        "refresh-only": run.options.refresh_only,
        "target-addrs": run.options.targets,
        "replace-addrs": run.options.replacements,
        "plan-only": run.plan_only,
        "auto-apply": run.auto_apply,
        "engine": setup.map(|setup| setup.engine),
        "terraform-version": setup.map(|setup| &setup.engine_version),
        "sandboxed": setup.map(|setup| setup.sandboxed),
        "plan-sha256": run.hashes.as_ref().map(|hashes| &hashes.plan),
        "created-at": run.created_at,
        "canceled-at": run.cancel_requested_at,
        "force-cancel-available-at": run.force_cancel_at(app),
        "actions": {
            "is-confirmable": run.is_confirmable(),
            "is-discardable": run.is_discardable(),
            "is-cancelable": run.is_cancelable(),
            "is-force-cancelable": run.is_force_cancelable(app),
        },
        "permissions": {
            "can-apply": permit.may::<ConfirmRun>(),
            "can-cancel": permit.may::<CancelRun>(),
            "can-discard": permit.may::<DiscardRun>(),
            "can-force-cancel": permit.may::<ForceCancelRun>(),
            "can-force-execute": false,
        },
    });
    Resource::new("runs", run.id, attributes)
        .with("workspace", "workspaces", run.workspace_id)
        .with("configuration-version", "configuration-versions", run.configuration_id)
        .with("plan", "plans", run.id.plan())
        .with("apply", "applies", run.id.apply())
        .maybe_with("created-by", "users", run.starter_id)
        .addressable()
}

fn timestamps(run: &Run, timeline: &[Moment]) -> Map<String, Value> {
    let entered = |moment: &Moment| Some((format!("{}-at", moment.status?).replace('_', "-"), json!(moment.at)));
    timeline.iter().filter(|moment| moment.run_id == run.id).filter_map(entered).collect()
}

pub fn phase(app: &App, links: &Links, run: &Run, phase: Phase) -> Resource {
    let (kind, id, counts) = match phase {
        Phase::Plan => ("plans", run.id.plan().to_string(), run.planned.as_deref()),
        Phase::Apply => ("applies", run.id.apply().to_string(), run.applied.as_deref()),
    };
    let counts: Counts = counts.copied().unwrap_or_default();
    let lifetime = QUEUE_TIME + app.settings.limits.time_for(phase);
    let attributes = json!({
        "status": run.progress().of(phase),
        "has-changes": run.has_changes,
        "resource-additions": counts.add,
        "resource-changes": counts.change,
        "resource-destructions": counts.destroy,
        "resource-imports": counts.import,
        "resource-moves": counts.moved,
        "resource-forgets": counts.forget,
        "log-read-url": links.signed(&format!("log/{phase}"), run.id, lifetime),
    });
    Resource::new(kind, id, attributes).addressable()
}

pub fn moment(moment: &Moment) -> Resource {
    let attributes = json!({
        "action": moment.status.map_or("note".to_owned(), |status| status.to_string()),
        "description": moment.note,
        "actor-name": moment.actor_name,
        "created-at": moment.at,
    });
    Resource::new("run-events", format!("re-{}", moment.id), attributes)
}
