//! A state's resources and the differences between two states, with their secrets removed.

use std::hash::Hash;

use terrace_model::diff::Attribute;
use terrace_model::id::StateId;
use terrace_model::mask::Masker;
use terrace_model::names;
use terrace_model::plan::Review;
use terrace_model::state::{self, Contents, Object};

use super::entity;
use crate::access::Permit;
use crate::access::actions::ReadState;
use crate::platform::blobs::Blob;
use crate::platform::paging::{Page, PageRequest};
use crate::workspaces::Workspace;
use crate::{App, Error, Result, variables};

pub struct Opened {
    contents: Contents,
    masker: Masker,
    /// Why Terrace cannot show all of it, and its outline as text.
    pub unread: Option<(String, String)>,
}

impl Opened {
    /// Those that have every word, in their address or in a value that is shown.
    pub fn search(&self, words: &str, only_tainted: bool, page: PageRequest) -> Page<&Object> {
        let words = Vec::from_iter(names::trim(words).split_whitespace().map(str::to_lowercase));
        let is_wanted = |object: &&Object| {
            (object.tainted || !only_tainted) && words.iter().all(|word| object.mentions(word, &self.masker))
        };
        page.of(self.objects().iter().filter(is_wanted).collect())
    }

    pub fn objects(&self) -> &[Object] {
        &self.contents.objects
    }

    pub fn attributes(&self, object: &Object) -> Vec<Attribute> {
        object.attributes(&self.masker)
    }
}

/// One that is past its retention is empty.
pub async fn open(app: &App, permit: &Permit<ReadState>) -> Result<Opened> {
    let blob = file(app, Some(permit.target())).await?;
    let ([contents], masker) = load(app, permit.workspace(), [blob.as_ref()]).await?;
    let mut unread = None;
    if let Some((why, blob)) = contents.unread.clone().zip(blob) {
        unread = Some((why, app.blobs.parse(&blob, |json| state::outline(json)).await?.unwrap_or_default()));
    }
    Ok(Opened { contents, masker, unread })
}

/// What `to` has that `from` has not. Without `from`, all of it.
pub async fn compare(app: &App, from: Option<&Permit<ReadState>>, to: &Permit<ReadState>) -> Result<Review> {
    if from.is_some_and(|from| from.workspace().id != to.workspace().id) {
        return Err(Error::NotFound);
    }
    let (old, new) = (file(app, from.map(Permit::target)).await?, file(app, Some(to.target())).await?);
    if new.is_none() || from.is_some() && old.is_none() {
        return Err(Error::conflict("One of the two versions is past its retention, so they cannot be compared."));
    }
    review(app, to.workspace(), [old.as_ref(), new.as_ref()]).await
}

pub(super) async fn review(app: &App, workspace: &Workspace, files: [Option<&Blob>; 2]) -> Result<Review> {
    let ([old, new], masker) = load::<String, 2>(app, workspace, files).await?;
    Ok(tokio::task::spawn_blocking(move || new.compared_with(&old, &masker)).await?)
}

pub(super) async fn file(app: &App, id: Option<StateId>) -> Result<Option<Blob>> {
    let Some(id) = id else { return Ok(None) };
    entity::raw(id).find(app.db.reader()).await
}

/// The masker has what any of them marks, and the workspace's sensitive variables.
pub(super) async fn load<B: From<String> + Eq + Hash + Send + 'static, const N: usize>(
    app: &App,
    workspace: &Workspace,
    files: [Option<&Blob>; N],
) -> Result<([Contents<B>; N], Masker)> {
    let (mut all, mut secrets) =
        (files.map(|_| Contents::default()), variables::effective::secrets(app, app.db.reader(), workspace).await?);
    for (contents, file) in all.iter_mut().zip(files) {
        if let Some(file) = file {
            *contents = app.blobs.parse(file, |json| Contents::read_or_note(json)).await??;
            secrets.append(&mut contents.secrets);
        }
    }
    let masker = tokio::task::spawn_blocking(move || Masker::new(&secrets)).await?.map_err(anyhow::Error::from)?;
    all.iter_mut().for_each(|contents| contents.mask_addresses(&masker));
    Ok((all, masker))
}
