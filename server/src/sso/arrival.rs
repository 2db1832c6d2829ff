//! Finds or makes the account of someone whom a provider has vouched for.

use std::net::IpAddr;

use sea_orm::QueryFilter;
use terrace_model::id::UserId;
use terrace_model::names;
use terrace_model::secret::Secret;

use super::flow::Trip;
use super::providers::Provider;
use super::{Claims, groups, identities};
use crate::access::Actor;
use crate::accounts::entity::Column;
use crate::accounts::{self, User, emails, policy, sign_in};
use crate::members::invitations;
use crate::platform::db::{Tx, named};
use crate::{App, Error, Result};

impl Claims {
    fn is_email_verified(&self) -> bool {
        self.verified_emails.iter().any(|one| one.eq_ignore_ascii_case(&self.email))
    }
}

/// Returns a sign-in cookie.
pub(super) async fn admit(
    app: &App,
    provider: &Provider,
    trip: &Trip,
    claims: Claims,
    from: Option<IpAddr>,
) -> Result<Secret> {
    let (tx, required) = (app.db.begin().await?, &provider.required_group);
    let known = identities::holder(&tx, provider, &claims.subject).await?;
    if !required.is_empty() && !claims.groups.iter().any(|group| group.to_lowercase() == required.to_lowercase()) {
        if let Some(user) = known {
            groups::follow(&tx, &Actor::at(user.clone(), from), provider, &user, &[]).await?;
            tx.commit().await?;
        }
        return Err(Error::conflict(format!(
            "Your {} account is not in the group that may sign in here.",
            provider.label
        )));
    }
    let user = match (known, trip.linking) {
        (Some(user), Some(asking)) if user.id != asking => {
            return Err(Error::conflict(format!("That {} account is linked to someone else here.", provider.label)));
        }
        (Some(user), _) => user,
        (None, linking) => {
            let user = match linking {
                Some(id) => accounts::lock(&tx, id).await?,
                None => find_or_create(&tx, provider, trip, &claims, from).await?,
            };
            identities::link(&tx, &Actor::at(user.clone(), from), provider, user.id, &claims).await?;
            user
        }
    };
    for email in claims.verified_emails.iter().filter_map(|email| names::email(email).ok()) {
        emails::learn(&tx, user.id, &email).await?;
    }
    groups::follow(&tx, &Actor::at(user.clone(), from), provider, &user, &claims.groups).await?;
    let cookie = sign_in::begin(&tx, user, from, &provider.name).await?;
    tx.commit().await.map(|()| cookie)
}

/// An address leads to an account only if both sides have verified it. Otherwise either could be an impostor's.
async fn find_or_create(
    tx: &Tx,
    provider: &Provider,
    trip: &Trip,
    claims: &Claims,
    from: Option<IpAddr>,
) -> Result<User> {
    let label = &provider.label;
    let email = names::email(&claims.email)
        .map_err(|_| Error::conflict(format!("{label} did not give your email address.")))?;
    if let Some(user) = accounts::people().filter(named(Column::Email, &email)).one(tx.db()).await? {
        let is_same = claims.is_email_verified() && emails::is_verified(tx.db(), &user).await?;
        return is_same.then_some(user).ok_or_else(|| {
            Error::conflict(format!(
                "An account here has the address {email}, but it is not verified on both sides. \
                 Sign in to that account, and link {label} on its Account page."
            ))
        });
    }
    let policy = policy::read_in(tx.db()).await?;
    policy.admit(&email)?;
    if !policy.domains.is_empty() && !claims.is_email_verified() {
        return Err(Error::conflict(format!("{label} has not verified {email}.")));
    }
    let link = trip.next.strip_prefix("/invitations/").and_then(|rest| rest.split('?').next()).map(Secret::from);
    if !provider.is_open && !invitations::is_invited(tx, &claims.verified_emails, link.as_ref()).await? {
        return Err(Error::conflict("You have no account here yet. Ask for an invitation, and open its link."));
    }
    let user = User::person(UserId::generate(), free_name(tx, claims).await?, email);
    accounts::insert(tx, &Actor::at(user.clone(), from), &user, claims.is_email_verified()).await?;
    Ok(user)
}

async fn free_name(tx: &Tx, claims: &Claims) -> Result<String> {
    let wish = if claims.login.is_empty() { &claims.email } else { &claims.login };
    let letters = wish.split('@').next().unwrap_or_default().chars().take(60);
    let stem: String = letters.map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect();
    let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("user");
    let (mut name, mut number) = (stem.to_owned(), 1);
    while accounts::people().filter(named(Column::Name, &name)).one(tx.db()).await?.is_some() {
        number += 1;
        name = format!("{stem}-{number}");
    }
    Ok(name)
}
