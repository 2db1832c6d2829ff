//! Email. A letter commits with the change that causes it, and is tried for about a day.

use std::time::Duration;

use anyhow::Context;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde::{Deserialize, Serialize};
use terrace_model::secret::Secret;

use self::entity::{Column, Entity, Model};
use super::bus::Topic;
use super::db::{Tx, now};
use crate::{App, Result};

const MOST_ATTEMPTS: i32 = 12;
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "mails")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        /// It holds a link that lets its reader in.
        pub sealed_letter: Vec<u8>,
        pub attempts: i32,
        pub due_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Letter {
    pub to: String,
    pub subject: String,
    pub text: String,
}

impl Mailer {
    pub fn new(url: &Secret, from: &str) -> anyhow::Result<Self> {
        // The parser's own complaint could repeat the password.
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.expose().trim()).ok();
        let transport = transport.context("--smtp-url must look like smtps://user:password@host.")?;
        let from = from.trim().parse().context("--smtp-from must be an email address")?;
        Ok(Self { transport: transport.timeout(Some(PATIENCE)).build(), from })
    }

    pub(crate) async fn send(&self, Letter { to, subject, text }: Letter) -> anyhow::Result<()> {
        let message = Message::builder().from(self.from.clone()).to(to.parse()?).subject(subject).message_id(None);
        let message = message.header(ContentType::TEXT_PLAIN).body(text)?;
        tokio::time::timeout(PATIENCE, self.transport.send(message)).await??;
        Ok(())
    }
}

impl App {
    pub fn sends_mail(&self) -> bool {
        self.settings.mailer.is_some()
    }
}

/// `write` gets what links start with. That is never a request's `Host`, which its sender chooses.
pub(crate) async fn post(app: &App, tx: &Tx, write: impl FnOnce(&str) -> Letter) -> Result<()> {
    let Some(url) = app.settings.public_url.as_ref().filter(|_| app.sends_mail()) else { return Ok(()) };
    let sealed_letter = app.keys.seal_json(&write(url.as_str().trim_end_matches('/')))?;
    tx.notify(Topic::Mail);
    tx.append(&Model { id: 0, sealed_letter, attempts: 0, due_at: now() }).await
}

pub(crate) async fn deliver(app: &App) -> Result<()> {
    let Some(mailer) = &app.settings.mailer else { return Ok(()) };
    let due = || Entity::find().filter(Column::DueAt.lte(now())).order_by_asc(Column::Id).limit(1);
    while due().one(app.db.reader()).await?.is_some() {
        let tx = app.db.begin().await?;
        let Some(row) = tx.lock_all(due()).await?.pop() else { continue };
        let (attempts, pause) = (row.attempts + 1, PATIENCE * 3 * (1 << row.attempts.min(9)));
        tx.save(&Model { attempts, due_at: now() + pause, ..row.clone() }).await?;
        tx.commit().await?;
        let sent = mailer.send(app.keys.open_json(&row.sealed_letter)?).await;
        if let Err(cause) = &sent {
            tracing::error!(attempts, "cannot send an email: {cause:#}");
        }
        if sent.is_ok() || attempts >= MOST_ATTEMPTS {
            let tx = app.db.begin().await?;
            Entity::delete_by_id(row.id).exec(tx.db()).await?;
            tx.commit().await?;
        }
    }
    Ok(())
}
