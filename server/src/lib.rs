//! Terrace's services and its API: a folder per feature, and `platform` for what they share.

pub mod access;
pub mod accounts;
mod approval_rules;
pub mod assessments;
pub mod audit;
pub mod background;
pub mod configurations;
pub mod demo;
pub mod discovery;
mod error;
pub mod expiry;
pub mod gates;
mod health;
pub mod identity;
pub mod inbox;
mod jobs;
mod jsonapi;
pub mod locks;
pub mod logs;
pub mod maintenance;
pub mod members;
pub mod notifications;
pub mod organizations;
pub mod platform;
pub mod policies;
pub mod pools;
pub mod previews;
pub mod projects;
pub mod promotion;
pub mod recovery;
pub mod registry;
pub mod repositories;
pub mod run_triggers;
pub mod runs;
pub mod schedules;
pub mod self_service;
pub mod site;
pub mod ssh_keys;
pub mod sso;
pub mod states;
pub mod tags;
pub mod tasks;
pub mod teams;
pub mod telemetry;
pub mod terragrunt;
pub mod variables;
pub mod vcs;
mod workers;
pub mod workspaces;

use actix_web::web::{self, ServiceConfig};
pub use error::{Error, Result};
pub use platform::App;

use self::jsonapi::{Routes, unknown};

fn api() -> Routes {
    Routes::default()
        .about("Accounts", accounts::api::routes)
        .about("Tokens", accounts::tokens_api::routes)
        .about("Organizations", organizations::api::routes)
        .about("Members", members::api::routes)
        .about("Teams", teams::api::routes)
        .about("Team tokens", teams::tokens_api::routes)
        .about("Team access", teams::access::api::routes)
        .about("Audit trail", audit::api::routes)
        .about("Projects", projects::api::routes)
        .about("Workspaces", workspaces::api::routes)
        .about("Locks", locks::api::routes)
        .about("State sharing", workspaces::sharing_api::routes)
        .about("Tags", tags::api::routes)
        .about("SSH keys", ssh_keys::api::routes)
        .about("Agent pools", pools::api::routes)
        .about("Agents and their tokens", pools::agents_api::routes)
        .about("VCS connections", vcs::connections::api::routes)
        .about("VCS connections", vcs::picker_api::routes)
        .about("VCS connections", terragrunt::api::routes)
        .about("Webhook deliveries", vcs::deliveries::api::routes)
        .about("Pull requests", vcs::pulls::api::routes)
        .about("Variables", variables::api::routes)
        .about("Variable sets", variables::sets::api::routes)
        .about("Configuration versions", configurations::api::routes)
        .about("Runs", runs::api::routes)
        .about("Runs", runs::lists_api::routes)
        .about("Runs", recovery::routes)
        .about("Approvals", runs::approvals_api::routes)
        .about("Approvals", inbox::api::routes)
        .about("Run events and comments", runs::timeline_api::routes)
        .about("Plans and applies", runs::phases_api::routes)
        .about("Plans and applies", runs::review_api::routes)
        .about("Policies", policies::api::routes)
        .about("Policy sets", policies::sets::api::routes)
        .about("Policy sets", policies::versions_api::routes)
        .about("Run tasks", tasks::api::routes)
        .about("Run tasks", tasks::attachments_api::routes)
        .about("Run tasks", tasks::callback::routes)
        .about("Task stages and policy results", gates::api::routes)
        .about("Task stages and policy results", gates::policy_api::routes)
        .about("Assessments", assessments::api::routes)
        .about("Schedules", schedules::api::routes)
        .about("Run triggers", run_triggers::api::routes)
        .about("Notifications", notifications::api::routes)
        .about("Environments", expiry::routes)
        .about("Environments", previews::api::routes)
        .about("Environments", promotion::api::routes)
        .about("Registry modules", registry::api::routes)
        .about("Registry modules", registry::versions_api::routes)
        .about("Self-service", self_service::offers_api::routes)
        .about("Self-service", self_service::api::routes)
        .about("State versions", states::api::routes)
        .about("Outputs and resources", states::contents_api::routes)
        .about("Outputs and resources", states::browse_api::routes)
        .about("State edits", states::edits_api::routes)
        .about("Site administration", site::api::routes)
        .about("Site administration", sso::api::routes)
        .about("Site administration", identity::api::routes)
}

pub fn routes(config: &mut ServiceConfig) {
    let ids = web::PathConfig::default().error_handler(|_, _| Error::NotFound.into());
    let public = api().into_scope().route("/openapi.json", web::get().to(async || web::Json(api().openapi())));
    config
        .service(public.wrap(jsonapi::version_headers()).app_data(ids.clone()).default_service(unknown()))
        .service(workers::api::scope().app_data(ids.clone()).default_service(unknown()))
        .service(registry::protocol::scope().app_data(ids).default_service(unknown()))
        .service(web::scope("/api/worker").default_service(web::to(workers::api::other_protocol)))
        .service((vcs::webhook::from_remote, vcs::webhook::from_service))
        .configure(discovery::routes)
        .configure(identity::api::discovery)
        .configure(telemetry::routes)
        .configure(health::routes);
}
