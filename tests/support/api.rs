//! The API, as one token sees it.

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;

use super::*;

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    pub url: String,
    pub token: String,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub fn client() -> reqwest::blocking::ClientBuilder {
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider().install_default().ok();
    // Servers are killed between calls, so no connection is kept.
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .pool_max_idle_per_host(0)
        .redirect(reqwest::redirect::Policy::none())
        .timeout(PATIENCE)
}

pub fn send(request: RequestBuilder) -> Answer {
    let response = request.send().unwrap();
    Answer { status: response.status().as_u16(), headers: response.headers().clone(), body: response.text().unwrap() }
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        Self { client: client().build().unwrap(), url: url.to_owned(), token: token.to_owned() }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(method.parse().unwrap(), format!("{}/api/v2/{path}", self.url)).bearer_auth(&self.token)
    }

    pub fn get(&self, path: &str) -> Answer {
        send(self.request("GET", path))
    }

    pub fn post(&self, path: &str, attributes: Value) -> Answer {
        send(self.request("POST", path).json(&json!({"data": {"attributes": attributes}})))
    }

    pub fn patch(&self, path: &str, attributes: Value) -> Answer {
        send(self.request("PATCH", path).json(&json!({"data": {"attributes": attributes}})))
    }

    pub fn delete(&self, path: &str) -> Answer {
        send(self.request("DELETE", path))
    }

    /// With a whole `data` member.
    pub fn send(&self, method: &str, path: &str, data: Value) -> Answer {
        send(self.request(method, path).json(&json!({"data": data})))
    }

    /// Returns the new thing's id.
    #[track_caller]
    pub fn create(&self, path: &str, attributes: Value) -> String {
        text(&self.post(path, attributes).ok()["data"]["id"])
    }

    /// One attribute of everything in a list.
    pub fn each(&self, path: &str, attribute: &str) -> Vec<String> {
        self.all(path).iter().map(|one| text(&one["attributes"][attribute])).collect()
    }

    /// To a signed URL, which takes no token.
    pub fn put_signed(&self, url: &Value, bytes: impl Into<Vec<u8>>) -> Answer {
        send(self.client.put(text(url)).body(bytes.into()))
    }

    #[track_caller]
    pub fn attributes(&self, path: &str) -> Value {
        self.get(path).ok()["data"]["attributes"].take()
    }

    /// Every page of a list.
    pub fn all(&self, path: &str) -> Vec<Value> {
        let (mut all, mut next, separator) = (Vec::new(), json!(1), if path.contains('?') { '&' } else { '?' });
        while !next.is_null() {
            let mut page = self.get(&format!("{path}{separator}page[size]=100&page[number]={next}")).ok();
            all.append(page["data"].as_array_mut().unwrap());
            next = page["meta"]["pagination"]["next-page"].take();
        }
        all
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.body);
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    #[track_caller]
    pub fn is_refused(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        assert_has(&self.body, words);
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
