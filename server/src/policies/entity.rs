use sea_orm::entity::prelude::*;
use terrace_model::gates::Level;
use terrace_model::id::{OrganizationId, PolicyId};
use terrace_model::policy::{Bundle, Rule};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "policies")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: PolicyId,
    pub organization_id: OrganizationId,
    pub name: String,
    pub description: String,
    pub query: String,
    pub level: Level,
    /// Empty until it is uploaded.
    pub text: String,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub fn file_name(&self) -> String {
        format!("{}.rego", self.name)
    }

    /// Each is loaded alone, so that two policies may share a package.
    pub(crate) fn bundle(&self) -> Bundle {
        let Self { name, description, query, level, text, .. } = self.clone();
        let files = (!text.is_empty()).then(|| (self.file_name(), text));
        Bundle { files: files.into_iter().collect(), rules: vec![Rule { name, description, query, level }] }
    }
}
