//! OAuth with refresh tokens that work once, and a GitHub App's tokens.

use jsonwebtoken::{Algorithm, DecodingKey, Validation};

use super::*;

impl World {
    pub(super) fn oauth(&mut self, request: &Request) -> Reply {
        let [authorize, token] = self.by_brand([
            ["/login/oauth/authorize", "/login/oauth/access_token"],
            ["/oauth/authorize", "/oauth/token"],
            ["/site/oauth2/authorize", "/site/oauth2/access_token"],
        ]);
        if request.path == authorize {
            let asked = ["client_id", "redirect_uri", "scope"].map(|name| request.field(name));
            if asked != [CLIENT[0], &self.callback, self.by_brand(["repo admin:repo_hook", "api", ""])] {
                return self.refuse(400, format!("{asked:?} is not what the application has"));
            }
            let back = url::Url::parse_with_params(
                &self.callback,
                [("code", "code-canary"), ("state", &request.field("state"))],
            );
            return Reply::json(302, Value::Null).with("location", back.unwrap());
        }
        if request.path == token { self.grant(request) } else { Reply::error(404, "Not Found") }
    }

    fn grant(&mut self, request: &Request) -> Reply {
        let client = if self.brand == Brand::Bitbucket {
            request.basic()
        } else {
            ["client_id", "client_secret"].map(|name| request.field(name))
        };
        let refusal = |error| Reply::json(if self.brand == Brand::Github { 200 } else { 400 }, json!({"error": error}));
        if client != CLIENT {
            return refusal("invalid_client");
        }
        if request.header("accept") != "application/json" || request.field("redirect_uri") != self.callback {
            return self.refuse(400, "a request for a token lacks its Accept header or its redirect_uri");
        }
        if request.field("grant_type") == "refresh_token" {
            let old = request.field("refresh_token");
            if !self.refresh_tokens.remove(&old) {
                return refusal("invalid_grant");
            }
            self.refreshes += 1;
            self.access_tokens
                .retain(|access| self.brand == Brand::Bitbucket || *access != old.replace("refresh", "access"));
        } else if request.field("code") != "code-canary" {
            return refusal("invalid_grant");
        }
        let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-canary-{}", self.requests.len()));
        self.access_tokens.insert(access.clone());
        self.refresh_tokens.insert(refresh.clone());
        Reply::json(
            200,
            json!({"access_token": access, "refresh_token": refresh, "token_type": "bearer", "expires_in": self.token_life}),
        )
    }

    pub(super) fn app(&mut self, request: &Request, path: &str) -> Reply {
        let Some(key) = &self.public_key else { return Reply::error(404, "Not Found") };
        let (key, mut rules) = (DecodingKey::from_rsa_pem(key.as_bytes()).unwrap(), Validation::new(Algorithm::RS256));
        rules.set_issuer(&["4242"]);
        let Ok(proof) =
            jsonwebtoken::decode::<Value>(request.header("authorization").trim_start_matches("Bearer "), &key, &rules)
        else {
            return Reply::error(401, "A JSON web token could not be decoded");
        };
        let (now, [issued, expiry]) =
            (chrono::Utc::now(), ["iat", "exp"].map(|claim| proof.claims[claim].as_i64().unwrap()));
        match (request.method.as_str(), path) {
            _ if issued > now.timestamp() || expiry > now.timestamp() + 600 => {
                self.refuse(401, "the JWT's times are out of bounds")
            }
            ("GET", "installations") => Reply::json(
                200,
                json!([{"id": 1, "account": {"login": "others"}}, {"id": 2, "account": {"login": "team"}}]),
            ),
            ("POST", "installations/2/access_tokens") => {
                let token = format!("ghs_4242_{}{}", self.requests.len(), "canary".repeat(85));
                self.access_tokens.insert(token.clone());
                Reply::json(201, json!({"token": token, "expires_at": now + chrono::TimeDelta::hours(1)}))
            }
            ("PATCH", "hook/config") => {
                self.add_hook(&json!({"events": ["push", "pull_request"], "config": request.json()}))
            }
            _ => Reply::error(404, "Not Found"),
        }
    }
}
