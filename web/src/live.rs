//! Server-sent events. `changed` tells a page to fetch itself again, so it never needs more access than it had.

use std::convert::Infallible;
use std::time::Duration;

use actix_web::HttpResponse;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use terrace_server::platform::Subscription;

use crate::request::Visitor;

/// Also keeps proxies from dropping the connection, and refreshes what changes by time alone.
pub const AT_LEAST_EVERY: Duration = Duration::from_secs(15);
pub const AT_MOST_EVERY: Duration = Duration::from_millis(150);

pub fn event(name: &str, data: &serde_json::Value) -> Bytes {
    format!("event: {name}\ndata: {data}\n\n").into()
}

/// Begins with one, for whatever happened since the page was rendered.
pub fn changes(mut subscription: Subscription) -> impl Stream<Item = Bytes> {
    async_stream::stream! {
        loop {
            yield event("changed", &true.into());
            tokio::time::sleep(AT_MOST_EVERY).await;
            subscription.wait(AT_LEAST_EVERY).await;
        }
    }
}

/// Sends the events until the visitor signs out or the server stops.
pub fn respond(visitor: Visitor, events: impl Stream<Item = Bytes> + 'static) -> HttpResponse {
    let closing = visitor.app.closing.clone().cancelled_owned();
    let allowed = async_stream::stream! {
        for await event in events {
            if !visitor.is_still_signed_in().await {
                return;
            }
            yield Ok::<_, Infallible>(event);
        }
    };
    HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("X-Accel-Buffering", "no"))
        .streaming(allowed.take_until(closing))
}
