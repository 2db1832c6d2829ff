//! Site administration.

mod identity;
mod organizations;
mod sign_in;
mod users;
mod work;

use actix_web::HttpRequest;
use actix_web::web::ServiceConfig;
use terrace_server::App;
use terrace_server::access::Permit;
use terrace_server::access::actions::AdministerSite;

use crate::failure::Reply;
use crate::frame::Frame;
use crate::request::Visitor;

pub const TABS: [(&str, &str); 6] = [
    ("users", "Users"),
    ("organizations", "Organizations"),
    ("workers", "Workers and queue"),
    ("sign-in", "Sign-in"),
    ("identity", "Workload identity"),
    ("audit", "Audit trail"),
];

pub fn routes(config: &mut ServiceConfig) {
    config.service((
        users::list,
        users::change,
        organizations::list,
        organizations::set_limit,
        organizations::become_owner,
    ));
    config.service((identity::show, identity::rotate, identity::trim));
    config.service((work::show, work::create_token, work::revoke_token));
    config.service((
        sign_in::show,
        sign_in::save,
        sign_in::edit_provider,
        sign_in::save_provider,
        sign_in::delete_provider,
    ));
}

/// A visitor on a route under `/app/admin`.
pub struct Admin {
    pub visitor: Visitor,
    pub permit: Permit<AdministerSite>,
}

impl Admin {
    pub async fn of(request: &HttpRequest) -> Reply<Self> {
        let visitor = Visitor::of(request).await?;
        Ok(Self { permit: visitor.on_site().await?, visitor })
    }

    fn app(&self) -> &App {
        &self.visitor.app
    }

    pub fn frame(&self, tab: &'static str, title: &str) -> Frame {
        Frame { tab, ..self.visitor.frame(title, None) }
    }
}
