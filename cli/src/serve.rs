//! `terrace serve`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use actix_web::middleware::from_fn;
use actix_web::web::Data;
use actix_web::{HttpServer, dev};
use anyhow::Context;
use clap::Args;
use futures_util::{FutureExt, TryFutureExt};
use terrace_server::accounts::first_run;
use terrace_server::platform::{Settings, Storage};
use terrace_server::{App, Error, background, demo};
use terrace_worker::{Drain, Worker};
use url::Url;

use crate::flags::{SettingsFlags, StorageFlags};
use crate::signals::Signals;
use crate::worker::WorkerFlags;

const DEMO_POLL: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, env = "TERRACE_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDRESS")]
    listen: String,
    /// Makes a git repository and a workspace to try things with
    #[arg(long, env = "TERRACE_DEMO", value_parser = clap::builder::BoolishValueParser::new())]
    demo: bool,
    #[command(flatten)]
    storage: StorageFlags,
    #[command(flatten)]
    settings: SettingsFlags,
    #[command(flatten)]
    worker: WorkerFlags,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let (signals, drain, drain_timeout) = (Signals::listen()?, Drain::default(), self.worker.drain_timeout);
        let (storage, mut settings) = (Storage::from(self.storage), Settings::from(self.settings));
        if self.demo {
            (settings.allow_local_repos, settings.git_poll) = (true, settings.git_poll.min(DEMO_POLL));
        }
        let app = Data::new(App::open(&storage, settings).await?);
        let (server, own_url) = bind(app.clone(), &self.listen)?;

        let mut config =
            self.worker.config(storage.data_dir.join("work"), vec![storage.data_dir.clone(), storage.key_path()]);
        if self.demo
            && let Err(cause) = terrace_worker::check_isolation(&config.isolation)
        {
            tracing::warn!("The demo runs without a sandbox. {cause:#}");
            config.isolation.bubblewrap = false;
        }
        let worker = (config.slots > 0)
            .then(|| Worker::new(config, own_url.clone(), app.builtin_worker_token.clone(), drain.clone()));
        let worker = worker.transpose()?;
        greet(&app, app.settings.public_url.as_ref().unwrap_or(&own_url), self.demo.then_some(&storage.data_dir))
            .await
            .map_err(Error::into_cause)?;

        // The server answers until its worker is done, since the engines save through it.
        let handle = server.handle();
        let working = async {
            let outcome = match worker {
                Some(worker) => worker.run().await,
                None => drain.begun.cancelled().map(Ok).await,
            };
            app.closing.cancel();
            handle.stop(true).await;
            outcome
        };
        let serving = async { tokio::try_join!(server.err_into(), working, background::run(&app).map(Ok)) };
        tokio::select! {
            outcome = serving => outcome.map(drop),
            forced = signals.drive(&drain, drain_timeout) => Err(forced),
        }
    }
}

/// Returns the server, and the URL at which this machine reaches it.
fn bind(app: Data<App>, listen: &str) -> anyhow::Result<(dev::Server, Url)> {
    let routes = move || {
        let site = actix_web::App::new().app_data(app.clone()).wrap(from_fn(terrace_web::guard));
        site.configure(terrace_server::routes).configure(terrace_web::routes)
    };
    // Without half-closed connections, a held request ends as soon as its client has gone.
    let server =
        HttpServer::new(routes).disable_signals().h1_allow_half_closed(false).tcp_nodelay(true).shutdown_timeout(10);
    let server = server.bind(listen).with_context(|| format!("Cannot listen on {listen}"))?;
    let mut address = *server.addrs().first().context("--listen names no address")?;
    match address {
        SocketAddr::V4(v4) if v4.ip().is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(v6) if v6.ip().is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok((server.run(), format!("http://{address}").parse()?))
}

async fn greet(app: &App, url: &Url, demo_dir: Option<&Path>) -> terrace_server::Result<()> {
    if let Some(directory) = demo_dir {
        let clone = demo::prepare(app, directory).await?;
        println!("The demo has a plan waiting for you. To start another, edit main.tf in");
        println!("  {}\nand there run: git commit -am 'Try a change' && git push\n", clone.display());
    }
    match first_run::issue(app).await? {
        Some(token) => {
            println!("Open this link to create your account. It works once:\n  {url}setup/{}", token.expose())
        }
        None => println!("Sign in at {url}"),
    }
    println!("Terrace is listening at {url}");
    Ok(())
}
