//! The providers that people may sign in with.

pub use entity::Model as Provider;
use schemars::JsonSchema;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde::Deserialize;
use serde_json::json;
use terrace_model::id::ProviderId;
use terrace_model::secret::Secret;
use terrace_model::{names, text_enum};

use self::entity::{Column, Entity};
use super::oidc;
use crate::access::Permit;
use crate::access::actions::{AdministerSite, UpdateSignIn};
use crate::accounts::policy;
use crate::platform::db::{Require, Tx};
use crate::{App, Error, Result, audit};

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "ProviderKind")]
    pub enum Kind { #[default] Oidc, Github, Gitlab }
}

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, serde::Serialize, DeriveEntityModel)]
    #[sea_orm(table_name = "sign_in_providers")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: terrace_model::id::ProviderId,
        /// It stands in the callback's address.
        pub name: String,
        pub kind: super::Kind,
        pub label: String,
        /// The issuer.
        pub url: String,
        pub client_id: String,
        #[serde(skip)]
        pub sealed_secret: Vec<u8>,
        pub scopes: String,
        pub groups_claim: String,
        pub required_group: String,
        /// Whether people without an invitation get an account.
        pub is_open: bool,
    }

    crate::plain_entity!();
}

/// `None` keeps a setting as it is, and empty text gives its default.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "SignInProviderChanges", description = "")]
pub struct Changes {
    pub name: Option<String>,
    pub kind: Option<Kind>,
    pub label: Option<String>,
    pub url: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub scopes: Option<String>,
    pub groups_claim: Option<String>,
    pub required_group: Option<String>,
    pub open: Option<bool>,
}

/// What the sign-in page shows of a provider.
pub struct Choice {
    pub name: String,
    pub label: String,
}

impl Kind {
    /// Its label, its URL and its scopes.
    fn defaults(self) -> [&'static str; 3] {
        match self {
            Self::Oidc => ["single sign-on", "", "openid profile email"],
            Self::Github => ["GitHub", super::forges::GITHUB, "user:email read:org"],
            Self::Gitlab => ["GitLab", "https://gitlab.com", "openid email read_user"],
        }
    }
}

impl Provider {
    pub fn callback_path(&self) -> String {
        format!("/sign-in/{}/callback", self.name)
    }

    pub(super) fn secret(&self, app: &App) -> anyhow::Result<String> {
        Ok(String::from_utf8(app.keys.open(&self.sealed_secret)?)?)
    }
}

impl Changes {
    async fn applied_to(self, app: &App, old: &Provider) -> Result<Provider> {
        let kind = self.kind.unwrap_or(old.kind);
        let [label, url, scopes] = kind.defaults();
        let field = |name, given: Option<String>, old: &String, default: &str| {
            let text = names::line(name, given.as_ref().unwrap_or(old), 1000)?;
            Ok::<_, Error>(if text.is_empty() { default.to_owned() } else { text })
        };
        let secret = names::line("client-secret", self.client_secret.unwrap_or_default().expose(), 4096)?;
        let mut provider = Provider {
            id: old.id,
            name: names::slug("name", self.name.as_ref().unwrap_or(&old.name))?,
            kind,
            label: field("label", self.label, &old.label, label)?,
            url: field("url", self.url, &old.url, url)?,
            client_id: field("client-id", self.client_id, &old.client_id, "")?,
            sealed_secret: if secret.is_empty() {
                old.sealed_secret.clone()
            } else {
                app.keys.seal(secret.as_bytes())?
            },
            scopes: field("scopes", self.scopes, &old.scopes, scopes)?,
            groups_claim: field("groups-claim", self.groups_claim, &old.groups_claim, "groups")?,
            required_group: field("required-group", self.required_group, &old.required_group, "")?,
            is_open: self.open.unwrap_or(old.is_open),
        };
        if provider.client_id.is_empty() {
            return Err(Error::invalid("client-id", "The client-id is required."));
        }
        if provider.url.is_empty() || (provider.kind, &provider.url) != (old.kind, &old.url) {
            // A stored secret never follows the URL to another server.
            if secret.is_empty() {
                return Err(Error::invalid("client-secret", "The client-secret is required for a new url."));
            }
            provider.url = issuer(app, kind, &provider.url).await?;
        }
        Ok(provider)
    }
}

