use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, TeamId, UserId};

terrace_model::text_enum! {
    /// All but a person stand behind tokens, so that locks and the audit trail can name them.
    pub enum AccountKind { Person, Organization, Team, Audit }
}

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "users")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: UserId,
    pub kind: AccountKind,
    pub name: String,
    pub email: String,
    /// Empty if there is no password.
    pub password_hash: String,
    pub site_admin: bool,
    pub suspended: bool,
    /// Set for all but a person.
    pub service_of: Option<OrganizationId>,
    pub team_id: Option<TeamId>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub(crate) fn person(id: UserId, name: String, email: String) -> Self {
        let (password_hash, site_admin, suspended, service_of, team_id) = Default::default();
        let (kind, created_at) = (AccountKind::Person, crate::platform::db::now());
        Self { id, kind, name, email, password_hash, site_admin, suspended, service_of, team_id, created_at }
    }
}
