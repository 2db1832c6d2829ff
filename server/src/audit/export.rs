//! The audit trail as a file, of any length.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::Data;
use bytes::Bytes;
use futures_util::TryStreamExt;
use sea_orm::{ColumnTrait, QueryFilter, QuerySelect};
use serde_json::json;
use terrace_model::text_enum;

use super::entity::Column;
use super::trail::{self, Event, Filter, Trail};
use crate::{App, Error, Result};

const BATCH: u64 = 200;
const COLUMNS: [&str; 10] =
    ["at", "organization", "actor", "token", "address", "action", "target", "target_name", "workspace", "details"];

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "ExportFormat")]
    pub enum Format { #[default] Csv, Json }
}

pub async fn export(app: Data<App>, trail: Trail, filter: &Filter, format: Format) -> Result<HttpResponse> {
    let (select, tx) = (trail.select(&app, filter).await?, app.db.begin().await?);
    super::record_event(&tx, &trail.reader, trail.organization, "audit.export", format, json!({"filter": filter}))
        .await?;
    tx.commit().await?;
    let pieces = async_stream::try_stream! {
        // The mark tells a spreadsheet that the text is UTF-8.
        yield Bytes::from(if format == Format::Csv { format!("\u{feff}{}\r\n", COLUMNS.join(",")) } else { "[".to_owned() });
        let mut oldest = None;
        loop {
            let older = select.clone().filter(Column::Id.lt(oldest.unwrap_or(i64::MAX))).limit(BATCH);
            let events = trail::describe(&app, older.all(app.db.reader()).await?).await?;
            let Some(last) = events.last() else { break };
            yield Bytes::from(if format == Format::Csv { as_csv(&events)? } else { as_json(&events, oldest.is_none()) });
            oldest = Some(last.id);
        }
        if format == Format::Json {
            yield Bytes::from("\n]\n");
        }
    };
    Ok(HttpResponse::Ok()
        .content_type(if format == Format::Csv { "text/csv; charset=utf-8" } else { "application/json" })
        .insert_header(ContentDisposition::attachment(format!("audit.{format}")))
        .streaming(pieces.inspect_err(Error::log_if_internal)))
}

fn as_json(events: &[Event], are_first: bool) -> Vec<u8> {
    let lines: Vec<_> = events.iter().map(|event| json!(event).to_string()).collect();
    format!("{}\n{}", if are_first { "" } else { "," }, lines.join(",\n")).into_bytes()
}

fn as_csv(events: &[Event]) -> anyhow::Result<Vec<u8>> {
    let mut style = csv::WriterBuilder::new();
    // Quoted, a cell is not split at a semicolon where spreadsheets take that for the separator.
    let mut file = style.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for event in events {
        let cells = [
            event.at.to_rfc3339(),
            event.organization.clone().unwrap_or_default(),
            event.actor.clone(),
            event.token_id.map(|id| id.to_string()).unwrap_or_default(),
            event.address.clone().unwrap_or_default(),
            event.action.clone(),
            event.target.clone(),
            event.target_name().to_owned(),
            event.workspace.clone().unwrap_or_default(),
            event.details.to_string(),
        ];
        file.write_record(cells.map(as_text))?;
    }
    Ok(file.into_inner()?)
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}
