//! What a handler takes from a request: who is signed in, which workspace is meant, and a form that came from us.

use actix_web::dev::Payload;
use actix_web::http::Method;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use terrace_model::id::{Id, kind};
use terrace_model::secret::Secret;
use terrace_server::access::actions::{ReadOrganization, ReadWorkspace};
use terrace_server::access::{Action, Actor, InOrganization, InWorkspace, Permit, Person, Target};
use terrace_server::accounts::sign_in;
use terrace_server::platform::body;
use terrace_server::{App, Error};

use crate::failure::{Failure, Reply};

pub const COOKIE: &str = "terrace_sign_in";

#[derive(Clone)]
pub struct Visitor {
    pub app: Data<App>,
    pub person: Person,
    pub cookie: Secret,
}

impl Visitor {
    pub fn actor(&self) -> Actor {
        Actor::User(self.person.clone())
    }

    /// A permit on the visitor's own account.
    pub async fn own<A: Action<Target = kind::User>>(&self) -> Reply<Permit<A>> {
        Ok(self.actor().permit(&self.app, self.person.id).await?)
    }

    pub async fn on_site<A: Action<Target = kind::Site>>(&self) -> Reply<Permit<A>> {
        Ok(self.actor().permit_site(&self.app).await?)
    }

    /// For a live page, which must stop when its visitor signs out.
    pub async fn is_still_signed_in(&self) -> bool {
        sign_in::person(&self.app, &self.cookie, None).await.is_ok()
    }

    pub async fn of(request: &HttpRequest) -> Reply<Self> {
        let (app, cookie) = (app_of(request)?, cookie_of(request).unwrap_or_default());
        match sign_in::person(&app, &cookie, app.address_of(request)).await {
            Ok(person) => Ok(Self { app, person, cookie }),
            Err(Error::Unauthorized) if request.method() == Method::GET => {
                Err(Failure::SignInFirst(request.uri().to_string()))
            }
            Err(Error::Unauthorized) => Err(Failure::SignInFirst("/app".to_owned())),
            Err(other) => Err(other.into()),
        }
    }
}

/// A visitor on a route under `/app/{organization}`.
pub struct Member {
    pub visitor: Visitor,
    pub permit: Permit<ReadOrganization>,
}

impl Member {
    pub fn app(&self) -> &App {
        &self.visitor.app
    }

    pub fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("/app/{}{rest}", self.permit.organization().name)
    }

    /// A permit on something that must be in this organization.
    pub async fn child<A: InOrganization>(&self, id: Id<A::Target>) -> Reply<Permit<A>> {
        let permit = self.visitor.actor().permit::<A>(self.app(), id).await?;
        Ok((permit.organization().id == self.permit.target()).then_some(permit).ok_or(Error::NotFound)?)
    }

    pub async fn of(request: &HttpRequest) -> Reply<Self> {
        let visitor = Visitor::of(request).await?;
        let permit =
            visitor.actor().permit_organization(&visitor.app, request.match_info().query("organization")).await?;
        Ok(Self { visitor, permit })
    }
}

/// A visitor on a route under `/app/{organization}/workspaces/{workspace}`.
pub struct Here {
    pub visitor: Visitor,
    pub permit: Permit<ReadWorkspace>,
}

impl Here {
    pub fn app(&self) -> &App {
        &self.visitor.app
    }

    pub fn path(&self) -> String {
        format!("/app/{}/workspaces/{}", self.permit.organization().name, self.permit.workspace().name)
    }

    /// A permit on something that must be in this workspace.
    pub async fn child<A: Action<Target: Target<Scope = InWorkspace>>>(&self, id: Id<A::Target>) -> Reply<Permit<A>> {
        Ok(self.visitor.actor().permit::<A>(self.app(), id).await?.within(self.permit.target())?)
    }

    pub async fn of(request: &HttpRequest) -> Reply<Self> {
        let (visitor, path) = (Visitor::of(request).await?, request.match_info());
        let permit =
            visitor.actor().permit_workspace(&visitor.app, path.query("organization"), path.query("workspace")).await?;
        Ok(Self { visitor, permit })
    }
}

