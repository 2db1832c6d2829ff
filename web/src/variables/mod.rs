//! The variables of workspaces and of variable sets.

mod edit;
mod import;
mod sets;
mod workspace;

use actix_web::HttpRequest;
use actix_web::web::{Data, ServiceConfig};
use terrace_server::access::actions::{ListVariables, ReadVariableSet};
use terrace_server::variables::{self, Shelf};
use terrace_server::{App, Error};

use crate::failure::Reply;
use crate::frame::Frame;
use crate::request::{Here, Member, Visitor};

pub fn routes(config: &mut ServiceConfig) {
    config.service((
        workspace::show,
        import::blank,
        import::submit,
        edit::create,
        edit::show,
        edit::save,
        edit::delete,
    ));
    config.service((sets::list, sets::create, sets::show, sets::save, sets::delete));
}

/// The workspace or the set whose variables a route is about.
pub struct Place {
    visitor: Visitor,
    shelf: Shelf,
    organization: String,
    name: String,
    /// The page that lists them.
    home: String,
    /// What the routes of single variables start with.
    path: String,
}

impl Place {
    pub async fn of(request: &HttpRequest) -> Reply<Self> {
        let Some(set) = request.match_info().get("set") else {
            let here = Here::of(request).await?;
            let (permit, path) = (here.permit.also::<ListVariables>()?, format!("{}/variables", here.path()));
            let (organization, name) = (permit.organization().name.clone(), permit.workspace().name.clone());
            return Ok(Self {
                visitor: here.visitor,
                shelf: (&permit).into(),
                organization,
                name,
                home: path.clone(),
                path,
            });
        };
        let member = Member::of(request).await?;
        let permit = member.child::<ReadVariableSet>(set.parse().map_err(|_| Error::NotFound)?).await?;
        let (organization, name) =
            (permit.organization().name.clone(), variables::sets::read(member.app(), &permit).await?.name);
        let home = member.path(format_args!("/variable-sets/{set}"));
        Ok(Self {
            visitor: member.visitor,
            shelf: (&permit).into(),
            organization,
            name,
            path: format!("{home}/variables"),
            home,
        })
    }

    fn app(&self) -> &Data<App> {
        &self.visitor.app
    }

    fn frame(&self, title: &str) -> Frame {
        self.visitor.frame(format!("{title} · {}", self.name), Some(&self.organization))
    }
}
