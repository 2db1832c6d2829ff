//! Real webhooks, read against the table that comes with them. They are public test data, kept beside the checkout.

use std::io::Write;

use terrace_model::forge::{Change, PullState, Service};

use crate::support::*;

fn quoted(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

#[test]
fn every_sample_payload_parses_to_its_listed_values() {
    let directory = files::tests_directory().join("../../shared/webhooks");
    let Ok(table) = std::fs::read_to_string(directory.join("README.md")) else {
        return writeln!(std::io::stderr(), "SKIPPED: there are no sample webhooks in {}", directory.display())
            .unwrap();
    };
    let gitea_headers: Value =
        serde_json::from_slice(&std::fs::read(directory.join("gitea/headers.json")).unwrap()).unwrap();
    let mut count = 0;
    for (name, service) in [
        ("github", Service::Github),
        ("gitlab", Service::GitlabHosted),
        ("bitbucket", Service::BitbucketHosted),
        ("gitea", Service::Gitea),
    ] {
        let section = table.split("\n## ").find(|section| section.starts_with(&format!("{name}/"))).unwrap();
        for row in section.lines().filter(|line| line.starts_with("| `")) {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            let (file, forge) = (quoted(cells[1])[0], service.forge());
            let body = std::fs::read(directory.join(name).join(file)).unwrap();
            let notice = forge.notice(quoted(cells[3])[0], &serde_json::from_slice(&body).unwrap());
            println!("{name}/{file}");
            assert_eq!((notice.repository.name.as_str(), notice.changes.len()), (quoted(cells[4])[0], 1));
            assert!(!notice.repository.id.is_empty() && !notice.sender.is_empty());
            check(&notice.changes[0], service, [cells[5], cells[6], cells[7], cells[8]]);
            if service == Service::Gitea {
                let proof = text(&gitea_headers[file]["X-Gitea-Signature"]);
                assert_eq!(
                    ["test-secret", "other"].map(|secret| forge.is_genuine(&proof, &body, &secret.into())),
                    [true, false]
                );
            }
            count += 1;
        }
    }
    let files = walkdir::WalkDir::new(directory).min_depth(2).into_iter().flatten();
    assert_eq!(count, files.filter(|file| file.file_name() != "headers.json").count());
}

fn check(change: &Change, service: Service, [what, sha, number, fork]: [&str; 4]) {
    let (words, sha) = (quoted(what), quoted(sha).first().copied());
    let pull = match change {
        Change::Push { is_tag, name, sha: found } => {
            return assert_eq!((*is_tag, name.as_str(), found.as_deref()), (what.starts_with("tag"), words[0], sha));
        }
        Change::Comment { number: found, text, pull } => {
            assert_eq!((text.as_str(), found.to_string().as_str()), (words[0], number));
            let Some(pull) = pull else { return assert_eq!((sha, fork), (None, "unknown")) };
            pull
        }
        Change::Pull { action, pull } => {
            assert!(service == Service::BitbucketHosted || action == words[0]);
            let is_merged = what.contains("merged as") || ["merge", "MERGED"].contains(&words[0]);
            let state = if is_merged {
                PullState::Merged
            } else if words[0].starts_with("close") {
                PullState::Closed
            } else {
                PullState::Open
            };
            assert_eq!((pull.state, pull.merged_as.is_some()), (state, is_merged));
            assert!(!what.contains("merged as") || pull.merged_as.as_deref() == words.last().copied());
            pull
        }
    };
    assert_eq!(
        (Some(pull.sha.as_str()), pull.number.to_string().as_str(), pull.fork.as_deref()),
        (sha, number, quoted(fork).first().copied())
    );
    assert!(
        !what.contains(" into ") || what.contains(&format!("`{}` into `{}`", pull.branch, pull.target)),
        "{pull:?}"
    );
    assert!(pull.updated_at.timestamp() > 0 && pull.url.starts_with("http"), "{pull:?}");
}
