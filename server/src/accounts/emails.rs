//! The addresses that are known to be someone's. They stay known, so that nobody sheds their commits by changing one.

use std::time::Duration;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;
use terrace_model::id::UserId;
use terrace_model::secret::Secret;

use self::entity::{Column, Entity, Model};
use super::User;
use super::token::{self, TokenKind};
use crate::access::Permit;
use crate::access::actions::UpdateAccount;
use crate::platform::db::{Require, Tx};
use crate::platform::mail::{self, Letter};
use crate::{App, Error, Result, audit, members};

const PROOF_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "known_emails")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub user_id: terrace_model::id::UserId,
        /// In lower case.
        #[sea_orm(primary_key, auto_increment = false)]
        pub email: String,
    }

    crate::plain_entity!();
}

pub(crate) async fn learn(tx: &Tx, user_id: UserId, email: &str) -> Result<()> {
    let row = Model { user_id, email: email.to_lowercase() }.into_active_model();
    Entity::insert(row).on_conflict_do_nothing().exec_without_returning(tx.db()).await?;
    let user = super::entity::Entity::find_by_id(user_id).require(tx.db()).await?;
    if user.email.eq_ignore_ascii_case(email) { members::follow_email(tx, &user).await } else { Ok(()) }
}

/// The account's address, if it is verified. An earlier one may have passed to someone else.
pub(crate) async fn current(db: &impl ConnectionTrait, user: &User) -> Result<Option<String>> {
    Ok(is_verified(db, user).await?.then(|| user.email.clone()))
}

pub(crate) async fn of(db: &impl ConnectionTrait, user: UserId) -> Result<Vec<String>> {
    Ok(Entity::find().filter(Column::UserId.eq(user)).all(db).await?.into_iter().map(|row| row.email).collect())
}

/// Those of the addresses that are someone's.
pub(crate) async fn known_among(app: &App, emails: impl Iterator<Item = &String>) -> Result<Vec<String>> {
    let found = Entity::find().filter(Column::Email.is_in(emails)).all(app.db.reader()).await?;
    Ok(found.into_iter().map(|row| row.email).collect())
}

pub(crate) async fn is_verified(db: &impl ConnectionTrait, user: &User) -> Result<bool> {
    Ok(Entity::find_by_id((user.id, user.email.to_lowercase())).one(db).await?.is_some())
}

pub(crate) async fn verified_among(app: &App, users: &[User]) -> Result<Vec<UserId>> {
    let rows =
        Entity::find().filter(Column::UserId.is_in(users.iter().map(|user| user.id))).all(app.db.reader()).await?;
    let is_verified =
        |user: &&User| rows.iter().any(|row| row.user_id == user.id && row.email == user.email.to_lowercase());
    Ok(users.iter().filter(is_verified).map(|user| user.id).collect())
}

pub async fn ask_for_proof(app: &App, permit: Permit<UpdateAccount>) -> Result<()> {
    if !app.sends_mail() {
        return Err(Error::conflict("This server sends no email. A site admin can verify your address."));
    }
    let tx = app.db.begin().await?;
    send_proof(app, &tx, &super::lock(&tx, permit.target()).await?).await?;
    audit::record_event(&tx, permit.actor(), None, "account.ask_email_proof", permit.target(), json!({})).await?;
    tx.commit().await
}

pub(super) async fn send_proof(app: &App, tx: &Tx, user: &User) -> Result<()> {
    app.throttles.letter(&user.id.to_string())?;
    let secret = token::issue_link(tx, TokenKind::EmailProof, user.id, PROOF_LIFETIME).await?;
    let letter = |base: &str| Letter {
        to: user.email.clone(),
        subject: "Verify your email for Terrace".to_owned(),
        text: format!(
            "If you are {} on Terrace, open this link within a day:\n\n{base}/app/settings/account?proof={}\n",
            user.name,
            secret.expose()
        ),
    };
    mail::post(app, tx, letter).await
}

/// It takes the account too, or someone could claim an address and count on its owner to click.
pub async fn prove(app: &App, permit: Permit<UpdateAccount>, proof: &Secret) -> Result<()> {
    let tx = app.db.begin().await?;
    let user = token::spend_link(&tx, TokenKind::EmailProof, proof).await?;
    if user.id != permit.target() {
        return Err(Error::conflict("This link is for another account."));
    }
    learn(&tx, user.id, &user.email).await?;
    audit::record(&tx, &permit, json!({"verified_email": user.email})).await?;
    tx.commit().await
}
