//! The pages, fetched without a browser.

use reqwest::blocking::{Client, RequestBuilder};

use super::api::{Answer, client, send};

pub struct Pages {
    client: Client,
    url: String,
    pub cookie: String,
}

impl Pages {
    pub fn signed_out(url: &str) -> Self {
        Self { client: client().build().unwrap(), url: url.to_owned(), cookie: String::new() }
    }

    pub fn sign_in(url: &str, username: &str, password: &str) -> Self {
        let mut pages = Self::signed_out(url);
        let answer = send(pages.request("POST", "/sign-in").form(&[("username", username), ("password", password)]));
        assert_eq!(answer.status, 303, "{}", answer.body);
        pages.cookie = answer.header("set-cookie").split(';').next().unwrap().to_owned();
        pages
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url)).header("cookie", &self.cookie)
    }

    pub fn get(&self, path: &str) -> Answer {
        send(self.request("GET", path))
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        let answer = self.get(path);
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer.body
    }

    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let page = self.read("/app/organizations");
        let token = page.split(r#"name="csrf" value=""#).nth(1).unwrap().split('"').next().unwrap();
        send(self.request("POST", path).form(&[fields, &[("csrf", token)]].concat()))
    }
}
