//! The difference between two versions, which is also the preview of a rollback.

use actix_web::get;
use actix_web::web::{Path, Query};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::StateId;
use terrace_model::plan::{Filter, Kind, Review};
use terrace_server::Error;
use terrace_server::access::actions::EditState;
use terrace_server::configurations::Configuration;
use terrace_server::states::{self, StateVersion, Traced, browse};

use crate::changes::Changes;
use crate::failure::{Reply, page, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Here, Item};
use crate::view::{self, Paging};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Between {
    since: Option<StateId>,
    from: i64,
    to: i64,
}

#[derive(Template)]
#[template(path = "states/compare.html")]
struct ComparePage<'a> {
    frame: Frame,
    header: Header,
    from: Option<StateVersion>,
    to: Traced,
    changes: Changes<'a>,
    is_rollback: bool,
}

impl ComparePage<'_> {
    /// The configuration that made the version, if it can still be run.
    fn earlier_configuration(&self) -> Option<&Configuration> {
        let is_whole = self.to.run.as_ref().is_some_and(|run| !run.options.destroy);
        self.to.configuration.as_ref().filter(|one| is_whole && one.has_archive())
    }
}

async fn render(
    here: &Here,
    from: Option<StateId>,
    to: StateId,
    filter: &Filter,
    paging: &Paging,
    is_rollback: bool,
) -> Reply {
    let (app, to) = (here.app(), here.child(to).await?);
    let (from, review): (_, Review) = match from {
        Some(from) => {
            let from = here.child(from).await?;
            (Some(states::read(app, &from).await?), browse::compare(app, Some(&from), &to).await?)
        }
        None => (None, browse::compare(app, None, &to).await?),
    };
    let mut changes = Changes::new(&review.summary, filter, paging);
    changes.fixed.extend(from.iter().filter(|_| !is_rollback).map(|from| ("since", from.id.to_string())));
    let diffs = changes.wanting_diffs().iter().map(|change| review.attributes(change)).collect::<Result<_, _>>()?;
    let (frame, header) = here.frame("states", if is_rollback { "Roll back" } else { "Compare states" }).await?;
    let (to, changes) = (super::version::traced(here, &to).await?, changes.with_diffs(diffs));
    page(&ComparePage { frame, header, from, to, changes, is_rollback })
}

#[get("/app/{organization}/workspaces/{workspace}/states/{id}/changes")]
pub async fn show(
    here: Here,
    item: Path<Item<StateId>>,
    between: Query<Between>,
    filter: Query<Filter>,
    paging: Query<Paging>,
) -> Reply {
    let previous = states::previous(here.app(), &here.child(item.id).await?).await?;
    render(&here, between.since.or(previous.map(|version| version.id)), item.id, &filter, &paging, false).await
}

#[get("/app/{organization}/workspaces/{workspace}/states/{id}/rollback")]
pub async fn rollback(here: Here, item: Path<Item<StateId>>, filter: Query<Filter>, paging: Query<Paging>) -> Reply {
    render(&here, here.permit.also::<EditState>()?.workspace().state_id, item.id, &filter, &paging, true).await
}

#[get("/app/{organization}/workspaces/{workspace}/states/compare")]
pub async fn by_numbers(here: Here, between: Query<Between>) -> Reply {
    let permit = here.permit.also()?;
    let id = async |number| {
        let version = states::by_number(here.app(), &permit, number).await?;
        version.map(|version| version.id).ok_or_else(|| Error::Malformed(format!("The state has no version {number}.")))
    };
    Ok(redirect(format!("{}/states/{}/changes?since={}", here.path(), id(between.to).await?, id(between.from).await?)))
}
