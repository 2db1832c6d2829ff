//! Probes for a load balancer or a service manager.

use std::time::Duration;

use actix_web::web::{Data, ServiceConfig};
use actix_web::{HttpResponse, get};
use futures_util::future::join_all;
use strum::VariantArray;
use tokio::time::timeout;

use crate::jsonapi::Query;
use crate::{App, Result};

const PATIENCE: Duration = Duration::from_secs(3);

terrace_model::text_enum! {
    pub enum Dependency { Database, Storage, Bus }
}

impl Dependency {
    pub async fn answers(self, app: &App) -> bool {
        let asking = async {
            match self {
                Self::Database => app.db.reader().ping().await.is_ok(),
                Self::Storage => app.blobs.answers().await,
                Self::Bus => app.redis.as_ref().is_none_or(|redis| redis.is_up()),
            }
        };
        timeout(PATIENCE, asking).await.unwrap_or(false)
    }

    fn complaint(self) -> &'static str {
        match self {
            Self::Database => "The database does not answer.\n",
            Self::Storage => "The blob store does not answer.\n",
            Self::Bus => "Redis does not answer.\n",
        }
    }
}

pub fn routes(config: &mut ServiceConfig) {
    config.service(alive).service(ready);
}

/// Fails only where a restart could help, and so not while the database is away.
#[get("/healthz")]
async fn alive(app: Data<App>) -> HttpResponse {
    let silence = app.lobby.unattended_for();
    if silence < 2 * app.settings.lease || !Dependency::Database.answers(&app).await {
        return HttpResponse::Ok().body("ok\n");
    }
    let complaint =
        format!("The server has not looked for jobs in {} s, though its database answers.", silence.as_secs());
    tracing::error!("{complaint}");
    HttpResponse::ServiceUnavailable().body(complaint + "\n")
}

#[get("/readyz")]
async fn ready(app: Data<App>, query: Query) -> Result<HttpResponse> {
    let excluded = query.list::<Dependency>("exclude")?;
    let asked = Dependency::VARIANTS.iter().filter(|one| !excluded.contains(one));
    let complaints = join_all(asked.map(async |one| if one.answers(&app).await { "" } else { one.complaint() })).await;
    Ok(match complaints.concat() {
        none if none.is_empty() => HttpResponse::Ok().body("ok\n"),
        some => HttpResponse::ServiceUnavailable().body(some),
    })
}
