//! What a notification says, in each destination's form.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{names, text_enum};

macro_rules! triggers {
    ($($variant:ident = $name:literal,)*) => {
        text_enum! {
            #[schemars(rename = "NotificationTrigger")]
            pub enum Trigger { $(#[serde(rename = $name)] #[strum(serialize = $name)] $variant,)* }
        }
    };
}

triggers! {
    Created = "run:created",
    Planning = "run:planning",
    NeedsAttention = "run:needs_attention",
    Applying = "run:applying",
    Completed = "run:completed",
    Errored = "run:errored",
    Drifted = "assessment:drifted",
    CheckFailure = "assessment:check_failure",
    AssessmentFailed = "assessment:failed",
    AutoDestroyReminder = "workspace:auto_destroy_reminder",
    AutoDestroyResults = "workspace:auto_destroy_run_results",
    // Clients ask for it. Nothing in Terrace sends it.
    ChangeRequest = "change_request:created",
}

text_enum! {
    #[derive(Default)]
    pub enum Destination {
        #[default]
        Generic,
        Slack,
        #[serde(rename = "microsoft-teams")]
        #[strum(serialize = "microsoft-teams")]
        Teams,
        Email,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notice {
    /// What happened.
    pub title: String,
    /// The workspace, or for a verification the notification's name.
    pub place: String,
    pub lines: Vec<String>,
    pub url: String,
    /// In HCP Terraform's format.
    pub generic: Value,
}

impl Destination {
    pub fn title(self) -> &'static str {
        match self {
            Self::Generic => "Webhook",
            Self::Slack => "Slack",
            Self::Teams => "Microsoft Teams",
            Self::Email => "Email",
        }
    }
}

impl Notice {
    pub fn subject(&self) -> String {
        names::plain(&format!("{}: {}", self.place, self.title))
    }

    pub fn letter(&self) -> String {
        format!("{}\n\n{}\n", self.lines.join("\n"), self.url)
    }

    pub fn body_for(&self, destination: Destination) -> Value {
        match destination {
            Destination::Generic | Destination::Email => self.generic.clone(),
            Destination::Slack => self.for_slack(),
            Destination::Teams => self.for_teams(),
        }
    }

    /// People's words go in as plain text, where they mention nobody and make no link.
    fn for_slack(&self) -> Value {
        let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let (subject, lines) = (escape(&self.subject()), format!("{:.2900}", escape(&self.lines.join("\n"))));
        json!({"text": subject, "blocks": [
            {"type": "section", "text": {"type": "mrkdwn", "verbatim": true, "text": format!("*<{}|{subject}>*", escape(&self.url))}},
            {"type": "section", "text": {"type": "plain_text", "emoji": false, "text": lines}},
        ]})
    }

    /// A text run, unlike a text block, is not read as Markdown.
    fn for_teams(&self) -> Value {
        let block = |text: &String, weight| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, "weight": weight}]});
        let body =
            [block(&self.subject(), "Bolder")].into_iter().chain(self.lines.iter().map(|line| block(line, "Default")));
        let card = json!({
            "type": "AdaptiveCard",
            "version": "1.4",
            "body": Vec::from_iter(body),
            "actions": [{"type": "Action.OpenUrl", "title": "Open in Terrace", "url": self.url}],
        });
        let attachment =
            json!({"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card});
        json!({"type": "message", "attachments": [attachment]})
    }
}
