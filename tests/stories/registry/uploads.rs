//! Modules whose versions are uploaded.

use crate::support::registry::{MODULES, calling, saying};
use crate::support::*;

#[test]
fn an_upload_as_people_really_pack_it_is_the_same_module_and_never_changes() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (module, clean) = (site.module(" greeting\u{a0}"), saying("one").with("README.md", "Hello\n"));
        let lived_in = clean
            .clone()
            .with("README.md", "\u{feff}Hello\r\n")
            .with("._main.tf", [0, 5, 22, 7])
            .with("terraform.tfstate", "state-canary")
            .with("terraform.tfstate.1700000000.backup", "state-canary")
            .with(".terraform/modules/x/main.tf", "{")
            .under("./greeting-1.1");
        let link = module.add_version("1.0.0");
        site.api.put_signed(&link, clean.archive()).ok();
        module.publish(" v1.1.0\n", &lived_in).ok();
        let contents = |version| {
            site.api.attributes(&module.path(&format!("/version?module_version={version}")))["contents"].take()
        };
        assert_eq!((contents("1.1.0"), &contents("1.0.0")[""]["readme"]), (contents("1.0.0"), &json!("Hello\n")));
        let listing = "output \"files\" { value = fileset(\".terraform/modules/it\", \"**\") }";
        let workspace = site.workspace("user");
        workspace
            .upload(&calling("localterraform.com/acme/greeting/null", "1.1.0").with("files.tf", listing))
            .apply()
            .reaches("applied");
        assert_eq!(workspace.outputs(), json!({"is": "one", "files": ["README.md", "main.tf"]}));

        site.api.put_signed(&link, clean.archive()).ok();
        site.api.put_signed(&link, saying("other").archive()).is_refused(409, "never changes");
        site.api.delete(&module.path("/1.0.0")).ok();
        for taken in ["1.0.0", "1.1.0", "1.1.0+rebuilt"] {
            site.api.post(&module.path("/versions"), json!({"version": taken})).is_refused(422, "was published before");
        }
        assert_eq!(module.versions(), ["1.1.0 ok"]);
        for action in ["module.create", "module.create_version", "module.publish", "module.delete_version"] {
            assert!(site.audit().contains(&format!("admin {action}")), "{action}");
        }
    });
}

#[test]
fn a_module_that_cannot_be_read_says_why_and_publishes_nothing() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--max-module-size", "100KB"]);
        let (module, good) = (site.module("fussy"), saying("good"));
        let whole = good.archive();
        for (archive, words) in [
            (good.clone().with("modules/a/b.tf", "\nlocals {").archive(), "modules/a/b.tf line 2"),
            (Files::default().with("README.md", "Soon").archive(), "no .tf files"),
            (b"PK a zip".to_vec(), "is not a .tar.gz"),
            (Vec::new(), "is not a .tar.gz"),
            (whole[..whole.len() - 4].to_vec(), "corrupt"),
            (good.clone().with("../escaped", "x").archive(), "escapes its directory"),
            (good.archive_with_links(&[("more.tf", "main.tf")]), "more.tf is a link"),
            (good.clone().with("big", vec![0; 100_001]).archive(), "over the limit of 100.0 kB (--max-module-size)"),
        ] {
            site.api.put_signed(&module.add_version("1.0.0"), archive).is_refused(422, words);
            assert_eq!(module.versions(), ["1.0.0 reg_ingress_failed"]);
            assert_has(&site.pages().read(&module.page("")), words);
        }
        site.api.put_signed(&module.add_version("1.0.0"), vec![0; 100_001]).is_refused(413, "--max-module-size");
        assert_eq!(site.blobs().len(), 0);
        site.api.post(&module.path("/versions"), json!({"version": "1.0"})).is_refused(422, "is not a version");
        site.api.post(MODULES, json!({"name": "FUSSY", "provider": "null"})).is_refused(422, "already been taken");
        site.api.post(MODULES, json!({"name": "a", "provider": "my-cloud"})).is_refused(422, "only letters and digits");

        module.publish("1.0.0", &good).ok();
        assert_eq!(site.blobs().len(), 2);
        site.api.delete("organizations/acme").ok();
        wait_until("its files to go with the organization", || site.blobs().is_empty());
    });
}
