use actix_web::web::{Data, Path, Query};
use actix_web::{HttpRequest, get};
use serde::Deserialize;
use terrace_model::secret::Secret;
use terrace_server::accounts::sign_in;
use terrace_server::sso::flow::{self, Answer, Departure, Traveller};
use terrace_server::{App, Error};

use crate::failure::{Reply, redirect};
use crate::request::Visitor;

const TRIP_COOKIE: &str = "terrace_provider";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wish {
    next: String,
    /// The form token, to link the provider to the account that is signed in.
    link: Option<String>,
}

/// A link and not a form, because a browser applies `form-action` to redirects too.
#[get("/sign-in/{provider}")]
pub async fn depart(app: Data<App>, provider: Path<String>, Query(wish): Query<Wish>, request: HttpRequest) -> Reply {
    let mut linking = None;
    if let Some(proof) = wish.link {
        let visitor = Visitor::of(&request).await?;
        sign_in::is_form_token(&app, &visitor.cookie, &proof).then_some(()).ok_or(Error::Forbidden)?;
        linking = Some(visitor.own().await?);
    }
    let (base_url, from) = (app.base_url(&request), app.address_of(&request));
    match flow::begin(&app, &provider, Departure { base_url, next: wish.next, linking: linking.as_ref(), from }).await {
        Ok((address, trip)) => {
            let mut response = redirect(address);
            response.add_cookie(&super::cookie(&app, &request, TRIP_COOKIE, &trip, flow::LIFETIME)).ok();
            Ok(response)
        }
        Err(error) => super::sign_in::refuse(&app, error).await,
    }
}

#[get("/sign-in/{provider}/callback")]
pub async fn arrive(app: Data<App>, provider: Path<String>, answer: Query<Answer>, request: HttpRequest) -> Reply {
    let traveller = Traveller {
        cookie: request.cookie(TRIP_COOKIE).map(|cookie| cookie.value().into()).unwrap_or_default(),
        signed_in: Visitor::of(&request).await.ok().map(|visitor| visitor.person.id),
        from: app.address_of(&request),
    };
    let mut response = match flow::finish(&app, &provider, &answer, traveller).await {
        Ok((cookie, next)) => super::signed_in(&app, &request, &cookie, &next),
        Err(error) => super::sign_in::refuse(&app, error).await?,
    };
    response.add_removal_cookie(&super::cookie(&app, &request, TRIP_COOKIE, &Secret::default(), flow::LIFETIME)).ok();
    Ok(response)
}
