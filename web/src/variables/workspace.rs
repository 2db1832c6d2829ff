use actix_web::get;
use askama::Template;
use terrace_model::precedence::Standing;
use terrace_model::variable::Category;
use terrace_server::access::actions::WriteVariables;
use terrace_server::variables::effective::{self, Contest};
use terrace_server::variables::sets::{self, VariableSet};

use super::edit::Fields;
use crate::failure::{Problem, Reply, page};
use crate::frame::{Frame, Header};
use crate::request::Here;
use crate::view;

#[derive(Template)]
#[template(path = "variables/workspace.html")]
struct ListPage {
    frame: Frame,
    header: Header,
    path: String,
    contests: Vec<Contest>,
    sets: Vec<(VariableSet, Standing)>,
    may_write: bool,
}

#[get("/app/{organization}/workspaces/{workspace}/variables")]
pub async fn show(here: Here) -> Reply {
    let ((frame, header), permit) = (here.frame("variables", "Variables").await?, here.permit.also()?);
    let (contests, sets) =
        (effective::list(here.app(), &permit).await?, sets::of_workspace(here.app(), &permit).await?);
    page(&ListPage {
        path: format!("{}/variables", header.path),
        frame,
        header,
        contests,
        sets,
        may_write: permit.may::<WriteVariables>(),
    })
}
