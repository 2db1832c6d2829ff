//! Terrace's services and its API: a folder per feature, and `platform` for what they share.

pub mod access;
pub mod accounts;
mod audit;
pub mod background;
pub mod configurations;
pub mod demo;
mod error;
mod health;
mod jobs;
mod jsonapi;
pub mod locks;
pub mod logs;
pub mod maintenance;
pub mod organizations;
pub mod platform;
pub mod recovery;
pub mod repositories;
pub mod runs;
pub mod states;
pub mod variables;
mod vcs;
mod workers;
pub mod workspaces;

use actix_web::web::{self, ServiceConfig};
pub use error::{Error, Result};
pub use platform::App;

pub fn routes(config: &mut ServiceConfig) {
    let api = web::scope("/api/v2")
        .wrap(jsonapi::version_headers())
        .configure(accounts::api::routes)
        .configure(organizations::api::routes)
        .configure(workspaces::api::routes)
        .configure(locks::api::routes)
        .configure(variables::api::routes)
        .configure(configurations::api::routes)
        .configure(runs::api::routes)
        .configure(recovery::routes)
        .configure(states::api::routes);
    let unknown = || web::to(async || Err::<String, _>(Error::NotFound));
    let ids = web::PathConfig::default().error_handler(|_, _| Error::NotFound.into());
    config
        .service(api.app_data(ids.clone()).default_service(unknown()))
        .service(workers::api::scope().app_data(ids).default_service(unknown()))
        .service(vcs::webhook::receive)
        .configure(health::routes);
}