macro_rules! from_request {
    ($($extractor:ty),*) => {
        $(impl FromRequest for $extractor {
            type Error = Failure;
            type Future = LocalBoxFuture<'static, Reply<Self>>;

            fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
                let request = request.clone();
                Box::pin(async move { Self::of(&request).await })
            }
        })*
    };
}

from_request!(Visitor, Member, Here, crate::access::Entrance, crate::admin::Admin, crate::variables::Place);

/// The `{id}` of a route.
#[derive(Deserialize)]
pub struct Item<T> {
    pub id: T,
}

/// A form from one of our own pages.
pub struct Form<T>(pub T);

/// A form whose checkboxes share a name, which a struct cannot hold.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Pairs(pub Vec<(String, String)>);

impl Pairs {
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The fields whose names have this prefix, without it.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    /// The checkboxes that were ticked, or the ids, as their type.
    pub fn choices<T: std::str::FromStr>(&self, name: &str) -> Vec<T> {
        self.all(name).filter_map(|value| value.parse().ok()).collect()
    }

    /// Its other fields.
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T, Error> {
        parse(&self.encoded())
    }

    pub fn encoded(&self) -> Vec<u8> {
        serde_urlencoded::to_string(&self.0).unwrap_or_default().into_bytes()
    }
}

/// For `#[serde(deserialize_with)]` on a menu whose empty choice means none.
pub fn or_none<'de, T: std::str::FromStr, D: serde::Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    let text = Some(String::deserialize(field)?).filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|_| serde::de::Error::custom("a choice is not one of those offered")))
        .transpose()
}

/// For a form that is only a button.
#[derive(Deserialize)]
pub struct NoFields {}

#[derive(Deserialize)]
struct Proof {
    #[serde(default)]
    csrf: String,
}

impl<T: DeserializeOwned> FromRequest for Form<T> {
    type Error = Failure;
    type Future = LocalBoxFuture<'static, Reply<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, payload) = (request.clone(), payload.take());
        Box::pin(async move {
            let limit = app_of(&request)?.settings.limits.request();
            Self::checked(&request, &body::collect(body::stream(&request, payload, limit)?).await?)
        })
    }
}

impl<T: DeserializeOwned> Form<T> {
    pub fn checked(request: &HttpRequest, encoded: &[u8]) -> Reply<Self> {
        let app = app_of(request)?;
        if encoded.contains(&0) || encoded.windows(3).any(|piece| piece == b"%00") {
            return Err(Error::Malformed("The form contains a NUL character.".to_owned()).into());
        }
        let token_is_good =
            |cookie| parse::<Proof>(encoded).is_ok_and(|proof| sign_in::is_form_token(&app, &cookie, &proof.csrf));
        // Pages outside `/app` are for people who are not signed in, and so have no token to show.
        let needs_token = request.match_pattern().is_none_or(|route| route.starts_with("/app"));
        if needs_token && cookie_of(request).is_none() {
            return Err(Failure::SignInFirst("/app".to_owned()));
        }
        if !is_same_origin(&app, request) || needs_token && !cookie_of(request).is_some_and(token_is_good) {
            return Err(Error::Forbidden.into());
        }
        Ok(Self(parse(encoded)?))
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    serde_urlencoded::from_bytes(bytes).map_err(invalid)
}

pub fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Malformed(format!("The form is not valid: {cause}."))
}

fn is_same_origin(app: &App, request: &HttpRequest) -> bool {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin == app.base_url(request)
                || origin.split_once("://").is_some_and(|(_, host)| host == request.connection_info().host())
        }
        (None, None) => true,
    }
}

fn app_of(request: &HttpRequest) -> Reply<Data<App>> {
    Ok(request.app_data().cloned().ok_or(Error::NotFound)?)
}

fn cookie_of(request: &HttpRequest) -> Option<Secret> {
    request.cookie(COOKIE).map(|cookie| cookie.value().into())
}
