//! What people do at a stand-in. Its webhooks have been answered by the time that each call returns.

use super::*;
use crate::support::host::Host;

impl StandIn {
    fn announce(&self, webhooks: impl IntoIterator<Item = Webhook>) {
        for webhook in webhooks {
            if !self.world().is_muted {
                assert_eq!(webhook.send().status, 202);
            }
            self.world().sent.push(webhook);
        }
    }

    fn change(&self, number: i64, actions: [&str; 3], edit: impl FnOnce(&mut Pull)) {
        let mut world = self.world();
        let pull = &mut world.pulls[number as usize - 1];
        edit(pull);
        pull.updated_at = chrono::Utc::now();
        let pull = pull.clone();
        if let Some(namespace) =
            world.by_brand([Some("pull"), Some("merge-requests"), None]).filter(|_| !pull.is_closed)
        {
            let source = world.path_of(if pull.is_fork { "fork.git" } else { "origin.git" });
            world.git("origin.git", &format!("fetch {source} +{}:refs/{namespace}/{number}/head", pull.branch));
        }
        let webhook = world.pull_event(&pull, actions);
        drop(world);
        self.announce(webhook);
    }

    fn open(&self, repository: &str, branch: &str, title: &str) -> i64 {
        let mut world = self.world();
        let (number, sha) = (world.pulls.len() as i64 + 1, world.git(repository, &format!("rev-parse {branch}")));
        let (title, branch, is_fork) = (title.to_owned(), branch.to_owned(), repository == "fork.git");
        world.pulls.push(Pull { number, title, branch, target: "main".to_owned(), sha, is_fork, ..Pull::default() });
        drop(world);
        self.change(number, ["opened", "open", "created"], |_| ());
        number
    }
}

impl Host for StandIn {
    fn credential(&self) -> Value {
        let service = self.world().by_brand(["github_enterprise", "gitlab_community_edition", "bitbucket_hosted"]);
        json!({"service-provider": service, "http-url": self.url, "oauth-token-string": TOKEN})
    }

    fn application(&self, callback: &str) -> [String; 2] {
        self.world().callback = callback.to_owned();
        CLIENT.map(str::to_owned)
    }

    fn name(&self) -> String {
        self.world().name.clone()
    }

    fn repository(&self) -> &Repository {
        &self.repository
    }

    fn notice(&self) {
        let mut world = self.world();
        let listed = world.git("origin.git", "for-each-ref --format=%(refname):%(objectname) refs/heads refs/tags");
        let now: BTreeMap<_, _> = listed
            .lines()
            .map(|line| line.split_once(':').unwrap())
            .map(|(name, at)| (name.to_owned(), at.to_owned()))
            .collect();
        let before = std::mem::replace(&mut world.references, now.clone());
        let changed =
            before.keys().chain(now.keys()).filter(|name| before.get(*name) != now.get(*name)).collect::<BTreeSet<_>>();
        let event = |name: &String| {
            world.push_event(
                name,
                now.get(name).map(|at| (at.as_str(), world.git("origin.git", &format!("rev-parse {at}^{{commit}}")))),
            )
        };
        let webhooks: Vec<_> = changed.into_iter().filter_map(event).collect();
        let moved = |pull: &Pull| {
            Some((pull.number, now.get(&format!("refs/heads/{}", pull.branch)).filter(|at| **at != pull.sha)?.clone()))
        };
        let moved: Vec<_> =
            world.pulls.iter().filter(|pull| !pull.is_closed && !pull.is_fork).filter_map(moved).collect();
        drop(world);
        self.announce(webhooks);
        moved
            .into_iter()
            .for_each(|(number, sha)| self.change(number, ["synchronize", "update", "updated"], |pull| pull.sha = sha));
    }

    fn open_pull(&self, branch: &str, title: &str) -> i64 {
        self.open("origin.git", branch, title)
    }

    fn push_to_fork(&self) -> i64 {
        let fork = self.world().path_of("fork.git");
        self.repository.git(&["push", &fork, "HEAD:refs/heads/patch"]);
        let known = self.world().pulls.iter().find(|pull| pull.is_fork).map(|pull| pull.number);
        let Some(number) = known else { return self.open("fork.git", "patch", "From a fork") };
        self.change(number, ["synchronize", "update", "updated"], |pull| {
            pull.sha = self.repository.git(&["rev-parse", "HEAD"])
        });
        number
    }

    fn retarget(&self, number: i64, target: &str) {
        self.change(number, ["edited", "update", "updated"], |pull| pull.target = target.to_owned());
    }

    /// It squashes, so the merge does not have the pull request's head in its history.
    fn merge(&self, number: i64) {
        let world = self.world();
        let Pull { sha, target, .. } = &world.pulls[number as usize - 1];
        let tree = world.git("origin.git", &format!("merge-tree --write-tree {target} {sha}"));
        let merge = world.git("origin.git", &format!("commit-tree {tree} -p {target} -m Merge"));
        world.git("origin.git", &format!("update-ref refs/heads/{target} {merge}"));
        drop(world);
        self.notice();
        self.change(number, ["closed", "merge", "fulfilled"], |pull| {
            (pull.is_closed, pull.merged_as) = (true, Some(merge))
        });
    }

    fn close(&self, number: i64) {
        self.change(number, ["closed", "close", "rejected"], |pull| pull.is_closed = true);
    }

    fn rename(&self, name: &str) {
        let mut world = self.world();
        world.former_name = Some(std::mem::replace(&mut world.name, format!("team/{name}")));
    }

    fn statuses(&self, sha: &str) -> BTreeMap<String, String> {
        let world = self.world();
        let word = |state: &str| {
            ["pending", "success", "failure", "canceled"][world.states().iter().position(|one| *one == state).unwrap()]
        };
        let own = world.statuses.iter().filter(|((of, _), _)| of == sha);
        own.map(|(_, [name, state, description])| (name.clone(), format!("{}: {description}", word(state)))).collect()
    }

    fn comments(&self, number: i64) -> Vec<String> {
        self.world().comments.iter().filter(|(on, _)| *on == number).map(|(_, text)| text.clone()).collect()
    }

    fn hooks(&self) -> usize {
        self.world().hooks.len()
    }
}
