//! The list of workspaces, and each one's overview, settings and lock.

mod form;
mod list;
mod overview;
mod settings;

use actix_web::web::ServiceConfig;

pub fn routes(config: &mut ServiceConfig) {
    config.service((list::show, list::events, list::blank, list::create, overview::show, overview::events));
    config.service((settings::show, settings::save, settings::change_lock, settings::delete));
}
