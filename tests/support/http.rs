//! Loopback servers that stand in for outside services.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Hands each connection to `serve` on a thread of its own, and returns the port.
pub fn listen(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> u16 {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(connection));
        }
    });
    port
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// `answer` gets the path, and gives the status line with any further headers, and the body.
    pub fn start(answer: impl Fn(&str) -> (String, Vec<u8>) + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let port = listen(move |mut connection| {
            let mut request = BufReader::new(&connection);
            let head: Vec<_> =
                (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let content = std::io::read_to_string(request.take(length.unwrap_or(0))).unwrap_or_default();
            let (status, body) = answer(head[0].split(' ').nth(1).unwrap());
            seen.lock().unwrap().push(format!("{}\n{content}", head.join("\n")));
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            connection.write_all(&[head.into_bytes(), body].concat()).ok();
        });
        Self { url: format!("http://127.0.0.1:{port}"), requests }
    }

    /// One that answers everything with 200.
    pub fn accepting() -> Self {
        Self::start(|_| ("200 OK".to_owned(), b"ok".into()))
    }

    /// The JSON of each request to this path.
    pub fn posts(&self, path: &str) -> Vec<serde_json::Value> {
        let own = self.requests().into_iter().filter(|request| request.starts_with(&format!("POST {path} ")));
        own.map(|request| serde_json::from_str(request.rsplit('\n').next().unwrap()).unwrap()).collect()
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
