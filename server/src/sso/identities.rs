//! Which account each provider's subject is.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::id::UserId;

use self::entity::{Column, Entity, Model};
use super::Claims;
use super::providers::{self, Provider};
use crate::access::actions::{ReadAccount, UpdateAccount};
use crate::access::{Actor, Permit};
use crate::accounts::{self, User, policy};
use crate::platform::db::Tx;
use crate::{App, Error, Result, audit};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "identities")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub issuer: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub subject: String,
        pub user_id: terrace_model::id::UserId,
        /// Only for showing. People rename themselves.
        pub login: String,
    }

    crate::plain_entity!();
}

pub struct Link {
    pub provider: String,
    pub label: String,
    /// `None` if the person has not linked this provider.
    pub login: Option<String>,
}

pub async fn list(app: &App, permit: &Permit<ReadAccount>) -> Result<Vec<Link>> {
    let own = Entity::find().filter(Column::UserId.eq(permit.target())).all(app.db.reader()).await?;
    let link = |provider: Provider| Link {
        login: own.iter().find(|one| one.issuer == provider.url).map(|one| one.login.clone()),
        provider: provider.name,
        label: provider.label,
    };
    Ok(providers::all(app).await?.into_iter().map(link).collect())
}

pub async fn unlink(app: &App, permit: Permit<UpdateAccount>, provider: &str) -> Result<()> {
    let (provider, others) = (providers::named(app, provider).await?, providers::all(app).await?);
    let tx = app.db.begin().await?;
    let (user, own) = (accounts::lock(&tx, permit.target()).await?, Column::UserId.eq(permit.target()));
    Entity::delete_many().filter(own.clone()).filter(Column::Issuer.eq(&provider.url)).exec(tx.db()).await?;
    let usable = Entity::find().filter(own).filter(Column::Issuer.is_in(others.into_iter().map(|one| one.url)));
    let has_password = !user.password_hash.is_empty() && policy::read_in(tx.db()).await?.allows_passwords;
    if !has_password && usable.one(tx.db()).await?.is_none() {
        return Err(Error::conflict("This is your only way to sign in."));
    }
    super::groups::follow(&tx, permit.actor(), &provider, &user, &[]).await?;
    audit::record_event(&tx, permit.actor(), None, "account.unlink", user.id, json!({"issuer": provider.url})).await?;
    tx.commit().await
}

pub(super) async fn holder(tx: &Tx, provider: &Provider, subject: &str) -> Result<Option<User>> {
    match Entity::find_by_id((provider.url.clone(), subject.to_owned())).one(tx.db()).await? {
        Some(identity) => accounts::lock(tx, identity.user_id).await.map(Some),
        None => Ok(None),
    }
}

pub(super) async fn link(tx: &Tx, actor: &Actor, provider: &Provider, user_id: UserId, claims: &Claims) -> Result<()> {
    let login = if claims.login.is_empty() { &claims.email } else { &claims.login }.chars().take(255).collect();
    let row = Model { issuer: provider.url.clone(), subject: claims.subject.clone(), user_id, login };
    let taken = format!("The account here is already linked to another {} account.", provider.label);
    tx.insert(&row).await.map_err(|error| error.if_taken("", taken))?;
    let details = json!({"issuer": row.issuer, "subject": row.subject, "login": row.login});
    audit::record_event(tx, actor, None, "account.link", user_id, details).await
}
