//! The pages. A handler gets a permit, calls a service and fills a template; none touches the database.

mod access;
mod accounts;
mod admin;
mod assets;
mod audit;
mod automation;
mod changes;
mod environments;
mod failure;
mod frame;
mod guard;
mod health;
mod inbox;
mod jump;
mod live;
mod markdown;
mod members;
mod notifications;
mod organizations;
mod picture;
mod policies;
mod pools;
mod projects;
mod registry;
mod request;
mod runs;
mod self_service;
mod ssh_keys;
mod states;
mod tasks;
mod teams;
mod upload;
mod variables;
mod vcs;
mod view;
mod workspaces;

use actix_web::web::{self, ServiceConfig};
pub use guard::guard;
use terrace_server::Error;

use self::failure::Failure;

pub fn routes(config: &mut ServiceConfig) {
    config
        .app_data(web::PathConfig::default().error_handler(|_, _| Failure::from(Error::NotFound).into()))
        .app_data(
            web::QueryConfig::default()
                .error_handler(|cause, _| Failure::from(Error::Malformed(cause.to_string())).into()),
        )
        .service((assets::serve, jump::show))
        .configure(accounts::routes)
        .configure(inbox::routes)
        .configure(admin::routes)
        .configure(audit::routes)
        .configure(organizations::routes)
        .configure(members::routes)
        .configure(teams::routes)
        .configure(access::routes)
        .configure(projects::routes)
        .configure(pools::routes)
        .configure(policies::routes)
        .configure(tasks::routes)
        .configure(health::routes)
        .configure(automation::routes)
        .configure(environments::routes)
        .configure(registry::routes)
        .configure(self_service::routes)
        .configure(notifications::routes)
        .configure(ssh_keys::routes)
        .configure(workspaces::routes)
        .configure(variables::routes)
        .configure(states::routes)
        .configure(runs::routes)
        .configure(vcs::routes)
        .default_service(web::to(async || Err::<String, _>(Failure::from(Error::NotFound))));
}
