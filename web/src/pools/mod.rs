//! Agent pools, their agents and their tokens.

mod list;
mod pool;

use actix_web::web::ServiceConfig;

pub fn routes(config: &mut ServiceConfig) {
    config.service((list::show, list::create));
    config.service((pool::show, pool::save, pool::delete, pool::create_token, pool::revoke_token));
}
