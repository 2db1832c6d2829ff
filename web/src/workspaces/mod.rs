//! The list of workspaces, and each one's overview, CLI instructions, settings and lock.

mod cli;
mod form;
mod list;
mod overview;
mod settings;

use actix_web::web::ServiceConfig;

pub fn routes(config: &mut ServiceConfig) {
    config.service((list::show, list::events, list::blank, list::create, overview::show, overview::events));
    config.service((cli::show, settings::show, settings::save, settings::change_lock, settings::delete));
}
