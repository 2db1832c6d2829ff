//! The pages, fetched without a browser.

use reqwest::blocking::{Client, RequestBuilder};

use super::api::{Answer, Api, send};

pub struct Pages {
    client: Client,
    url: String,
    pub cookie: String,
}

/// As a browser sends a form that ends in a file.
pub fn with_file(request: RequestBuilder, fields: &[(&str, &str)], file: &[u8]) -> RequestBuilder {
    let head = |name: &str| format!("--next-part\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
    let texts = String::from_iter(fields.iter().map(|(name, value)| format!("{}{value}\r\n", head(name))));
    let body = [texts.as_bytes(), head("file").as_bytes(), file, b"\r\n--next-part--\r\n"].concat();
    request.header("content-type", "multipart/form-data; boundary=next-part").body(body)
}

impl Pages {
    pub fn signed_out(url: &str) -> Self {
        Self::beside(&Api::new(url, ""))
    }

    /// Signed out, and trusting the certificates that the API's client does.
    pub fn beside(api: &Api) -> Self {
        Self { client: api.client.clone(), url: api.url.clone(), cookie: String::new() }
    }

    pub fn sign_in(url: &str, username: &str, password: &str) -> Self {
        Self::signed_out(url).signed_in_as(username, password)
    }

    pub fn signed_in_as(self, username: &str, password: &str) -> Self {
        self.following(&self.post("/sign-in", &[("username", username), ("password", password)]))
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

    /// The text of the first block to copy in the element with this id.
    pub fn copy(&self, path: &str, id: &str) -> String {
        let page = self.read(path);
        let block = page.split(&format!("id=\"{id}\"")).nth(1).unwrap().split("<pre tabindex=\"0\">").nth(1).unwrap();
        block.split("</pre>").next().unwrap().replace("&#34;", "\"")
    }

    pub fn form_token(&self) -> String {
        let page = self.read("/app/organizations");
        page.split(r#"name="csrf" value=""#).nth(1).unwrap().split('"').next().unwrap().to_owned()
    }

    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        self.post(path, &[fields, &[("csrf", &self.form_token())]].concat())
    }

    pub fn upload(&self, path: &str, fields: &[(&str, &str)], file: impl AsRef<[u8]>) -> Answer {
        send(with_file(self.request("POST", path), &[fields, &[("csrf", &self.form_token())]].concat(), file.as_ref()))
    }

    /// With no form token.
    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        send(self.request("POST", path).form(fields))
    }

    /// With the cookie that an answer sets.
    #[track_caller]
    pub fn following(&self, answer: &Answer) -> Self {
        assert_eq!(answer.status, 303, "{}", answer.body);
        Self {
            client: self.client.clone(),
            url: self.url.clone(),
            cookie: answer.header("set-cookie").split(';').next().unwrap().to_owned(),
        }
    }

    pub fn is_signed_in(&self) -> bool {
        self.get("/app/organizations").status == 200
    }
}
