//! Each message to each recipient, until it is sent or given up. A notification has one on its way at a time.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use terrace_model::id::NotificationId;
use terrace_model::notice::{Destination, Notice};

use self::entity::{Column, Entity, Model};
use super::Notification;
use crate::access::Permit;
use crate::access::actions::ReadNotification;
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, appending, now};
use crate::platform::mail::Letter;
use crate::platform::receiver::Reply;
use crate::{App, Result};

pub const NO_MAIL: &str = "This server sends no email: it has no --smtp-url.";
const SIGNATURE: &str = "x-tfe-notification-signature";
/// The pauses between them grow fourfold from 2 s, so the last is after about three hours.
const MOST_ATTEMPTS: i32 = 8;
/// Longer than sending can take.
const LEASE: Duration = Duration::from_secs(30);
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const MOST_SHOWN: u64 = 50;

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::NotificationId;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "notification_deliveries")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub notification_id: NotificationId,
        /// What it tells of, so that nothing is queued twice.
        pub key: String,
        /// Empty for a webhook.
        pub recipient: String,
        pub sealed_notice: Vec<u8>,
        pub attempts: i32,
        /// `None` once it is sent or given up.
        pub due_at: Option<DateTimeUtc>,
        pub sending_until: Option<DateTimeUtc>,
        pub sealed_reply: Option<Vec<u8>>,
        pub created_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub struct Delivery {
    pub title: String,
    pub recipient: String,
    pub attempts: i32,
    pub next_try: Option<DateTime<Utc>>,
    /// To the latest try.
    pub reply: Option<Reply>,
    pub created_at: DateTime<Utc>,
}

/// Newest first.
pub async fn list(app: &App, permit: &Permit<ReadNotification>) -> Result<Vec<Delivery>> {
    latest(app, permit.target(), MOST_SHOWN).await
}

pub(super) async fn latest(app: &App, notification: NotificationId, count: u64) -> Result<Vec<Delivery>> {
    let own = Entity::find().filter(Column::NotificationId.eq(notification)).order_by_desc(Column::Id).limit(count);
    let open = |row: Model| {
        Ok(Delivery {
            title: app.keys.open_json::<Notice>(&row.sealed_notice)?.title,
            reply: row.sealed_reply.map(|sealed| app.keys.open_json(&sealed)).transpose()?,
            recipient: row.recipient,
            attempts: row.attempts,
            next_try: row.due_at,
            created_at: row.created_at,
        })
    };
    own.all(app.db.reader()).await?.into_iter().map(open).collect()
}

fn row(app: &App, notification: &Notification, key: &str, recipient: &str, notice: &Notice) -> Result<Model> {
    Ok(Model {
        id: 0,
        notification_id: notification.id,
        key: key.to_owned(),
        recipient: recipient.to_owned(),
        sealed_notice: app.keys.seal_json(notice)?,
        attempts: 0,
        due_at: Some(now()),
        sending_until: None,
        sealed_reply: None,
        created_at: now(),
    })
}

pub(super) async fn enqueue(
    app: &App,
    tx: &Tx,
    notification: &Notification,
    key: &str,
    to: &[String],
    notice: &Notice,
) -> Result<()> {
    for recipient in to {
        let mut insert = appending(&row(app, notification, key, recipient, notice)?);
        insert.on_conflict(OnConflict::new().do_nothing().to_owned());
        tx.append_all(insert, []).await?;
        tx.notify(Topic::Notifications);
    }
    Ok(())
}

pub(super) fn verification_key() -> String {
    format!("verification {:x}", rand::random::<u64>())
}

pub(super) async fn note_verification(
    app: &App,
    tx: &Tx,
    notification: &Notification,
    reply: Option<Reply>,
) -> Result<()> {
    let Some(reply) = reply else { return Ok(()) };
    let sent = row(app, notification, &verification_key(), "", &super::events::verification(app, notification))?;
    tx.append(&Model { attempts: 1, due_at: None, sealed_reply: Some(app.keys.seal_json(&reply)?), ..sent }).await
}

pub(super) async fn post(app: &App, notification: &Notification, notice: &Notice) -> Result<Reply> {
    Ok(notification.receiver(app)?.post(app, SIGNATURE, &notice.body_for(notification.destination)).await)
}

pub(crate) async fn take(app: &App) -> Result<Option<(Notification, Model)>> {
    let first_due = || {
        let busy = Entity::find().filter(Column::DueAt.is_not_null()).filter(Column::SendingUntil.gt(now()));
        let idle =
            Column::NotificationId.not_in_subquery(busy.select_only().column(Column::NotificationId).into_query());
        Entity::find()
            .filter(Column::DueAt.lte(now()))
            .filter(idle)
            .order_by_asc(Column::DueAt)
            .order_by_asc(Column::Id)
    };
    while let Some(first) = first_due().one(app.db.reader()).await? {
        let tx = app.db.begin().await?;
        let Some(notification) = tx.lock_all(super::Entity::find_by_id(first.notification_id)).await?.pop() else {
            continue;
        };
        // Another server may have been quicker.
        if let Some(row) = first_due().filter(Column::NotificationId.eq(notification.id)).one(tx.db()).await? {
            let row = Model { attempts: row.attempts + 1, sending_until: Some(now() + LEASE), ..row };
            tx.save(&row).await?;
            return tx.commit().await.map(|()| Some((notification, row)));
        }
    }
    Ok(None)
}

pub(crate) async fn send(app: &App, (notification, row): (Notification, Model)) -> Result<()> {
    let notice: Notice = app.keys.open_json(&row.sealed_notice)?;
    let (reply, may_help) = match (notification.destination, &app.settings.mailer) {
        _ if !notification.is_enabled && !row.key.starts_with("verification") => {
            (Reply::failure("The notification was turned off."), false)
        }
        (Destination::Email, None) => (Reply::failure(NO_MAIL), false),
        (Destination::Email, Some(mailer)) => {
            match mailer
                .send(Letter { to: row.recipient.clone(), subject: notice.subject(), text: notice.letter() })
                .await
            {
                Ok(()) => (Reply { is_success: true, ..Reply::failure("") }, false),
                Err(cause) => (Reply::failure(&format!("{cause:#}")), true),
            }
        }
        _ => {
            let reply = post(app, &notification, &notice).await?;
            let may_help = reply.code.is_none_or(|code| matches!(code, 408 | 429 | 500..));
            (reply, may_help)
        }
    };
    let due_at =
        (may_help && row.attempts < MOST_ATTEMPTS).then(|| now() + Duration::from_secs(2 << (2 * (row.attempts - 1))));
    let tx = app.db.begin().await?;
    if let Some(row) = tx.lock_all(Entity::find_by_id(row.id)).await?.pop() {
        tx.save(&Model { due_at, sending_until: None, sealed_reply: Some(app.keys.seal_json(&reply)?), ..row }).await?;
    }
    tx.notify(Topic::Notifications);
    tx.commit().await
}

pub(crate) async fn forget_old(app: &App) -> Result<()> {
    let tx = app.db.begin().await?;
    Entity::delete_many().filter(Column::CreatedAt.lt(now() - KEPT_FOR)).exec(tx.db()).await?;
    tx.commit().await
}
