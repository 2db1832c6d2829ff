//! VCS connections, their deliveries, the repository picker, and pull requests.

mod commits;
mod connections;
mod deliveries;
mod picker;
mod pulls;
mod set_up;
pub mod source;

use actix_web::web::ServiceConfig;

pub fn routes(config: &mut ServiceConfig) {
    config.service((connections::list, connections::show, connections::change, set_up::blank, set_up::create));
    config.service((set_up::depart, set_up::arrive, deliveries::show, deliveries::redeliver));
    config.service((
        picker::repositories,
        picker::directories,
        picker::discover,
        commits::show,
        pulls::show,
        pulls::plan,
        pulls::short_link,
    ));
}
