//! Turns an API request's token into an actor.

use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::http::header::AUTHORIZATION;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::secret::Secret;

use super::{Actor, JobAccess, Person};
use crate::accounts::token::{self, TokenKind};
use crate::platform::db::{Require, now};
use crate::platform::links::Links;
use crate::{App, Error, Result, jobs, runs};

/// An engine that was interrupted at its time limit still has to save.
const SAVING_TIME: Duration = Duration::from_secs(3600);

pub struct Bearer(pub Actor);

pub fn bearer_token(request: &HttpRequest) -> Result<Secret> {
    let header = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim().into()),
        _ => Err(Error::Unauthorized),
    }
}

impl FromRequest for Bearer {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let (app, token, request) = (Data::<App>::extract(request), bearer_token(request), request.clone());
        Box::pin(async move { Ok(Self(authenticate(&*app.await?, &token?, &request).await?)) })
    }
}

async fn authenticate(app: &App, token: &Secret, request: &HttpRequest) -> Result<Actor> {
    if let Some((row, user)) = token::with_holder(app, TokenKind::Api, token).await? {
        app.throttles.request(token.digest()).await?;
        token::note_use(app, &row).await;
        let (token, sponsor, address) = (Some(row.id), row.creator_id, app.address_of(request));
        return Ok(Actor::User(Person { token, sponsor, address, ..user.into() }));
    }
    let job = jobs::Entity::find().filter(jobs::Column::TokenDigest.eq(token.digest())).one(app.db.reader()).await?;
    let job = job.ok_or(Error::Unauthorized)?;
    let (Some((workspace, run, phase)), Some(started_at)) = (job.run(), job.started_at) else {
        return Err(Error::Unauthorized);
    };
    if started_at + app.settings.limits.time_for(phase) + SAVING_TIME < now() {
        return Err(Error::Unauthorized);
    }
    let setup = runs::entity::Entity::find_by_id(run).require(app.db.reader()).await?.setup;
    let planned_state = setup.and_then(|setup| setup.state);
    Ok(Actor::Job(JobAccess { run, phase, organization: job.organization_id, workspace, planned_state }))
}

impl Actor {
    pub(crate) fn links<'a>(&self, app: &'a App, request: &HttpRequest) -> Links<'a> {
        match self {
            Self::Job(_) => Links::direct(app, request),
            Self::User(_) | Self::System => Links::public(app, request).for_reader(self.user_id()),
        }
    }
}
