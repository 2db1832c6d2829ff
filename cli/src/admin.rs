//! `terrace admin`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use terrace_model::id::UserId;
use terrace_server::access::Actor;
use terrace_server::accounts::{self, NewUser, recovery, token};
use terrace_server::platform::Storage;
use terrace_server::{App, Error, maintenance, site};

use crate::flags::{SettingsFlags, StorageFlags};

#[derive(Args)]
pub struct Admin {
    #[command(subcommand)]
    task: Task,
    #[command(flatten)]
    storage: StorageFlags,
}

#[derive(Subcommand)]
enum Task {
    #[command(flatten)]
    Account(AccountTask),
    /// Writes a consistent backup while the server runs. It leaves out the key
    Backup { file: PathBuf },
    /// Fills an empty data directory and database from a backup
    Restore { file: PathBuf },
    /// Replaces the main key. The server must be stopped
    RotateKey,
}

#[derive(Subcommand)]
enum AccountTask {
    /// Creates an account
    CreateUser {
        name: String,
        #[arg(long)]
        email: String,
        #[arg(long)]
        site_admin: bool,
        /// Reads the password from the first line of stdin
        #[arg(long, required = true)]
        password_stdin: bool,
    },
    /// Prints a new API token for a user
    CreateToken { name: String },
    /// Prints a new token for `terrace worker`
    CreateWorkerToken,
    /// Prints a link that signs a user in once, within an hour, even if passwords are off
    SignInLink { name: String },
}

impl Admin {
    pub async fn run(self) -> anyhow::Result<()> {
        let (storage, settings) = (Storage::from(self.storage), SettingsFlags::defaults()?.try_into()?);
        if matches!(self.task, Task::Account(ref task) if !matches!(task, AccountTask::CreateUser { .. })) {
            storage.require_existing().await?;
        }
        match self.task {
            Task::Account(task) => task.run(&App::open(&storage, settings).await?).await.map_err(Error::into_cause)?,
            Task::Backup { file } => {
                let totals = maintenance::backup(&storage, &file).await?;
                println!("Wrote and verified {}: {} rows and {} blobs.", file.display(), totals.rows, totals.objects);
                println!(
                    "The key is not in it, and it is useless without. Keep {} safe, and apart.",
                    storage.key_path().display()
                );
            }
            Task::Restore { file } => {
                let (totals, ended) = maintenance::restore(&storage, settings, &file).await?;
                println!("Restored {} rows and {} blobs.", totals.rows, totals.objects);
                if ended > 0 {
                    println!(
                        "Unfinished runs were ended: {ended}. Their workspaces are held until someone releases them."
                    );
                }
            }
            Task::RotateKey => {
                let retired = maintenance::rotate_key(&storage).await?;
                println!("{} is now a new key. Keep a copy of it safe.", storage.key_path().display());
                println!("Earlier backups need the old key, which is now {}.", retired.display());
            }
        }
        Ok(())
    }
}

impl AccountTask {
    async fn run(self, app: &App) -> terrace_server::Result<()> {
        let operator = Actor::System;
        match self {
            Self::CreateUser { name, email, site_admin, .. } => {
                let line = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
                let new = NewUser { name, email, site_admin, password: line.trim_start_matches('\u{feff}').into() };
                let user = accounts::create(app, operator.permit(app, UserId::generate()).await?, new).await?;
                println!("Created {}.", user.name);
            }
            Self::CreateToken { name } => {
                let permit = operator.permit(app, accounts::id_of(app, &name).await?).await?;
                println!("{}", token::create(app, permit, "Made on the command line", None).await?.1.expose());
            }
            Self::CreateWorkerToken => {
                println!("{}", site::work::create_token(app, operator.permit_site(app).await?).await?.1.expose());
            }
            Self::SignInLink { name } => {
                let permit = operator.permit(app, accounts::id_of(app, &name).await?).await?;
                let path = recovery::issue(app, permit, recovery::Link::Enter).await?;
                let base = app.settings.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/'));
                if base.is_none() {
                    eprintln!("Put the server's address in front of this, or set TERRACE_URL.");
                }
                println!("{}{}", base.unwrap_or_default(), path.expose());
            }
        }
        Ok(())
    }
}
