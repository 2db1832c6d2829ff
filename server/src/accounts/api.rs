use actix_web::web::Data;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::id::UserId;
use terrace_model::secret::Secret;

use super::{Column, Entity, profile};
use crate::access::{Bearer, Person};
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.get("/ping", async || Empty::<204>, "Gives the API's version in its headers");
    api.get("/account/details", details, "Says whose token this is");
    api.patch("/account/update", update, "Changes your username or email");
    api.patch("/account/password", change_password, "Changes your password, and signs every browser out");
}

shape! {
    pub User is "users" from (person: &Person, is_caller: bool) {
        username: String = person.name,
        /// Only the caller's own.
        email: Option<String> = is_caller.then(|| person.email.clone()),
        is_site_admin: bool = is_caller && person.site_admin,
        is_service_account: bool = !person.is_human(),
        /// The same for everyone.
        avatar_url: String = "/static/logo.svg",
        two_factor: TwoFactor = TwoFactor::of(),
        permissions: UserPermissions = UserPermissions::of(is_caller && person.is_human()),
    }

    TwoFactor from () {
        /// Terrace leaves that to sign-in providers.
        enabled: bool = false,
        verified: bool = false,
    }

    UserPermissions from (is_own: bool) {
        can_change_email: bool = is_own,
        can_change_username: bool = is_own,
        can_manage_user_tokens: bool = is_own,
    }
}

async fn details(Bearer(actor): Bearer) -> Result<Document<User>> {
    let person = actor.person().ok_or(Error::NotFound)?;
    Ok(Resource::new(person.id, User::of(person, true)).document())
}

async fn update(app: Data<App>, Bearer(actor): Bearer, body: Body<profile::Changes>) -> Result<Document<User>> {
    let user = profile::update(&app, actor.own(&app).await?, body.read(&app).await?.attributes).await?;
    Ok(Resource::new(user.id, User::of(&user.into(), true)).document())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct NewPassword {
    #[serde(alias = "current_password")]
    current_password: Option<Secret>,
    password: Option<Secret>,
}

async fn change_password(app: Data<App>, Bearer(actor): Bearer, body: Body<NewPassword>) -> Result<Document<User>> {
    let (permit, given) = (actor.own(&app).await?, body.read(&app).await?.attributes);
    let (current, new) = (given.current_password.unwrap_or_default(), given.password.unwrap_or_default());
    profile::change_password(&app, permit, current, new).await?;
    details(Bearer(actor)).await
}

/// The people whom something that the caller may read refers to.
pub async fn users(app: &App, ids: impl IntoIterator<Item = UserId>) -> Result<Vec<Resource<User>>> {
    let found = Entity::find().filter(Column::Id.is_in(ids)).all(app.db.reader()).await?;
    Ok(found.into_iter().map(|user| Resource::new(user.id, User::of(&user.into(), false))).collect())
}
