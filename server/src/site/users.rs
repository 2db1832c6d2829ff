//! Every person's account.

use sea_orm::{ColumnTrait, Condition, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::text_enum;

use crate::access::Permit;
use crate::access::actions::{AdministerSite, ManageUser};
use crate::accounts::entity::Column;
use crate::accounts::token::{self, TokenKind};
use crate::accounts::{self, User, emails, policy};
use crate::platform::db::{containing, lower};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

text_enum! {
    #[schemars(rename = "UserAction")]
    pub enum Change { Suspend, Unsuspend, GrantAdmin, RevokeAdmin, VerifyEmail }
}

pub struct Account {
    pub user: User,
    pub is_email_verified: bool,
}

#[derive(Default)]
pub struct Filter {
    pub search: String,
    pub admin: Option<bool>,
    pub suspended: Option<bool>,
}

pub async fn list(app: &App, _: &Permit<AdministerSite>, filter: &Filter, page: PageRequest) -> Result<Page<Account>> {
    let wanted = Condition::all()
        .add(
            Condition::any()
                .add(containing(Column::Name, &filter.search))
                .add(containing(Column::Email, &filter.search)),
        )
        .add_option(filter.admin.map(|is| Column::SiteAdmin.eq(is)))
        .add_option(filter.suspended.map(|is| Column::Suspended.eq(is)));
    let page = page.fetch(app.db.reader(), accounts::people().filter(wanted).order_by_asc(lower(Column::Name))).await?;
    let verified = emails::verified_among(app, &page.items).await?;
    Ok(page.map(|user| Account { is_email_verified: verified.contains(&user.id), user }))
}

pub async fn change(app: &App, permit: Permit<ManageUser>, change: Change) -> Result<Account> {
    let tx = app.db.begin().await?;
    policy::lock(&tx).await?;
    let before = accounts::lock(&tx, permit.target()).await?;
    let mut user = before.clone();
    match change {
        Change::Suspend | Change::Unsuspend => user.suspended = change == Change::Suspend,
        Change::GrantAdmin | Change::RevokeAdmin => user.site_admin = change == Change::GrantAdmin,
        Change::VerifyEmail => emails::learn(&tx, user.id, &user.email).await?,
    }
    tx.save(&user).await?;
    let admins = accounts::people().filter(Column::SiteAdmin.eq(true)).filter(Column::Suspended.eq(false));
    if admins.one(tx.db()).await?.is_none() {
        return Err(Error::conflict("The last site admin cannot be removed. Make someone else one first."));
    }
    let ended: &[_] = if user.suspended { &[TokenKind::Browser] } else { &[] };
    token::delete_all(&tx, ended, user.id).await?;
    let shown = |user: &User| json!({"suspended": user.suspended, "site_admin": user.site_admin});
    let details = json!({"email": user.email, "before": shown(&before), "after": shown(&user)});
    audit::record_event(&tx, permit.actor(), None, &format!("user.{change}"), user.id, details).await?;
    let is_email_verified = emails::is_verified(tx.db(), &user).await?;
    tx.commit().await.map(|()| Account { user, is_email_verified })
}
