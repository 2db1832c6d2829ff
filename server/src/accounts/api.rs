use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::id::UserId;

use super::{Column, Entity};
use crate::access::{Bearer, Person};
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.get("/ping", async || Empty::<204>, "Gives the API's version in its headers");
    api.get("/account/details", details, "Says whose token this is");
}

shape! {
    pub User is "users" from (person: &Person, is_caller: bool) {
        username: String = person.name,
        /// Only the caller's own.
        email: Option<String> = is_caller.then(|| person.email.clone()),
        is_site_admin: bool = is_caller && person.site_admin,
        is_service_account: bool = person.service_of.is_some(),
    }
}

async fn details(Bearer(actor): Bearer) -> Result<Document<User>> {
    let person = actor.person().ok_or(Error::NotFound)?;
    Ok(Resource::new(person.id, User::of(person, true)).document())
}

/// The people whom something that the caller may read refers to.
pub async fn users(app: &App, ids: impl IntoIterator<Item = UserId>) -> Result<Vec<Resource<User>>> {
    let found = Entity::find().filter(Column::Id.is_in(ids)).all(app.db.reader()).await?;
    Ok(found.into_iter().map(|user| Resource::new(user.id, User::of(&user.into(), false))).collect())
}
