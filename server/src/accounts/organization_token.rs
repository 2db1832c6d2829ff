//! An organization's two tokens: one that sets things up, and one that only reads the audit trail.

use chrono::{DateTime, Utc};
use terrace_model::secret::Secret;

use super::AccountKind;
use super::service::Service;
use super::token::Token;
use crate::access::Permit;
use crate::access::actions::ManageOrganizationToken;
use crate::{App, Result};

#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    #[default]
    Organization,
    AuditTrails,
}

fn service(permit: &Permit<ManageOrganizationToken>, purpose: Purpose) -> Service {
    let kind = if purpose == Purpose::AuditTrails { AccountKind::Audit } else { AccountKind::Organization };
    Service::of_organization(permit.target(), kind)
}

pub async fn read(app: &App, permit: &Permit<ManageOrganizationToken>, purpose: Purpose) -> Result<Option<Token>> {
    Ok(service(permit, purpose).sole_token().one(app.db.reader()).await?)
}

/// The earlier token stops working.
pub async fn replace(
    app: &App,
    permit: Permit<ManageOrganizationToken>,
    purpose: Purpose,
    expires_at: Option<DateTime<Utc>>,
) -> Result<(Token, Secret)> {
    service(&permit, purpose).issue(app, &permit, None, expires_at).await
}

pub async fn revoke(app: &App, permit: Permit<ManageOrganizationToken>, purpose: Purpose) -> Result<()> {
    service(&permit, purpose).revoke_sole_token(app, &permit).await
}
