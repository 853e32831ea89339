//! Serves HTTP/1.1 on one connection, and cuts off a client that is slow or silent.

use a2z_link::Stream;
use hyper::body::{Body, Incoming};
use hyper::service::HttpService;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::{error::Error, pin::pin, time::Duration};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

/// Closing with unread input resets the connection, and a client that is still sending would lose our refusal.
const LINGER: Duration = Duration::from_secs(2);

/// `patience` bounds the wait for a request's headers, and any stall while the client takes a reply.
/// After `stop`, the request under way is finished first.
pub async fn serve<S>(mut stream: Stream, service: S, patience: Duration, stop: &CancellationToken)
where
    S: HttpService<Incoming, ResBody: Body<Error: Into<Box<dyn Error + Send + Sync>>> + 'static>,
{
    let outcome = {
        let mut timed = pin!(TimeoutWriter::new(&mut stream));
        timed.as_mut().set_timeout_pinned(Some(patience));
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(patience);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(timed), service));
        match stop.run_until_cancelled(connection.as_mut()).await {
            Some(outcome) => outcome,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if outcome.map_or_else(|error| error.is_parse(), |()| !stop.is_cancelled()) {
        let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}
