//! A proxy between a worker and its server, for faults of the network.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};

use super::http::listen;

/// What happens to an answer.
pub enum Fate {
    Pass,
    Drop,
    /// It never arrives, and the connection stays open.
    Stall,
}

type Judge = dyn Fn(&str, &str) -> Fate + Send + Sync;
type Refuser = dyn Fn(&str) -> Option<&'static str> + Send + Sync;

#[derive(Default)]
struct Shared {
    is_cut: bool,
    open: Vec<TcpStream>,
    refuser: Option<Arc<Refuser>>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

impl Proxy {
    pub fn to(server: &str) -> Self {
        Self::judging(server, |_, _| Fate::Pass)
    }

    /// `judge` gets each request's method and path, and the start of its answer.
    pub fn judging(server: &str, judge: impl Fn(&str, &str) -> Fate + Send + Sync + 'static) -> Self {
        let (shared, address) =
            (Arc::new(Mutex::new(Shared::default())), server.trim_start_matches("http://").to_owned());
        let state = shared.clone();
        let port = listen(move |client| {
            let Ok(server) = TcpStream::connect(&address) else { return };
            let mut shared = state.lock().unwrap();
            if !shared.is_cut {
                shared.open.retain(|connection| connection.peer_addr().is_ok());
                shared.open.push(client.try_clone().unwrap());
                drop(shared);
                relay(&client, &server, &state, &judge);
            }
        });
        Self { url: format!("http://127.0.0.1:{port}"), shared }
    }

    pub fn cut(&self) {
        let mut shared = self.shared.lock().unwrap();
        shared.is_cut = true;
        shared.open.drain(..).for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }

    pub fn mend(&self) {
        self.shared.lock().unwrap().is_cut = false;
    }

    /// Answers some requests itself, with a status line.
    pub fn refuse(&self, refuser: impl Fn(&str) -> Option<&'static str> + Send + Sync + 'static) {
        self.shared.lock().unwrap().refuser = Some(Arc::new(refuser));
    }
}

fn relay(client: &TcpStream, server: &TcpStream, shared: &Mutex<Shared>, judge: &Judge) {
    let unanswered = Mutex::new(None);
    let ask = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        let Some((request, _)) = text.lines().next().and_then(|line| line.split_once(" HTTP/1.1")) else {
            return Fate::Pass;
        };
        if let Some(status) = shared.lock().unwrap().refuser.as_ref().and_then(|refuser| refuser(request)) {
            let mut client = client;
            client
                .write_all(format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").as_bytes())
                .ok();
            // Closing with the request unread would reset the connection ahead of the answer.
            std::io::copy(&mut client, &mut std::io::sink()).ok();
            return Fate::Drop;
        }
        *unanswered.lock().unwrap() = Some(request.to_owned());
        Fate::Pass
    };
    let answer = |bytes: &[u8]| match unanswered.lock().unwrap().take() {
        Some(request) => judge(&request, &String::from_utf8_lossy(bytes)),
        None => Fate::Pass,
    };
    std::thread::scope(|scope| {
        scope.spawn(|| copy(client, server, ask));
        copy(server, client, answer);
    });
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, inspect: impl Fn(&[u8]) -> Fate) {
    let mut buffer = vec![0; 64 * 1024];
    to.set_nodelay(true).ok();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        match inspect(&buffer[..count]) {
            Fate::Pass if to.write_all(&buffer[..count]).is_ok() => {}
            Fate::Stall => {}
            Fate::Pass | Fate::Drop => break,
        }
    }
    [from, to].into_iter().for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
}
