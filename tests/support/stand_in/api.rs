//! The REST calls that Terrace makes.

use super::*;

const OTHER_REPOSITORIES: usize = 120;

impl World {
    pub(super) fn api(&mut self, request: &Request, path: &str) -> Reply {
        if let Some(path) = path.strip_prefix("app/") {
            return self.app(request, path);
        }
        let [email, token] = request.basic();
        let is_api_token = self.brand == Brand::Bitbucket && email.contains('@');
        let token = if is_api_token { &token } else { request.header("authorization").trim_start_matches("Bearer ") };
        if !self.access_tokens.contains(token) {
            return Reply::error(401, "Bad credentials");
        }
        let parts: Vec<_> =
            path.split('/').map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy()).collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let (named, rest) = match (self.brand, parts.as_slice(), token.starts_with("ghs_")) {
            (_, ["user", ..], true) => return self.refuse(403, "an installation is no user"),
            (_, ["user"], _) => return Reply::json(200, self.user()),
            (Brand::Bitbucket, ["repositories" | "workspaces"], _) => {
                return self.refuse(410, "lists across workspaces are gone");
            }
            (Brand::Bitbucket, ["user", "workspaces"], _) => {
                return self.page(request, vec![json!({"workspace": {"slug": "team"}})], 100);
            }
            (Brand::Github, ["user", "repos"], _)
            | (_, ["installation", "repositories"], true)
            | (Brand::Gitlab, ["projects"], _)
            | (Brand::Bitbucket, ["repositories", "team"], _) => {
                let others =
                    (0..OTHER_REPOSITORIES).map(|n| self.repository_named(&format!("team/service-{n}"), 100 + n));
                return self.page(request, others.chain([self.repository()]).collect(), 100);
            }
            (Brand::Github, ["repos", owner, name, rest @ ..], _)
            | (Brand::Bitbucket, ["repositories", owner, name, rest @ ..], _) => (format!("{owner}/{name}"), rest),
            (Brand::Github, ["repositories", id, rest @ ..], _) | (Brand::Gitlab, ["projects", id, rest @ ..], _) => {
                (id.to_string(), rest)
            }
            _ => return self.refuse(404, format!("there is no {path}")),
        };
        match named {
            named if named == self.name || named == self.by_brand(["7", "7", "{}/{7}"]) => self.within(request, rest),
            named if self.brand == Brand::Github && self.former_name.as_ref() == Some(&named) => {
                Reply::error(301, "Moved Permanently")
            }
            _ => Reply::error(404, "Not Found"),
        }
    }

    fn within(&mut self, request: &Request, path: &[&str]) -> Reply {
        let (body, pulls, threads) = (
            request.json(),
            self.by_brand(["pulls", "merge_requests", "pullrequests"]),
            self.by_brand(["issues", "merge_requests", "pullrequests"]),
        );
        let (comments, number) = (
            self.by_brand(["comments", "notes", "comments"]),
            path.get(1).and_then(|number| number.parse().ok()).unwrap_or(0),
        );
        match (self.brand, request.method.as_str(), path) {
            (_, "GET", []) => Reply::json(200, self.repository()),
            (_, _, ["hooks", ..]) if self.public_key.is_some() => self.refuse(403, "an app makes no webhooks"),
            (_, "GET", ["hooks"]) => self.page(request, self.hooks.iter().map(|hook| self.hook(hook)).collect(), 100),
            (_, "POST", ["hooks"]) => self.add_hook(&body),
            (_, "DELETE", ["hooks", id]) => {
                let known = self.hooks.iter().position(|hook| {
                    self.by_brand([hook.id.to_string(), hook.id.to_string(), format!("{{{}}}", hook.id)]) == *id
                });
                Reply::json(known.map(|at| self.hooks.remove(at)).map_or(404, |_| 204), Value::Null)
            }
            (_, "GET", [list])
                if *list == pulls && request.field("state") == self.by_brand(["open", "opened", "OPEN"]) =>
            {
                let open = self.pulls.iter().filter(|pull| !pull.is_closed).map(|pull| self.pull(pull, false));
                self.page(request, open.collect(), self.by_brand([100, 100, 50]))
            }
            (_, "GET", [list, _]) if *list == pulls => match self.pulls.iter().find(|pull| pull.number == number) {
                Some(pull) => Reply::json(200, self.pull(pull, false)),
                None => Reply::error(404, "Not Found"),
            },
            (Brand::Gitlab, "GET", ["repository", "commits", sha]) => {
                let pipeline = self.statuses.keys().any(|(of, _)| of == sha).then(|| json!({"id": 31}));
                Reply::json(200, json!({"id": sha, "last_pipeline": pipeline}))
            }
            (Brand::Github | Brand::Gitlab, "POST", ["statuses", sha])
            | (Brand::Bitbucket, "POST", ["commit", sha, "statuses", "build"]) => self.set_status(sha, &body),
            (_, "GET", [list, _, kind]) if [*list, *kind] == [threads, comments] => {
                let others = (0..110).map(|n| self.comment(9000 + n, "Looks good"));
                let own = self
                    .comments
                    .iter()
                    .enumerate()
                    .filter(|(_, (on, _))| *on == number)
                    .map(|(id, (_, text))| self.comment(id, text));
                self.page(request, others.chain(own).collect(), 100)
            }
            (_, "POST", [list, _, kind]) if [*list, *kind] == [threads, comments] => {
                self.comments.push((number, String::new()));
                self.write_comment(self.comments.len() - 1, &body)
            }
            (Brand::Github, "PATCH", ["issues", "comments", id])
            | (Brand::Gitlab, "PUT", ["merge_requests", _, "notes", id])
            | (Brand::Bitbucket, "PUT", ["pullrequests", _, "comments", id]) => {
                self.write_comment(id.parse().unwrap(), &body)
            }
            _ => self.refuse(404, format!("there is no {} {}", request.method, request.path)),
        }
    }

    fn page(&mut self, request: &Request, all: Vec<Value>, largest: usize) -> Reply {
        let size = request
            .field(self.by_brand(["per_page", "per_page", "pagelen"]))
            .parse()
            .unwrap_or(self.by_brand([30, 20, 10]));
        if size > largest {
            return self.refuse(400, format!("a page of {} has at most {largest}", request.path));
        }
        let number = request.field("page").parse().unwrap_or(1);
        let next = (all.len() > number * size)
            .then(|| format!("{}{}?{}&page={}", self.url, request.path, request.query_without_page(), number + 1));
        let items: Value = all.into_iter().skip((number - 1) * size).take(size).collect();
        let body = match self.brand {
            Brand::Bitbucket => return Reply::json(200, json!({"values": items, "next": next})),
            _ if request.path.contains("/installation/") => json!({"repositories": items}),
            _ => items,
        };
        next.into_iter().fold(Reply::json(200, body), |reply, next| {
            reply.with("link", format!("<{next}>; rel=\"next\", <{}>; rel=\"first\"", self.url))
        })
    }

    pub(super) fn add_hook(&mut self, body: &Value) -> Reply {
        let [url, secret] = self
            .by_brand([["/config/url", "/config/secret"], ["/url", "/token"], ["/url", "/secret"]])
            .map(|at| text(body.pointer(at).unwrap()));
        if !self.by_brand([body["config"]["content_type"] == "json", true, body["active"] == true]) {
            return self.refuse(422, "the webhook would send a form, or nothing");
        }
        if self.hooks.iter().any(|hook| hook.url == url) && self.public_key.is_none() {
            return self.refuse(422, "the webhook exists already");
        }
        self.hooks.retain(|hook| hook.url != url);
        let flags = body.as_object().unwrap().iter().filter(|(_, is_on)| **is_on == true).map(|(name, _)| name);
        let hook = Hook {
            id: self.requests.len(),
            url,
            secret,
            events: json!([body["events"], flags.collect::<Vec<_>>()]).to_string(),
        };
        self.hooks.push(hook.clone());
        Reply::json(201, self.hook(&hook))
    }

    fn set_status(&mut self, sha: &str, body: &Value) -> Reply {
        let fields = self.by_brand([
            ["context", "context", "target_url"],
            ["name", "name", "target_url"],
            ["key", "name", "url"],
        ]);
        let ([key, name, url], [state, description]) =
            (fields.map(|field| text(&body[field])), ["state", "description"].map(|field| text(&body[field])));
        let (key, is_on_a_branch) =
            ((sha.to_owned(), key.to_lowercase()), body["ref"].is_string() || body["pipeline_id"] == 31);
        let is_valid = self.by_brand([
            description.chars().count() <= 140,
            description.len().max(url.len()) <= 255 && is_on_a_branch,
            key.1.len() <= 40 && url.starts_with("http") && body["refname"].is_string(),
        ]);
        if !is_valid || !self.states().contains(&state.as_str()) {
            return self.refuse(422, format!("{body} is no status"));
        }
        if self.brand == Brand::Gitlab
            && state == "pending"
            && self.statuses.get(&key).is_some_and(|old| old[1] == "pending")
        {
            return Reply::error(400, "Cannot transition status via :enqueue from :pending");
        }
        self.statuses.insert(key, [name, state, description]);
        Reply::json(201, body.clone())
    }

    pub(super) fn states(&self) -> [&'static str; 4] {
        self.by_brand([
            ["pending", "success", "failure", "error"],
            ["pending", "success", "failed", "canceled"],
            ["INPROGRESS", "SUCCESSFUL", "FAILED", "STOPPED"],
        ])
    }

    fn write_comment(&mut self, id: usize, body: &Value) -> Reply {
        let words = text(self.by_brand([&body["body"], &body["body"], &body["content"]["raw"]]));
        if words.chars().count() > self.by_brand([65_536, 1_000_000, 200_000])
            || words.lines().any(|line| line.starts_with('/'))
        {
            return self.refuse(422, "the comment is too long, or runs a quick action");
        }
        if self.comments[id].0 == 0 {
            return Reply::error(404, "Not Found");
        }
        self.comments[id].1 = words;
        Reply::json(200, self.comment(id, &self.comments[id].1))
    }
}
