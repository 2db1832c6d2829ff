//! `terrace serve`.

use std::path::Path;
use std::time::Duration;

use actix_web::web::Data;
use clap::Args;
use futures_util::{FutureExt, TryFutureExt};
use terrace_server::accounts::first_run;
use terrace_server::platform::{Settings, Storage};
use terrace_server::{App, Error, background, demo};
use terrace_worker::{Drain, Worker};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::flags::{SettingsFlags, StorageFlags};
use crate::listen::{self, Listening};
use crate::signals::Signals;
use crate::tls::{Tls, TlsFlags};
use crate::worker::{WorkerFlags, host_name};

const DEMO_POLL: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, env = "TERRACE_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDRESS")]
    listen: String,
    /// A further address, with nothing but /metrics, which needs no token there
    #[arg(long, env = "TERRACE_METRICS_LISTEN", value_name = "ADDRESS")]
    metrics_listen: Option<String>,
    /// Makes a git repository and a workspace to try things with
    #[arg(long, env = "TERRACE_DEMO", value_parser = clap::builder::BoolishValueParser::new())]
    demo: bool,
    #[command(flatten)]
    tls: TlsFlags,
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
        let mut settings = Settings { redis_url: self.storage.redis_url.clone(), ..self.settings.try_into()? };
        let storage = Storage::from(self.storage);
        if self.demo {
            (settings.allow_local_repos, settings.git_poll) = (true, settings.git_poll.min(DEMO_POLL));
        }
        let mut app = App::open(&storage, settings).await?;
        let tls = learn_names(&mut app.settings, &self.listen, self.tls, &storage.data_dir)?;
        let hidden = [storage.data_dir.clone(), storage.key_path()]
            .into_iter()
            .chain(tls.as_ref().map(|tls| tls.key_file.clone()));
        let mut config = self.worker.config(storage.data_dir.join("work"), hidden.collect());
        let app = Data::new(app);
        let Listening { server, url: own_url, worker_url } =
            listen::start(app.clone(), &self.listen, tls.map(|tls| tls.config), &storage.data_dir)?;
        let metrics = self.metrics_listen.map(|address| listen::for_metrics(app.clone(), &address)).transpose()?;
        let _serving_metrics = metrics.map(|server| AbortOnDropHandle::new(tokio::spawn(server)));
        if self.demo
            && let Err(cause) = terrace_worker::check_isolation(&config.isolation)
        {
            tracing::warn!("The demo runs without a sandbox. {cause:#}");
            config.isolation.bubblewrap = false;
        }
        let worker = (config.slots > 0)
            .then(|| Worker::new(config, worker_url, app.builtin_worker_token.clone(), drain.clone()));
        let worker = worker.transpose()?;
        greet(&app, app.settings.public_url.as_ref().unwrap_or(&own_url), &storage.data_dir, self.demo)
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

/// Tells the settings what the server is called, and gets its certificate if it is to have one.
fn learn_names(settings: &mut Settings, listen: &str, flags: TlsFlags, data_dir: &Path) -> anyhow::Result<Option<Tls>> {
    let (mut names, port) = listen::names(listen)?;
    settings.hostnames.extend(names.iter().map(|name| format!("{name}:{port}")));
    names.extend(
        settings.public_url.as_ref().and_then(Url::host_str).map(|host| host.trim_matches(['[', ']']).to_owned()),
    );
    let tls = flags.load(data_dir, &names)?;
    if let Some(file) = tls.as_ref().and_then(|tls| tls.authority.as_ref()) {
        settings.own_authority = Some(std::fs::read_to_string(file)?);
        println!(
            "The certificate is self-signed. For the CLIs to trust it:\n  export SSL_CERT_FILE={}",
            std::path::absolute(file)?.display()
        );
    }
    Ok(tls)
}

async fn greet(app: &App, url: &Url, data_dir: &Path, is_demo: bool) -> terrace_server::Result<()> {
    if is_demo {
        let clone = demo::prepare(app, data_dir).await?;
        println!("The demo has a plan waiting for you. To start another, edit main.tf in");
        println!("  {}\nand there run: git commit -am 'Try a change' && git push\n", clone.display());
    }
    match first_run::issue(app, &format!("{}:{}", host_name(), data_dir.canonicalize()?.display())).await? {
        Some(token) => {
            println!("Open this link to create your account. It works once:\n  {url}setup/{}", token.expose())
        }
        None => println!("Sign in at {url}"),
    }
    println!("Terrace is listening at {url}");
    Ok(())
}
