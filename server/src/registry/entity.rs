use std::collections::BTreeMap;

use sea_orm::entity::prelude::*;
use terrace_model::id::{ModuleId, OrganizationId, RepositoryId};
use terrace_model::registry::form::Offer;

#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "modules")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ModuleId,
    pub organization_id: OrganizationId,
    /// Set for one that only points to a public registry. A private one is in its organization's namespace.
    pub public_namespace: String,
    pub name: String,
    pub provider: String,
    pub repository_id: Option<RepositoryId>,
    /// As it was typed.
    pub directory: String,
    pub tag_prefix: String,
    /// Why, by tag. `None` until the repository has been read.
    pub ignored_tags: Option<crate::platform::Json<BTreeMap<String, String>>>,
    /// Why the repository cannot be read.
    pub problem: Option<String>,
    /// The version to use. See [`super::versions::preferred`].
    pub latest: Option<String>,
    pub offer: Option<crate::platform::Json<Offer>>,
    pub created_at: DateTimeUtc,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub fn is_public(&self) -> bool {
        !self.public_namespace.is_empty()
    }

    pub fn namespace<'a>(&'a self, organization: &'a str) -> &'a str {
        if self.is_public() { &self.public_namespace } else { organization }
    }

    /// Without a host.
    pub fn source(&self, organization: &str) -> String {
        format!("{}/{}/{}", self.namespace(organization), self.name, self.provider)
    }

    pub fn open_offer(&self) -> Option<&Offer> {
        self.offer.as_deref().filter(|offer| offer.is_enabled)
    }

    /// The version that self-service gives, if it is on.
    pub fn offered_version(&self) -> Option<&String> {
        self.open_offer()?.pin.as_ref().or(self.latest.as_ref())
    }
}
