//! Server-sent events. `changed` tells a page to fetch itself again, so it never needs more access than it had.

use std::convert::Infallible;
use std::time::Duration;

use actix_web::HttpResponse;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use terrace_server::access::{Action, Permit};
use terrace_server::accounts::sign_in;
use terrace_server::platform::Subscription;

use crate::request::Visitor;

/// Also keeps proxies from dropping the connection, and refreshes what changes by time alone.
pub const AT_LEAST_EVERY: Duration = Duration::from_secs(15);
pub const AT_MOST_EVERY: Duration = Duration::from_millis(150);

pub fn event(name: &str, data: &serde_json::Value) -> Bytes {
    format!("event: {name}\ndata: {data}\n\n").into()
}

pub fn changes(mut subscription: Subscription) -> impl Stream<Item = Bytes> {
    async_stream::stream! {
        loop {
            if subscription.wait(AT_LEAST_EVERY).await {
                yield changed();
                tokio::time::sleep(AT_MOST_EVERY).await;
            }
        }
    }
}

fn changed() -> Bytes {
    event("changed", &true.into())
}

/// Sends the events until the visitor signs out or loses the permit, or the server stops.
/// The events must not come from queries: left unpolled halfway through one, a stream would keep its connection.
pub fn respond<A: Action + 'static>(
    visitor: Visitor,
    permit: Permit<A>,
    events: impl Stream<Item = Bytes> + 'static,
) -> HttpResponse {
    let (closing, mut access) = (visitor.app.closing.clone().cancelled_owned(), sign_in::watch(&visitor.app));
    let allowed = async_stream::stream! {
        // The first tick is at once, for whatever happened since the page was rendered.
        let (mut events, mut heartbeat) = (std::pin::pin!(events), tokio::time::interval(AT_LEAST_EVERY));
        heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            // Access is asked about when it may have changed, and ahead of any event that came after.
            let event = tokio::select! {
                biased;
                _ = access.wait(Duration::MAX) => None,
                _ = heartbeat.tick() => None,
                event = events.next() => Some(event),
            };
            match event {
                Some(Some(event)) => yield Ok::<_, Infallible>(event),
                None if visitor.is_still_signed_in().await && permit.still_holds(&visitor.app).await => yield Ok(changed()),
                Some(None) | None => return,
            }
        }
    };
    HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("X-Accel-Buffering", "no"))
        .streaming(allowed.take_until(closing))
}
