//! A first look: an organization, a real git repository, and a workspace that plans it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use git2::{Repository, RepositoryInitOptions, Signature};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};

use crate::access::Actor;
use crate::access::actions::ReadOrganization;
use crate::workspaces::{self, Changes, RemoteChanges};
use crate::{App, Error, Result, accounts, organizations};

const NAME: &str = "demo";
const AUTHOR: &str = "Terrace demo";
const EMAIL: &str = "demo@example.com";

/// Makes what is missing, and returns a clone from which commits can be pushed.
pub async fn prepare(app: &App, data_dir: &Path) -> Result<PathBuf> {
    let directory = std::path::absolute(data_dir.join(NAME))?;
    let (origin, clone) = (directory.join("web-shop.git"), directory.join("web-shop"));
    if !clone.exists() {
        make_repository(&origin, &clone).context("Cannot make the demo's repository")?;
    }
    let permit = match Actor::System.permit_organization::<ReadOrganization>(app, NAME).await {
        Err(Error::NotFound) => {
            let tx = app.db.begin().await?;
            let named =
                organizations::Changes { name: Some(NAME.into()), email: Some(EMAIL.into()), ..Default::default() };
            let organization = organizations::insert(&tx, &Actor::System, named).await?;
            let admins = accounts::entity::Entity::find().filter(accounts::entity::Column::SiteAdmin.eq(true));
            if let Some(admin) = admins.one(tx.db()).await? {
                organizations::adopt_ownerless(&tx, &admin).await?;
            }
            tx.commit().await?;
            Actor::System.permit(app, organization.default_project_id).await?
        }
        existing => return existing.map(|_| clone),
    };
    let url = url::Url::from_file_path(&origin).ok().map(String::from);
    let changes = Changes {
        name: Some("web-shop".to_owned()),
        description: Some("A pretend web shop. It needs no provider and no cloud account.".to_owned()),
        queue_all_runs: Some(true),
        remote: Some(Some(RemoteChanges { identifier: url, ..Default::default() })),
        ..Default::default()
    };
    workspaces::create(app, permit, workspaces::Origin::Browser, changes).await?;
    Ok(clone)
}

fn make_repository(origin: &Path, clone: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(origin)?;
    let repository = Repository::init_opts(origin, RepositoryInitOptions::new().bare(true).initial_head("main"))?;
    let mut files = repository.treebuilder(None)?;
    files.insert("main.tf", repository.blob(include_bytes!("demo.tf"))?, git2::FileMode::Blob.into())?;
    let (tree, author) = (repository.find_tree(files.write()?)?, Signature::now(AUTHOR, EMAIL)?);
    repository.commit(Some("HEAD"), &author, &author, "Describe the web shop", &tree, &[])?;
    // So that the printed `git commit` works for someone who has never set git up.
    let mut config = Repository::clone(&origin.to_string_lossy(), clone)?.config()?;
    config.set_str("user.name", AUTHOR)?;
    config.set_str("user.email", EMAIL)?;
    Ok(())
}
