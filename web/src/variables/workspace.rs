use actix_web::get;
use askama::Template;
use terrace_model::id::VariableSetId;
use terrace_model::precedence::Standing;
use terrace_model::variable::Category;
use terrace_server::access::actions::{ReadVariableSet, WriteVariables};
use terrace_server::variables::Shown;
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
    may_read_all_sets: bool,
}

impl ListPage {
    fn link(&self, id: Option<VariableSetId>) -> Option<String> {
        let (set, _) = self.sets.iter().find(|(set, _)| Some(set.id) == id)?;
        let may_read =
            self.may_read_all_sets || set.project_id.is_some() && self.header.powers.may::<ReadVariableSet>();
        may_read.then(|| format!("{}/variable-sets/{}", self.frame.home(), set.id))
    }

    fn place_of(&self, variable: &Shown) -> Option<String> {
        self.link(variable.set)
            .or((variable.set.is_none() && self.may_write).then(|| format!("{}/{}", self.path, variable.id)))
    }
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
        may_read_all_sets: permit.powers_everywhere().may::<ReadVariableSet>(),
        may_write: permit.may::<WriteVariables>(),
    })
}
