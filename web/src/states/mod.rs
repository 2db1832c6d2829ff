//! State: its history, each version's resources, their differences, edits and uploads.

mod compare;
mod edit;
mod history;
mod resources;
mod upload;
mod version;

use actix_web::web::ServiceConfig;

pub fn routes(config: &mut ServiceConfig) {
    // Before `states/{id}`, which would take their names for ids.
    config.service((compare::by_numbers, edit::blank, edit::submit, upload::blank, upload::submit));
    config.service((history::list, version::show, version::download, version::reveal));
    config.service((resources::show, resources::search, compare::show, compare::rollback));
}
