use actix_web::{get, post};
use askama::Template;
use terrace_model::id::IdentityKeyId;
use terrace_server::identity::{self, keys};

use super::Admin;
use crate::failure::{Reply, page, redirect};
use crate::frame::Frame;
use crate::request::{Form, NoFields};

#[derive(Template)]
#[template(path = "admin/identity.html")]
struct IdentityPage<'a> {
    frame: Frame,
    issuer: Option<&'a str>,
    keys: Vec<keys::Key>,
    signing: Option<IdentityKeyId>,
}

#[get("/app/admin/identity")]
pub async fn show(admin: Admin) -> Reply {
    let (frame, keys) = (admin.frame("identity", "Workload identity"), keys::list(admin.app(), &admin.permit).await?);
    page(&IdentityPage {
        frame,
        issuer: identity::issuer(admin.app()),
        signing: keys::signing(&keys).map(|key| key.id),
        keys,
    })
}

#[post("/app/admin/identity/rotate")]
pub async fn rotate(admin: Admin, _: Form<NoFields>) -> Reply {
    keys::rotate(admin.app(), admin.permit.also()?).await?;
    Ok(redirect("/app/admin/identity"))
}

#[post("/app/admin/identity/trim")]
pub async fn trim(admin: Admin, _: Form<NoFields>) -> Reply {
    keys::trim(admin.app(), admin.permit.also()?).await?;
    Ok(redirect("/app/admin/identity"))
}
