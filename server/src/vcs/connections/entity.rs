use sea_orm::entity::prelude::*;
use terrace_model::forge::Service;
use terrace_model::id::{ConnectionId, OrganizationId};

terrace_model::text_enum! {
    #[derive(Default)]
    #[schemars(rename = "ConnectionMethod")]
    pub enum Method { #[default] Token, Oauth, App }
}

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "vcs_connections")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ConnectionId,
    pub organization_id: OrganizationId,
    pub name: String,
    pub service: Service,
    pub http_url: String,
    pub api_url: String,
    pub method: Method,
    /// The OAuth client's id, or the app's.
    pub key: String,
    /// The OAuth client's secret, or the app's private key.
    pub sealed_secret: Option<Vec<u8>>,
    pub sealed_grant: Option<Vec<u8>>,
    /// The email address that goes with a Bitbucket API token.
    pub username: String,
    pub installation: String,
    /// Whom the service takes Terrace for.
    pub account: String,
    pub sealed_hook_secret: Vec<u8>,
    /// Terrace's address when the connection was made.
    pub base_url: String,
    /// The agents that check its repositories out, in place of the shared workers.
    pub pool_id: Option<terrace_model::id::PoolId>,
    /// Why its token does not work.
    pub problem: Option<String>,
    pub granted_at: Option<DateTimeUtc>,
    pub refreshing_until: Option<DateTimeUtc>,
    pub paused_until: Option<DateTimeUtc>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    /// An OAuth client is not, until someone has authorized it.
    pub fn is_authorized(&self) -> bool {
        self.method == Method::App || self.sealed_grant.is_some()
    }

    /// Where links and webhooks lead.
    pub fn terrace_url<'a>(&'a self, app: &'a crate::App) -> &'a str {
        app.settings.public_url.as_ref().map_or(&self.base_url, |url| url.as_str().trim_end_matches('/'))
    }

    pub fn hook_url(&self, app: &crate::App) -> String {
        format!("{}/webhooks/vcs/{}", self.terrace_url(app), self.id)
    }

    pub fn page_of(&self, repository: &str) -> String {
        format!("{}/{repository}", self.http_url)
    }

    pub(crate) fn clone_url(&self, repository: &str) -> String {
        format!("{}.git", self.page_of(repository))
    }

    pub(crate) fn hook_secret(&self, app: &crate::App) -> anyhow::Result<terrace_model::secret::Secret> {
        app.keys.open_json(&self.sealed_hook_secret)
    }
}
