//! Ctrl+K: from a few typed words to a workspace, a run or a page.

use actix_web::get;
use actix_web::web::Query;
use askama::Template;
use serde::Deserialize;
use terrace_model::id::RunId;
use terrace_model::names;
use terrace_server::access::Permit;
use terrace_server::access::actions::{Browse, ReadRun};
use terrace_server::platform::paging::PageRequest;
use terrace_server::runs::{self, Run};
use terrace_server::workspaces::{self, Workspace};
use terrace_server::{Error, inbox};

use crate::failure::{Reply, page};
use crate::frame::Frame;
use crate::request::{Here, Visitor};
use crate::view;

const MOST_SHOWN: usize = 12;
/// Of the workspaces that the first word finds, how many are searched for the rest.
const MOST_OPENED: usize = 3;

const OWN_PAGES: [(&str, &str); 4] = [
    ("", "Inbox"),
    ("/organizations", "Organizations"),
    ("/settings/account", "Account"),
    ("/settings/tokens", "API tokens"),
];

#[derive(Deserialize)]
struct Typed {
    #[serde(default)]
    q: String,
}

struct Place {
    address: String,
    name: String,
    within: String,
    badge: Option<view::Badge>,
}

impl Place {
    fn new(address: String, name: &str, within: &str) -> Self {
        Self { address, name: name.to_owned(), within: within.to_owned(), badge: None }
    }

    fn of_run(organization: &str, workspace: &str, run: &Run) -> Self {
        Self {
            address: format!("/app/{organization}/workspaces/{workspace}/runs/{}", run.id),
            name: format!("#{} {}", run.number, view::run_title(run)),
            within: format!("{organization} / {workspace}"),
            badge: Some(view::run_badge(run)),
        }
    }
}

#[derive(Template)]
#[template(path = "jump.html")]
struct JumpPage {
    frame: Frame,
    q: String,
    places: Vec<Place>,
}

#[get("/app/settings/jump")]
pub async fn show(visitor: Visitor, typed: Query<Typed>) -> Reply {
    let q = names::line("search", &typed.q.replace(char::is_whitespace, " "), 200).map_err(Error::from)?;
    let organizations = inbox::places(&visitor.app, &visitor.own().await?).await?;
    let (first, rest) = q.split_once(' ').map_or((q.as_str(), ""), |(first, rest)| (first, rest.trim()));
    let mut found = named(&visitor, &organizations, first).await?;
    found.sort_by_key(|(_, workspace)| !workspace.name.eq_ignore_ascii_case(first));

    let mut places = Vec::from_iter(run_by_id(&visitor, first).await?);
    if rest.is_empty() {
        let place = |(organization, one): &(&str, Workspace)| {
            Place::new(format!("/app/{organization}/workspaces/{}", one.name), &one.name, organization)
        };
        places.extend(found.iter().map(place));
    } else {
        for (_, workspace) in found.iter().take(MOST_OPENED) {
            let permit = visitor.actor().permit(&visitor.app, workspace.id).await?;
            places.extend(inside(Here { visitor: visitor.clone(), permit }, rest).await?);
        }
    }
    // Many workspaces must not crowd the pages out.
    let pages = pages(&visitor, &organizations, &q);
    places.truncate(MOST_SHOWN - pages.len().min(MOST_SHOWN / 3));
    places.extend(pages);
    places.truncate(MOST_SHOWN);
    page(&JumpPage { frame: visitor.frame("Jump to", None), q, places })
}

async fn named<'a>(
    visitor: &Visitor,
    organizations: &'a [Permit<Browse>],
    word: &str,
) -> Reply<Vec<(&'a str, Workspace)>> {
    let (filter, mut found) = (workspaces::Filter { search: word.to_owned(), ..Default::default() }, Vec::new());
    for permit in organizations {
        let mut own = workspaces::list(&visitor.app, permit, &filter, first_few()).await?;
        // `app` sorts after a page of names such as `a-app`.
        if own.total > MOST_SHOWN as u64 && !word.is_empty() {
            let exact = workspaces::Filter { pattern: Some(word.to_owned()), ..Default::default() };
            own.items.retain(|one| !one.name.eq_ignore_ascii_case(word));
            own.items.extend(workspaces::list(&visitor.app, permit, &exact, first_few()).await?.items);
        }
        found.extend(own.items.into_iter().map(|one| (permit.organization().name.as_str(), one)));
    }
    Ok(found)
}

async fn run_by_id(visitor: &Visitor, word: &str) -> Reply<Option<Place>> {
    let Ok(id) = word.parse::<RunId>() else { return Ok(None) };
    let permit = match visitor.actor().permit::<ReadRun>(&visitor.app, id).await {
        Err(Error::NotFound | Error::Forbidden) => return Ok(None),
        permit => permit?,
    };
    let run = runs::read(&visitor.app, &permit).await?.run;
    Ok(Some(Place::of_run(&permit.organization().name, &permit.workspace().name, &run)))
}

/// A workspace's tabs and runs.
async fn inside(here: Here, words: &str) -> Reply<Vec<Place>> {
    let (organization, workspace) = (&here.permit.organization().name, &here.permit.workspace().name);
    let (header, within) = (here.frame("", "").await?.1, format!("{organization} / {workspace}"));
    let tabs = header.tabs().filter(|(_, label)| has_all(label, words));
    let mut places =
        Vec::from_iter(tabs.map(|(tab, label)| Place::new(format!("{}{tab}", header.path), label, &within)));
    let number = words.strip_prefix('#').and_then(|digits| digits.parse().ok());
    let filter = runs::Filter { number, search: number.is_none().then(|| words.to_owned()), ..Default::default() };
    let runs = runs::list(here.app(), &here.permit.also()?, &filter, first_few()).await?.items;
    places.extend(runs.iter().map(|listed| Place::of_run(organization, workspace, &listed.run)));
    Ok(places)
}

/// The tabs of each organization and of site administration, and the person's own pages.
fn pages(visitor: &Visitor, organizations: &[Permit<Browse>], words: &str) -> Vec<Place> {
    let of = |permit: &Permit<Browse>| Frame {
        powers: permit.powers(),
        ..visitor.frame("", Some(&permit.organization().name))
    };
    let frames = organizations.iter().map(of).chain(visitor.person.site_admin.then(Frame::default));
    let tabs = |frame: Frame| {
        let within = frame.organization.as_deref().unwrap_or("Site administration");
        Vec::from_iter(
            frame.tabs().iter().map(|(tab, label)| Place::new(format!("{}/{tab}", frame.home()), label, within)),
        )
    };
    let own = OWN_PAGES.map(|(path, label)| Place::new(format!("/app{path}"), label, "Yours"));
    own.into_iter()
        .chain(frames.flat_map(tabs))
        .filter(|one| has_all(&format!("{} {}", one.name, one.within), words))
        .collect()
}

fn has_all(text: &str, words: &str) -> bool {
    let text = text.to_lowercase();
    words.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

fn first_few() -> PageRequest {
    PageRequest::new(None, Some(MOST_SHOWN as u64))
}
