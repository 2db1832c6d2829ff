//! GitHub and GitLab, through plain OAuth2 and their APIs.
//! Anyone can make a group there, so its name gets the provider's in front and never passes for another provider's.

use anyhow::bail;
use serde_json::Value;
use terrace_model::forge::{Dialect, Service};

use super::providers::{Kind, Provider};
use super::{Claims, Endpoints, get_json, text, texts};
use crate::App;

pub const GITHUB: &str = "https://github.com";
const PAGE: usize = 100;
const MOST_PAGES: usize = 20;

pub(super) fn endpoints(Provider { kind, url, .. }: &Provider) -> Endpoints {
    let service = if *kind == Kind::Github { Service::Github } else { Service::GitlabHosted };
    let Dialect { authorize_path, token_path, .. } = service.forge().dialect();
    Endpoints {
        authorize: format!("{url}{authorize_path}"),
        token: format!("{url}{token_path}"),
        secret_goes_in_body: true,
    }
}

pub(super) async fn claims(app: &App, provider: &Provider, token: &str) -> anyhow::Result<Claims> {
    let claims = match provider.kind {
        Kind::Github => github(app, &provider.url, token).await?,
        _ => gitlab(app, &provider.url, token).await?,
    };
    Ok(Claims { groups: claims.groups.iter().map(|group| format!("{}:{group}", provider.name)).collect(), ..claims })
}

async fn github(app: &App, url: &str, token: &str) -> anyhow::Result<Claims> {
    let api = if url == GITHUB { "https://api.github.com/user".to_owned() } else { format!("{url}/api/v3/user") };
    let (user, emails) = (get_json(app, &api, token).await?, get_all(app, &format!("{api}/emails"), token).await?);
    let (organizations, teams) =
        (get_all(app, &format!("{api}/orgs"), token).await?, get_all(app, &format!("{api}/teams"), token).await?);
    let teams = teams.iter().map(|team| format!("{}/{}", text(&team["organization"]["login"]), text(&team["slug"])));
    let (subject, login) = (user["id"].as_u64().map(|id| id.to_string()).unwrap_or_default(), text(&user["login"]));
    let verified = emails.iter().filter(|one| one["verified"] == true).map(|one| text(&one["email"]));
    Ok(Claims {
        email: emails.iter().find(|one| one["primary"] == true).map(|one| text(&one["email"])).unwrap_or_default(),
        verified_emails: verified.chain(commit_alias(url, &format!("{subject}+{login}"))).collect(),
        groups: organizations.iter().map(|one| text(&one["login"])).chain(teams).collect(),
        subject,
        login,
    })
}

async fn gitlab(app: &App, url: &str, token: &str) -> anyhow::Result<Claims> {
    let user = get_json(app, &format!("{url}/oauth/userinfo"), token).await?;
    let emails = get_all(app, &format!("{url}/api/v4/user/emails"), token).await?;
    let verified = emails.iter().filter(|one| one["confirmed_at"].is_string()).map(|one| text(&one["email"]));
    let (subject, login, email) = (text(&user["sub"]), text(&user["nickname"]), text(&user["email"]));
    let main = (user["email_verified"] == true).then(|| email.clone());
    Ok(Claims {
        verified_emails: verified.chain(main).chain(commit_alias(url, &format!("{subject}-{login}"))).collect(),
        groups: texts(&user["groups"]),
        subject,
        login,
        email,
    })
}

/// The address in the commits of someone who keeps their own private.
fn commit_alias(url: &str, account: &str) -> Option<String> {
    Some(format!("{account}@users.noreply.{}", url::Url::parse(url).ok()?.host_str()?))
}

/// Part of a list would take someone out of teams that they are in.
async fn get_all(app: &App, url: &str, token: &str) -> anyhow::Result<Vec<Value>> {
    let mut all = Vec::new();
    for page in 1..=MOST_PAGES {
        all.extend(serde_json::from_value::<Vec<Value>>(
            get_json(app, &format!("{url}?per_page={PAGE}&page={page}"), token).await?,
        )?);
        if all.len() < page * PAGE {
            return Ok(all);
        }
    }
    bail!("{url} is over the limit of {} entries", MOST_PAGES * PAGE)
}
