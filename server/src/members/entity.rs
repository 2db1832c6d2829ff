use sea_orm::entity::prelude::*;
use terrace_model::id::{MembershipId, OrganizationId, UserId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "memberships")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: MembershipId,
    pub organization_id: OrganizationId,
    /// `None` while it is an invitation.
    pub user_id: Option<UserId>,
    /// The address that was invited, and then the account's.
    pub email: String,
    pub invitation_digest: Option<String>,
    pub inviter_id: Option<UserId>,
    pub expires_at: Option<DateTimeUtc>,
}

crate::plain_entity!();

impl Model {
    /// What the API calls the person while they are only invited.
    pub(crate) fn invited_user_id(&self) -> UserId {
        UserId::derived(self.id, "invited")
    }

    pub(super) fn new(organization_id: OrganizationId, user_id: Option<UserId>, email: String) -> Self {
        let (invitation_digest, inviter_id, expires_at) = Default::default();
        Self {
            id: MembershipId::generate(),
            organization_id,
            user_id,
            email,
            invitation_digest,
            inviter_id,
            expires_at,
        }
    }
}
