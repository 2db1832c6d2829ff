//! A stand-in's server, and git's smart protocol through `git http-backend`.

use std::collections::HashMap;
use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;

use actix_web::dev::ServerHandle;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

pub struct Request {
    pub method: String,
    /// Still encoded.
    pub path: String,
    query: String,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// From the query or the form.
    pub fn field(&self, name: &str) -> String {
        let pairs = url::form_urlencoded::parse(self.query.as_bytes()).chain(url::form_urlencoded::parse(&self.body));
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).last().unwrap_or_default()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .ok()
            .filter(|_| self.header("content-type") == "application/json")
            .unwrap_or_default()
    }

    pub fn basic(&self) -> [String; 2] {
        let pair =
            self.header("authorization").strip_prefix("Basic ").map(|pair| BASE64_STANDARD.decode(pair).unwrap());
        let pair = String::from_utf8(pair.unwrap_or_default()).unwrap();
        <[&str; 2]>::from(pair.split_once(':').unwrap_or_default()).map(str::to_owned)
    }

    pub fn is_git(&self) -> bool {
        self.path.contains(".git/")
    }

    pub(super) fn query_without_page(&self) -> String {
        self.query.split('&').filter(|pair| !pair.starts_with("page=")).collect::<Vec<_>>().join("&")
    }
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        Self { status, headers: Vec::new(), body }.with("content-type", "application/json")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message}))
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

pub(super) fn serve(listener: TcpListener, world: Arc<Mutex<World>>) -> ServerHandle {
    let handle = move |request: HttpRequest, body: web::Bytes| {
        let headers = request
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()))
            .collect();
        let (method, path, query) =
            (request.method().to_string(), request.uri().path().to_owned(), request.query_string().to_owned());
        let reply = world.lock().unwrap().answer(&Request { method, path, query, headers, body: body.into() });
        let mut response = HttpResponse::build(reply.status.try_into().unwrap());
        reply.headers.into_iter().for_each(|header| _ = response.insert_header(header));
        std::future::ready(response.body(reply.body))
    };
    let (sender, receiver) = std::sync::mpsc::channel();
    let serving = async move {
        let server = HttpServer::new(move || App::new().default_service(web::to(handle.clone())));
        let server = server.workers(1).disable_signals().listen(listener).unwrap().run();
        sender.send(server.handle()).unwrap();
        server.await
    };
    std::thread::spawn(move || actix_web::rt::System::new().block_on(serving));
    receiver.recv().unwrap()
}

impl World {
    fn answer(&mut self, request: &Request) -> Reply {
        self.requests.push(format!("{} {}", request.method, request.path));
        let Some(mut fault) = self.fault.take() else { return self.route(request) };
        let reply = fault(request, &mut || self.route(request));
        self.fault = Some(fault);
        reply
    }

    fn route(&mut self, request: &Request) -> Reply {
        match request.path.strip_prefix(self.by_brand(["/api/v3/", "/api/v4/", "/2.0/"])) {
            Some(path) => self.api(request, path),
            None if request.is_git() => self.upload_pack(request),
            None => self.oauth(request),
        }
    }

    fn upload_pack(&mut self, request: &Request) -> Reply {
        let ([user, token], (name, rest)) = (request.basic(), request.path[1..].split_once(".git").unwrap());
        if !self.access_tokens.contains(&token) {
            return Reply::error(401, "Bad credentials").with("www-authenticate", "Basic realm=\"git\"");
        }
        let expected =
            self.by_brand([["x-access-token"; 2], ["oauth2"; 2], ["x-token-auth", "x-bitbucket-api-token-auth"]]);
        let directory = match name {
            _ if !expected.contains(&user.as_str()) => {
                return self.refuse(403, format!("{user} is not git's user here"));
            }
            "stranger/infra" => "fork.git",
            _ if name == self.name => "origin.git",
            _ => return Reply::error(404, "Not Found"),
        };
        let mut backend = command("git");
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", &self.root).env("GIT_HTTP_EXPORT_ALL", "1");
        backend
            .env("PATH_INFO", format!("/{directory}{rest}"))
            .env("QUERY_STRING", &request.query)
            .env("REQUEST_METHOD", &request.method);
        let mut backend = backend
            .env("CONTENT_TYPE", request.header("content-type"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        backend.stdin.take().unwrap().write_all(&request.body).unwrap();
        let mut head = backend.wait_with_output().unwrap().stdout;
        let body = head.split_off(head.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
        let headers = str::from_utf8(&head).unwrap().lines().filter_map(|line| line.split_once(": "));
        headers.fold(Reply { status: 200, headers: Vec::new(), body }, |reply, (name, value)| reply.with(name, value))
    }
}
