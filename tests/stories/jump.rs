//! Ctrl+K.

use crate::support::browser::browse;
use crate::support::pages::Pages;
use crate::support::*;

#[test]
fn a_few_words_lead_to_a_workspace_a_run_or_a_page_that_one_may_open() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (app, others) =
            (site.workspace("app"), Vec::from_iter((0..13).map(|n| site.workspace(&format!("a-app-{n}")))));
        app.upload(&workload("hello"));
        let [first, second] =
            ["First", "Use <b>bold</b> names"].map(|message| app.run_with(json!({"message": message})).id);
        browse(&site, "jump.js", json!({"first": first, "second": second}));

        let reader = site.member("reader", &[&site.team_on("readers", &others[3].id, "read")]);
        let offered = |pages: &Pages, words: &str| {
            let page = pages.read(&format!("/app/settings/jump?q={words}"));
            let addresses =
                page.split("<a class=\"place\"").skip(1).map(|link| link.split('"').nth(3).unwrap().to_owned());
            Vec::from_iter(addresses)
        };
        assert_eq!(offered(&reader.pages, "app"), [others[3].page("")]);
        assert_eq!(offered(&reader.pages, "app%09+run"), [others[3].page("/runs")]);
        for words in
            [&first, "app+first", "app+%231", "app+settings", "audit", "users", "%25", "app+%2399999999999999999999"]
        {
            assert_eq!(offered(&reader.pages, words), [""; 0], "{words}");
        }
        assert_has(&reader.pages.get(&format!("/app/settings/jump?q={}", "x".repeat(201))).body, "200 characters");
    });
}
