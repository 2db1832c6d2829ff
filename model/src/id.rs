//! Ids that know what they identify: a prefix and 16 base58 characters, as the `tfe` provider expects.

use std::fmt::{self, Debug, Display, Formatter, Write};
use std::hash::Hash;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

const BASE58: &[u8] = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

pub trait Kind: Copy + Ord + Hash + Send + Sync + 'static {
    const PREFIX: &str;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id<K>([u8; 16], PhantomData<K>);

macro_rules! kinds {
    ($($alias:ident = $kind:ident($prefix:literal),)*) => {
        pub mod kind {
            $(#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub enum $kind {})*
        }
        $(impl Kind for kind::$kind {
            const PREFIX: &str = $prefix;
        }
        pub type $alias = Id<kind::$kind>;)*
    };
}

kinds! {
    AccessId = Access("tacc-"),
    AgentId = Agent("agent-"),
    ApplyId = Apply("apply-"),
    AssessmentId = Assessment("asmtres-"),
    AttachmentId = Attachment("wstask-"),
    BindingId = Binding("tb-"),
    CheckId = Check("taskrs-"),
    CommentId = Comment("wsc-"),
    ConfigurationId = Configuration("cv-"),
    ConnectionId = Connection("oc-"),
    ConnectionTokenId = ConnectionToken("ot-"),
    DeliveryId = Delivery("dlv-"),
    EvaluationId = Evaluation("poleval-"),
    IdentityKeyId = IdentityKey("key-"),
    LeaseId = Lease("lease-"),
    MembershipId = Membership("ou-"),
    ModuleId = Module("mod-"),
    ModuleVersionId = ModuleVersion("modver-"),
    NotificationId = Notification("nc-"),
    ObjectId = Object("blob-"),
    OfferId = Offer("nocode-"),
    OptionId = VariableOption("ncvaropt-"),
    OrganizationId = Organization("org-"),
    OutlineId = Outline("outl-"),
    OutputId = Output("wsout-"),
    PlanId = Plan("plan-"),
    PolicyCheckId = PolicyCheck("polchk-"),
    PolicyId = Policy("pol-"),
    PolicySetId = PolicySet("polset-"),
    PolicyVersionId = PolicyVersion("polsetver-"),
    PoolId = Pool("apool-"),
    PreviewId = Preview("prev-"),
    ProjectId = Project("prj-"),
    ProviderId = Provider("idp-"),
    PullId = Pull("pr-"),
    RepositoryId = Repository("repo-"),
    ResourceId = Resource("wsr-"),
    RunEventId = RunEvent("re-"),
    RunId = Run("run-"),
    RunTriggerId = RunTrigger("rt-"),
    ScheduleId = Schedule("sched-"),
    SetOutcomeId = SetOutcome("psout-"),
    SiteId = Site("site-"),
    SshKeyId = SshKey("sshkey-"),
    StageId = Stage("ts-"),
    StateId = State("sv-"),
    TagId = Tag("tag-"),
    TaskId = Task("task-"),
    TeamId = Team("team-"),
    TokenId = Token("at-"),
    UserId = User("user-"),
    VariableId = Variable("var-"),
    VariableSetId = VariableSet("varset-"),
    WebhookId = Webhook("hook-"),
    WorkerId = Worker("worker-"),
    WorkspaceId = Workspace("ws-"),
}

impl<K: Kind> Id<K> {
    pub fn generate() -> Self {
        Self(std::array::from_fn(|_| BASE58[rand::random_range(..BASE58.len())]), PhantomData)
    }

    /// The same id every time, for something that is known by its owner and its name.
    pub fn derived(owner: impl Display, name: &str) -> Self {
        let hash = Sha256::digest(format!("{owner}/{name}"));
        Self(std::array::from_fn(|at| BASE58[usize::from(hash[at]) % BASE58.len()]), PhantomData)
    }
}

impl SiteId {
    /// There is only one.
    pub const THIS: Self = Self(*b"0000000000000000", PhantomData);
}

/// Pairs of ids that share a suffix, so that each finds the other without a query.
macro_rules! twins {
    ($($one:ident.$to_other:ident = $other:ident.$to_one:ident;)*) => {
        $(impl $one {
            pub fn $to_other(self) -> $other {
                Id(self.0, PhantomData)
            }
        }

        impl $other {
            pub fn $to_one(self) -> $one {
                Id(self.0, PhantomData)
            }
        })*
    };
}

twins! {
    // A comment is an event of its run.
    RunEventId.comment = CommentId.event;
    // A connection has one token, which the API shows as a resource of its own.
    ConnectionId.token = ConnectionTokenId.connection;
    // An agent is a worker of a pool.
    WorkerId.agent = AgentId.worker;
    // A module is offered for self-service at most once.
    ModuleId.offer = OfferId.module;
    RunId.plan = PlanId.run;
    RunId.apply = ApplyId.run;
    RunId.assessment = AssessmentId.run;
    // The API has two ways to show the stage that follows a plan.
    StageId.evaluation = EvaluationId.stage;
    StageId.policy_check = PolicyCheckId.stage;
    CheckId.set_outcome = SetOutcomeId.check;
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected an id that starts with `{0}`")]
pub struct MalformedId(&'static str);

impl<K: Kind> FromStr for Id<K> {
    type Err = MalformedId;

    fn from_str(text: &str) -> Result<Self, MalformedId> {
        text.strip_prefix(K::PREFIX)
            .and_then(|suffix| <[u8; 16]>::try_from(suffix.as_bytes()).ok())
            .filter(|suffix| suffix.iter().all(u8::is_ascii_alphanumeric))
            .map(|suffix| Self(suffix, PhantomData))
            .ok_or(MalformedId(K::PREFIX))
    }
}

impl<K: Kind> Display for Id<K> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(K::PREFIX)?;
        self.0.iter().try_for_each(|&byte| f.write_char(byte.into()))
    }
}

impl<K: Kind> Debug for Id<K> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl<K: Kind> Serialize for Id<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, K: Kind> Deserialize<'de> for Id<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

crate::text_column!(Id<K> where K: Kind);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_parses_only_as_its_own_kind() {
        let run = RunId::generate();
        assert_eq!(run.to_string().parse(), Ok(run));
        assert!(run.to_string().parse::<WorkspaceId>().is_err());
        assert!("run-../../../etc/pwd".parse::<RunId>().is_err());
        assert_eq!(run.plan().run(), run);
    }
}
