//! Who may have an account, and how they may sign in.

pub use entity::Model as Policy;
use schemars::JsonSchema;
use sea_orm::{ConnectionTrait, EntityTrait};
use serde::Deserialize;
use terrace_model::names;

use self::entity::Entity;
use crate::access::Permit;
use crate::access::actions::UpdateSignIn;
use crate::platform::db::Tx;
use crate::platform::{Json, installation};
use crate::{App, Error, Result, audit, sso};

const MOST_DOMAINS: usize = 100;

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, serde::Serialize, DeriveEntityModel)]
    #[sea_orm(table_name = "sign_in_policy")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        pub allows_passwords: bool,
        pub anyone_creates_organizations: bool,
        /// A new account's email must be at one of these, if there are any.
        pub domains: crate::platform::Json<Vec<String>>,
    }

    crate::plain_entity!();
}

/// `None` keeps a setting as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "SignInSettingsChanges", description = "")]
pub struct Changes {
    pub passwords_enabled: Option<bool>,
    pub anyone_creates_organizations: Option<bool>,
    pub allowed_domains: Option<Vec<String>>,
}

impl Policy {
    pub(crate) fn require_passwords(&self) -> Result<()> {
        self.allows_passwords.then_some(()).ok_or_else(|| Error::conflict("Passwords are turned off here."))
    }

    pub(crate) fn admit(&self, email: &str) -> Result<()> {
        let domain = email.rsplit('@').next().unwrap_or_default().to_lowercase();
        let refusal =
            || Error::conflict(format!("New accounts are not open to addresses at {domain}. Ask a site admin."));
        (self.domains.is_empty() || self.domains.contains(&domain)).then_some(()).ok_or_else(refusal)
    }
}

pub async fn read(app: &App) -> Result<Policy> {
    read_in(app.db.reader()).await
}

pub(crate) async fn read_in(db: &impl ConnectionTrait) -> Result<Policy> {
    let usual = Policy { id: 1, allows_passwords: true, anyone_creates_organizations: true, domains: Json(Vec::new()) };
    Ok(Entity::find().one(db).await?.unwrap_or(usual))
}

/// Takes its turn among all changes to how people sign in, and to who the site's admins are.
pub(crate) async fn lock(tx: &Tx) -> Result<Policy> {
    tx.lock(installation::Entity::find()).await?;
    read_in(tx.db()).await
}

pub async fn update(app: &App, permit: Permit<UpdateSignIn>, changes: Changes) -> Result<Policy> {
    let tx = app.db.begin().await?;
    let before = lock(&tx).await?;
    let policy = Policy {
        id: before.id,
        allows_passwords: changes.passwords_enabled.unwrap_or(before.allows_passwords),
        anyone_creates_organizations: changes
            .anyone_creates_organizations
            .unwrap_or(before.anyone_creates_organizations),
        domains: Json(domains(changes.allowed_domains.as_ref().unwrap_or(&before.domains))?),
    };
    Entity::delete_many().exec(tx.db()).await?;
    tx.insert(&policy).await?;
    sso::providers::require_a_way_in(&tx).await?;
    audit::record(&tx, &permit, audit::change(&before, &policy)).await?;
    tx.commit().await?;
    Ok(policy)
}

fn domains(typed: &[String]) -> Result<Vec<String>> {
    const FIELD: &str = "allowed-domains";
    if typed.len() > MOST_DOMAINS {
        return Err(Error::invalid(FIELD, format!("The {FIELD} are over the limit of {MOST_DOMAINS}.")));
    }
    let check = |text: &String| {
        let domain = names::line(FIELD, text, 253)?.trim_start_matches('@').to_lowercase();
        let is_domain = !domain.is_empty() && domain.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-'));
        let refusal = Error::invalid(FIELD, format!("{domain:?} is not a domain, such as example.com."));
        is_domain.then_some(domain).ok_or(refusal)
    };
    typed.iter().map(check).collect()
}
