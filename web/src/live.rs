//! Server-sent events. `changed` tells a page to fetch itself again, so it never needs more access than it had.

use std::convert::Infallible;
use std::time::Duration;

use actix_web::HttpResponse;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use terrace_server::access::{Action, Permit};
use terrace_server::accounts::sign_in;
use terrace_server::platform::Subscription;
use tokio_util::task::AbortOnDropHandle;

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

/// Begins with one, for whatever happened since the page was rendered.
fn heartbeat() -> impl Stream<Item = Bytes> {
    async_stream::stream! {
        loop {
            yield changed();
            tokio::time::sleep(AT_LEAST_EVERY).await;
        }
    }
}

fn changed() -> Bytes {
    event("changed", &true.into())
}

/// For events that come from queries. A stream that is merged with others can be left unpolled halfway through one,
/// and would then keep its database connection, so it gets a task of its own.
pub fn detached<T: 'static>(events: impl Stream<Item = T> + 'static) -> impl Stream<Item = T> {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let task = tokio::task::spawn_local(async move {
        let mut events = std::pin::pin!(events);
        while let Some(event) = events.next().await
            && sender.send(event).await.is_ok()
        {}
    });
    let task = AbortOnDropHandle::new(task);
    async_stream::stream! {
        let _task = task;
        while let Some(event) = receiver.recv().await {
            yield event;
        }
    }
}

/// Sends the events until the visitor signs out or loses the permit, or the server stops.
pub fn respond<A: Action + 'static>(
    visitor: Visitor,
    permit: Permit<A>,
    events: impl Stream<Item = Bytes> + 'static,
) -> HttpResponse {
    let closing = visitor.app.closing.clone().cancelled_owned();
    let access = stream::select(heartbeat(), changes(sign_in::watch(&visitor.app))).map(Some);
    let both = stream::select(events.map(Some).chain(stream::iter([None])), access);
    let allowed = async_stream::stream! {
        for await event in both {
            match event {
                Some(event) if visitor.is_still_signed_in().await && permit.still_holds(&visitor.app).await => {
                    yield Ok::<_, Infallible>(event);
                }
                _ => return,
            }
        }
    };
    HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("X-Accel-Buffering", "no"))
        .streaming(allowed.take_until(closing))
}
