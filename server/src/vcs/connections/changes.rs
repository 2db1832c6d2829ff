//! What a create or an update of a connection asks for.

use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::forge::Service;
use terrace_model::id::{ConnectionId, OrganizationId, PoolId};
use terrace_model::names;
use terrace_model::secret::Secret;

use super::grant::Grant;
use super::{Connection, Method, github_app};
use crate::platform::db::now;
use crate::{App, Error, Result};

/// What is left out, or empty, stays as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "OauthClientChanges")]
pub struct Changes {
    pub name: Option<String>,
    /// Set once.
    pub service_provider: Option<Service>,
    /// Set once.
    pub http_url: Option<String>,
    /// Set once. It follows from `http-url` by default.
    pub api_url: Option<String>,
    pub oauth_token_string: Option<Secret>,
    /// With a Bitbucket API token, its account's email address.
    pub username: Option<String>,
    /// An OAuth application's client id, or a GitHub App's id.
    pub key: Option<String>,
    pub secret: Option<Secret>,
    /// A GitHub App's.
    pub private_key: Option<Secret>,
    /// The account on which a GitHub App is installed, if there are several.
    pub account: Option<String>,
    /// Only true: a connection serves every project.
    pub organization_scoped: Option<bool>,
    /// A relationship in the API. `Some(None)` means the shared workers.
    #[serde(skip)]
    pub pool: Option<Option<PoolId>>,
}

impl Changes {
    pub(super) fn blank(&self, app: &App, organization_id: OrganizationId, base_url: String) -> Result<Connection> {
        let service = self
            .service_provider
            .ok_or_else(|| Error::invalid("service-provider", "The service-provider is required."))?;
        let http_url = address("http-url", typed(&self.http_url).or(service.home()).unwrap_or_default())?;
        let method = match (given(&self.oauth_token_string), given(&self.private_key), given(&self.secret)) {
            (Some(_), ..) => Method::Token,
            (_, Some(_), _) if service.has_apps() => Method::App,
            (.., Some(_)) => Method::Oauth,
            _ => {
                return Err(Error::invalid(
                    "oauth-token-string",
                    "Give a token, or the key and secret of an application.",
                ));
            }
        };
        Ok(Connection {
            id: ConnectionId::generate(),
            organization_id,
            name: service.title().to_owned(),
            service,
            api_url: typed(&self.api_url)
                .map_or_else(|| Ok(service.forge().api_url(&http_url)), |url| address("api-url", url))?,
            http_url,
            method,
            key: String::new(),
            sealed_secret: None,
            sealed_grant: None,
            username: String::new(),
            installation: String::new(),
            account: String::new(),
            sealed_hook_secret: app.keys.seal_json(&Secret::token("trh_").expose())?,
            base_url,
            pool_id: None,
            problem: None,
            granted_at: None,
            refreshing_until: None,
            paused_until: None,
            created_at: now(),
        })
    }

    pub(super) fn has_credential(&self) -> bool {
        [&self.oauth_token_string, &self.secret, &self.private_key].into_iter().any(|one| given(one).is_some())
    }

    pub(super) fn applied_to(&self, app: &App, mut connection: Connection) -> Result<Connection> {
        self.refuse_fixed(&connection)?;
        connection.pool_id = self.pool.unwrap_or(connection.pool_id);
        if let Some(name) = typed(&self.name) {
            connection.name = names::title(name)?;
        }
        if connection.method == Method::Token {
            if let Some(token) = given(&self.oauth_token_string) {
                let grant = Grant::lasting(names::line("oauth-token-string", token, 10_000)?.into());
                (connection.sealed_grant, connection.granted_at) = (Some(app.keys.seal_json(&grant)?), Some(now()));
                let username = typed(&self.username).filter(|_| connection.service == Service::BitbucketHosted);
                connection.username = names::line("username", username.unwrap_or_default(), 255)?;
            }
            return Ok(connection);
        }
        let key = names::line("key", typed(&self.key).unwrap_or(&connection.key), 255)?;
        let secret = match connection.method {
            Method::App => given(&self.private_key).map(github_app::private_key).transpose()?,
            _ => given(&self.secret).map(|secret| names::line("secret", secret, 10_000)).transpose()?,
        };
        if key.is_empty() {
            return Err(Error::invalid("key", "The key is required: it is the application's id."));
        }
        if key != connection.key {
            secret.as_ref().ok_or_else(|| Error::invalid("secret", "Another key needs its own secret."))?;
            (connection.key, connection.sealed_grant) = (key, None);
        }
        if let Some(secret) = secret {
            connection.sealed_secret = Some(app.keys.seal_json(&secret)?);
        }
        if let Some(account) = typed(&self.account).filter(|_| connection.account.is_empty()) {
            connection.account = names::line("account", account, 255)?;
        }
        Ok(connection)
    }

    /// A stored credential never follows an address to another server.
    fn refuse_fixed(&self, connection: &Connection) -> Result<()> {
        let differs = |field, new: &Option<String>, old: &String| {
            typed(new).is_some_and(|new| address(field, new).ok().as_ref() != Some(old))
        };
        let fixed = [
            ("service-provider", self.service_provider.is_some_and(|service| service != connection.service)),
            ("http-url", differs("http-url", &self.http_url, &connection.http_url)),
            ("api-url", differs("api-url", &self.api_url, &connection.api_url)),
            ("oauth-token-string", given(&self.oauth_token_string).is_some() && connection.method != Method::Token),
        ];
        match fixed.into_iter().find(|&(_, is_changed)| is_changed) {
            Some((field, _)) => {
                Err(Error::invalid(field, format!("The {field} cannot be changed. Add another connection.")))
            }
            None if self.organization_scoped == Some(false) => {
                Err(Error::invalid("organization-scoped", "A connection serves every project of its organization."))
            }
            None => Ok(()),
        }
    }
}

fn typed(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(names::trim).filter(|text| !text.is_empty())
}

fn given(secret: &Option<Secret>) -> Option<&str> {
    secret.as_ref().map(|secret| names::trim(secret.expose())).filter(|secret| !secret.is_empty())
}

/// The error never repeats the text, which may hold a password.
fn address(field: &'static str, text: &str) -> Result<String> {
    let is_plain = |url: &url::Url| url.authority() == &url[url::Position::BeforeHost..url::Position::AfterPort];
    let url = url::Url::parse(&names::line(field, text, 1000)?).ok().filter(is_plain);
    let url = url.filter(|url| matches!(url.scheme(), "https" | "http") && url.query().or(url.fragment()).is_none());
    let message = || format!("The {field} must look like https://git.example.com, with no user name or query.");
    Ok(url.ok_or_else(|| Error::invalid(field, message()))?.as_str().trim_end_matches('/').to_owned())
}
