//! Calls to a service's API on behalf of a connection.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oauth2::http::Request;
use serde_json::Value;
use terrace_model::forge::{self, Forge};
use terrace_model::id::ConnectionId;
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::Secret;

use super::connections::{self, Connection, Method, grant, health};
use super::trouble::{Kind, Outcome, Trouble};
use crate::platform::db::now;
use crate::platform::outbound;
use crate::{App, Result};

const MOST_PAGES: usize = 40;

pub struct Client<'a> {
    pub app: &'a App,
    pub connection: Connection,
    pub forge: &'static dyn Forge,
}

pub struct Answer {
    pub body: Value,
    next: Option<String>,
}

impl<'a> Client<'a> {
    pub async fn of(app: &'a App, id: ConnectionId) -> Result<Self> {
        let connection = connections::find(app.db.reader(), id).await?;
        Ok(Self { app, forge: connection.service.forge(), connection })
    }

    pub async fn get(&self, path: &str) -> Outcome<Value> {
        self.send("GET", path, &Value::Null).await
    }

    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Outcome<Value> {
        Ok(self.exchange(method, path, body).await?.body)
    }

    /// The first [`MOST_PAGES`] pages.
    pub async fn list(&self, path: &str) -> Outcome<Vec<Value>> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let (mut all, mut next) = (Vec::new(), Some(format!("{path}{joint}{}", self.forge.dialect().page_size)));
        for _ in 0..MOST_PAGES {
            let Some(page) = next else { break };
            let answer = self.exchange("GET", &page, &Value::Null).await?;
            let items = [&answer.body, &answer.body["values"], &answer.body["repositories"]]
                .into_iter()
                .find_map(Value::as_array);
            all.extend(items.ok_or_else(|| unexpected(&self.connection, path))?.iter().cloned());
            // Only its query is taken, so that the token goes to no other address.
            let query = answer.next.as_deref().and_then(|url| url.split_once('?'));
            next = query.map(|(_, query)| format!("{}?{query}", without_query(path)));
        }
        Ok(all)
    }

    pub async fn repository(&self, path: &str) -> Outcome<forge::Repository> {
        let found = self.forge.repository(&self.get(path).await?);
        (!found.id.is_empty() && !found.name.is_empty())
            .then_some(found)
            .ok_or_else(|| unexpected(&self.connection, path))
    }

    async fn exchange(&self, method: &str, path: &str, body: &Value) -> Outcome<Answer> {
        let Self { app, connection, .. } = self;
        if let Some(until) = connection.paused_until.filter(|until| *until > now()) {
            let message = format!("{} is limiting the rate of requests.", connection.service.title());
            return Err(Trouble::new(Kind::Limited(until), message));
        }
        let calling = async {
            let token = grant::token(app, connection.id, None).await?;
            match call(&app.settings.outbound, connection, &token, method, path, body).await {
                Err(refusal) if refusal.kind == Kind::Revoked && connection.method != Method::Token => {
                    let token = grant::token(app, connection.id, Some(&token)).await?;
                    call(&app.settings.outbound, connection, &token, method, path, body).await
                }
                other => other,
            }
        };
        let outcome = calling.await;
        health::note(app, connection, outcome.as_ref().err()).await?;
        outcome
    }
}

pub async fn call(
    rule: &OutboundRule,
    to: &Connection,
    token: &Secret,
    method: &str,
    path: &str,
    body: &Value,
) -> Outcome<Answer> {
    let (service, proof) = match to.username.as_str() {
        "" => (to.service.title(), format!("Bearer {}", token.expose())),
        user => (to.service.title(), format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", token.expose())))),
    };
    let request = Request::builder().method(method).uri(format!("{}{path}", to.api_url)).header("authorization", proof);
    let request = request.header("accept", "application/json");
    let request = match body {
        Value::Null => request.body(Vec::new()),
        body => request.header("content-type", "application/json").body(body.to_string().into_bytes()),
    };
    let request = request.map_err(|cause| Trouble::new(Kind::Refused, format!("No request can be made: {cause}.")))?;
    let answer = outbound::send(rule.clone(), request).await;
    let answer =
        answer.map_err(|cause| Trouble::new(Kind::Passing, format!("{service} cannot be reached: {cause}.")))?;
    if !answer.status().is_success() {
        return Err(Trouble::of_answer(service, &format!("{method} {}", without_query(path)), &answer));
    }
    let body: Value = match answer.body().as_slice() {
        [] => Value::Null,
        json => serde_json::from_slice(json).map_err(|_| unexpected(to, path))?,
    };
    let links =
        answer.headers().get("link").and_then(|links| parse_link_header::parse_with_rel(links.to_str().ok()?).ok());
    let linked = links.and_then(|mut links| Some(links.remove("next")?.raw_uri));
    Ok(Answer { next: linked.or_else(|| body["next"].as_str().map(str::to_owned)), body })
}

pub fn unexpected(from: &Connection, path: &str) -> Trouble {
    let (url, service) = (format!("{}{}", from.api_url, without_query(path)), from.service.title());
    Trouble::new(Kind::Passing, format!("The answer from {url} is not what {service} would send."))
}

fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(path, _)| path)
}
