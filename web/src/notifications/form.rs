use serde::Deserialize;
use terrace_model::id::UserId;
use terrace_model::notice::{Destination, Trigger};
use terrace_model::secret::Secret;
use terrace_server::App;
use terrace_server::access::{InOrganization, Permit};
use terrace_server::notifications::{self, Changes, Notification};

use crate::failure::{Problem, Reply};
use crate::request::Pairs;

const TRIGGERS: [(Trigger, &str); 11] = [
    (Trigger::NeedsAttention, "A run needs someone"),
    (Trigger::Errored, "A run fails or is canceled"),
    (Trigger::Completed, "A run finishes"),
    (Trigger::Created, "A run is created"),
    (Trigger::Planning, "A plan starts"),
    (Trigger::Applying, "An apply starts"),
    (Trigger::Drifted, "Something drifts"),
    (Trigger::CheckFailure, "A check starts to fail"),
    (Trigger::AssessmentFailed, "Assessments start to fail"),
    (Trigger::AutoDestroyReminder, "The workspace is about to expire"),
    (Trigger::AutoDestroyResults, "Its destroy at expiry ends"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    pub name: String,
    pub destination: Destination,
    pub url: String,
    token: Secret,
    forget_token: bool,
    pub addresses: String,
    pub is_off: bool,
    #[serde(skip)]
    pub triggers: Vec<Trigger>,
    #[serde(skip)]
    pub members: Vec<UserId>,
}

/// What the form is drawn from.
pub struct Editor {
    pub form: Fields,
    pub is_new: bool,
    pub has_token: bool,
    pub sends_mail: bool,
    pub triggers: &'static [(Trigger, &'static str)],
    pub people: Vec<(UserId, String)>,
    pub problem: Problem,
}

impl Fields {
    pub fn of(pairs: &Pairs) -> Reply<Self> {
        Ok(Self { triggers: pairs.choices("triggers"), members: pairs.choices("members"), ..pairs.fields()? })
    }

    pub fn changes(&self) -> Changes {
        let addresses = self.addresses.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';'));
        Changes {
            name: Some(self.name.clone()),
            is_enabled: Some(!self.is_off),
            triggers: Some(self.triggers.clone()),
            url: Some(self.url.clone()),
            token: Some(self.token.clone()).filter(|token| self.forget_token || !token.expose().trim().is_empty()),
            members: Some(self.members.clone()),
            addresses: Some(addresses.filter(|address| !address.is_empty()).map(str::to_owned).collect()),
        }
    }
}

impl Editor {
    pub async fn new<A: InOrganization>(
        app: &App,
        permit: &Permit<A>,
        is_of_team: bool,
        stored: Option<&Notification>,
        refused: Option<(Fields, Problem)>,
    ) -> Reply<Self> {
        let receiver = stored.map(|stored| stored.receiver(app)).transpose()?.unwrap_or_default();
        let has_token = receiver.has_key();
        let fresh = match stored.cloned() {
            Some(stored) => Fields {
                name: stored.name,
                destination: stored.destination,
                url: receiver.url,
                addresses: stored.addresses.join(", "),
                is_off: !stored.is_enabled,
                triggers: stored.triggers.0,
                members: stored.members.0,
                ..Fields::default()
            },
            None => Fields {
                triggers: vec![
                    Trigger::NeedsAttention,
                    Trigger::Errored,
                    Trigger::Drifted,
                    Trigger::AutoDestroyReminder,
                ],
                ..Fields::default()
            },
        };
        let (form, problem) = refused.unwrap_or((fresh, Problem::default()));
        Ok(Self {
            people: notifications::recipients::choices(app, permit, &form.members).await?,
            form,
            is_new: stored.is_none(),
            has_token,
            sends_mail: app.sends_mail(),
            triggers: if is_of_team { &TRIGGERS[..1] } else { &TRIGGERS },
            problem,
        })
    }
}