async fn issuer(app: &App, kind: Kind, typed: &str) -> Result<String> {
    let url = typed.trim_end_matches('/').trim_end_matches("/.well-known/openid-configuration");
    if !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty()) {
        return Err(Error::invalid("url", "The url must look like https://id.example.com."));
    }
    if kind != Kind::Oidc {
        return Ok(url.to_owned());
    }
    // An issuer must match to the letter, and some end with a slash.
    let (Err(cause), slashed) = (oidc::discover(app, url).await, format!("{url}/")) else { return Ok(url.to_owned()) };
    let refusal = Error::invalid("url", format!("The url does not answer as an OpenID provider: {cause:#}"));
    oidc::discover(app, &slashed).await.map(|_| slashed).map_err(|_| refusal)
}

pub async fn choices(app: &App) -> Result<Vec<Choice>> {
    Ok(all(app).await?.into_iter().map(|provider| Choice { name: provider.name, label: provider.label }).collect())
}

pub async fn list(app: &App, _: &Permit<AdministerSite>) -> Result<Vec<Provider>> {
    all(app).await
}

pub async fn read(app: &App, _: &Permit<AdministerSite>, id: ProviderId) -> Result<Provider> {
    Entity::find_by_id(id).require(app.db.reader()).await
}

pub(super) async fn all(app: &App) -> Result<Vec<Provider>> {
    Ok(Entity::find().order_by_asc(Column::Name).all(app.db.reader()).await?)
}

pub(super) async fn named(app: &App, name: &str) -> Result<Provider> {
    Entity::find().filter(Column::Name.eq(name)).require(app.db.reader()).await
}

/// With no id, it adds one.
pub async fn save(
    app: &App,
    permit: Permit<UpdateSignIn>,
    id: Option<ProviderId>,
    changes: Changes,
) -> Result<Provider> {
    let before = match id {
        Some(id) => Some(Entity::find_by_id(id).require(app.db.reader()).await?),
        None => None,
    };
    let (name, kind, label, url, client_id, sealed_secret, scopes, groups_claim, required_group, is_open) =
        Default::default();
    let id = ProviderId::generate();
    let blank = Provider {
        id,
        name,
        kind,
        label,
        url,
        client_id,
        sealed_secret,
        scopes,
        groups_claim,
        required_group,
        is_open,
    };
    let provider = changes.applied_to(app, before.as_ref().unwrap_or(&blank)).await?;
    let tx = app.db.begin().await?;
    let written = if before.is_some() { tx.save(&provider).await } else { tx.insert(&provider).await };
    written.map_err(|error| error.if_taken("name", format!("The name {} has already been taken.", provider.name)))?;
    let has_new_secret = before.as_ref().is_none_or(|old| old.sealed_secret != provider.sealed_secret);
    let details = json!({"provider": provider.name, "new_secret": has_new_secret, "before": before, "after": provider});
    audit::record(&tx, &permit, details).await?;
    tx.commit().await.map(|()| provider)
}

/// People stay in the teams that it put them in, and linked for when it is added again.
pub async fn delete(app: &App, permit: Permit<UpdateSignIn>, id: ProviderId) -> Result<()> {
    let tx = app.db.begin().await?;
    policy::lock(&tx).await?;
    let provider = tx.lock(Entity::find_by_id(id)).await?;
    Entity::delete_by_id(id).exec(tx.db()).await?;
    require_a_way_in(&tx).await?;
    audit::record(&tx, &permit, json!({"deleted": provider.name, "before": provider})).await?;
    tx.commit().await
}

pub(crate) async fn require_a_way_in(tx: &Tx) -> Result<()> {
    if !policy::read_in(tx.db()).await?.allows_passwords && Entity::find().one(tx.db()).await?.is_none() {
        return Err(Error::conflict("With neither passwords nor a provider, nobody could sign in."));
    }
    Ok(())
}
