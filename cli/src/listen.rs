//! The server's sockets, and the names by which they are reached.

use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::Path;

use actix_web::middleware::from_fn;
use actix_web::web::Data;
use actix_web::{HttpServer, dev};
use anyhow::Context;
use terrace_server::{App, telemetry};
use url::Url;

/// These mean this machine.
const LOCAL_NAMES: [&str; 3] = ["localhost", "terrace.localhost", "127.0.0.1"];

pub struct Listening {
    pub server: dev::Server,
    /// Where a person on this machine reaches it.
    pub url: Url,
    /// Where its own worker and engines do.
    pub worker_url: Url,
}

/// The names that `--listen` answers to, and its port.
pub fn names(listen: &str) -> anyhow::Result<(Vec<String>, u16)> {
    let addresses = listen.to_socket_addrs().with_context(|| format!("Cannot listen on {listen}"))?;
    let address = addresses.min().context("--listen names no address")?;
    let own = (!address.ip().is_unspecified() && address.ip() != Ipv4Addr::LOCALHOST).then(|| address.ip().to_string());
    Ok((LOCAL_NAMES.map(str::to_owned).into_iter().chain(own).collect(), address.port()))
}

pub fn start(
    app: Data<App>,
    listen: &str,
    tls: Option<rustls::ServerConfig>,
    data_dir: &Path,
) -> anyhow::Result<Listening> {
    let routes = move || {
        let site = actix_web::App::new().app_data(app.clone()).wrap(from_fn(terrace_web::guard));
        site.wrap(from_fn(telemetry::observe)).configure(terrace_server::routes).configure(terrace_web::routes)
    };
    // Without half-closed connections, a held request ends as soon as its client has gone.
    let server =
        HttpServer::new(routes).disable_signals().h1_allow_half_closed(false).tcp_nodelay(true).shutdown_timeout(10);
    let has_tls = tls.is_some();
    let server = match tls {
        Some(config) => server.bind_rustls_0_23(listen, config),
        None => server.bind(listen),
    };
    let server = server.with_context(|| format!("Cannot listen on {listen}"))?;
    let address = reachable(*server.addrs().first().context("--listen names no address")?);
    if !has_tls {
        let url: Url = format!("http://{address}").parse()?;
        return Ok(Listening { server: server.run(), worker_url: url.clone(), url });
    }
    let plain = loopback_listener(data_dir).context("Cannot listen for the server's own worker")?;
    let worker_url = format!("http://{}", plain.local_addr()?).parse()?;
    Ok(Listening { server: server.listen(plain)?.run(), url: format!("https://{address}").parse()?, worker_url })
}

pub fn for_metrics(app: Data<App>, listen: &str) -> anyhow::Result<dev::Server> {
    let routes = move || actix_web::App::new().app_data(app.clone()).configure(telemetry::open_routes);
    let server = HttpServer::new(routes).disable_signals().workers(1).bind(listen);
    Ok(server.with_context(|| format!("Cannot listen on --metrics-listen {listen}"))?.run())
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V4(v4) if v4.ip().is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(v6) if v6.ip().is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

/// A certificate may not name this machine, so the worker uses plain http. The port is kept across a restart,
/// because an engine that outlived the server is still trying to save there.
fn loopback_listener(data_dir: &Path) -> std::io::Result<TcpListener> {
    let record = data_dir.join("worker-port");
    let earlier = fs::read_to_string(&record).ok().and_then(|port| port.parse::<u16>().ok());
    // Below the ports that the system hands out, so that no connection takes it during a restart.
    let ports = earlier.into_iter().chain(std::iter::repeat_with(|| rand::random_range(30_000..32_768)).take(100));
    let listener =
        TcpListener::bind(&*ports.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))).collect::<Vec<_>>())?;
    fs::write(record, listener.local_addr()?.port().to_string())?;
    Ok(listener)
}
