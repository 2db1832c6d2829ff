//! Gitea and Forgejo follow GitHub in nearly everything.

use serde_json::{Value, json};

use super::github::{self, Github};
use super::*;

pub struct Gitea;

impl Forge for Gitea {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            scopes: "write:repository write:issue read:user read:organization",
            page_size: "limit=50",
            event_header: "x-gitea-event",
            delivery_header: "x-gitea-delivery",
            proof_header: "x-gitea-signature",
            ..github::DIALECT
        }
    }

    fn api_url(&self, http_url: &str) -> String {
        format!("{http_url}/api/v1")
    }

    fn new_hook(&self, url: &str, secret: &Secret) -> Value {
        let mut hook = Github.new_hook(url, secret);
        (hook["type"], hook["events"]) = (json!("gitea"), json!(["push", "delete", "pull_request"]));
        hook
    }

    delegate::delegate! {
        to Github {
            fn account(&self, user: &Value) -> String;
            fn repositories(&self, owner: &Value) -> String;
            fn by_name(&self, name: &str) -> String;
            fn by_id(&self, id: &str) -> String;
            fn repository(&self, value: &Value) -> Repository;
            fn notice(&self, event: &str, payload: &Value) -> Notice;
            fn open_pulls(&self) -> &'static str;
            fn pull_path(&self, number: i64) -> String;
            fn pull(&self, value: &Value) -> Pull;
            fn pull_reference(&self, number: i64) -> Option<String>;
            fn status(&self, status: &Status, pull: &Pull, context: &Value) -> (String, Value);
            fn comments(&self, number: i64) -> String;
            fn comment(&self, number: i64, id: &str) -> (&'static str, String);
        }
    }
}
