//! The list of runs, starting one, and the live page of each.

mod decide;
mod everywhere;
mod feed;
mod files;
mod graph;
mod list;
mod logs;
mod progress;
mod review;
mod start;
mod upload;

use actix_web::web::ServiceConfig;

pub fn routes(config: &mut ServiceConfig) {
    // Before `runs/{id}`, which would take its name for an id.
    config.service((upload::blank, upload::submit));
    config.service((list::show, start::blank, start::submit, review::show, decide::submit, review::cli_link));
    config.service((review::short_link, logs::events, logs::download, logs::window, logs::find, graph::show));
    config.service((everywhere::show, files::configuration, files::plan));
}
