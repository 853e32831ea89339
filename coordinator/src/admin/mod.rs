//! The admin address: the status page, health, status, metrics, and an operator's orders.

mod orders;
mod page;
mod status;

use crate::dispatcher::Dispatcher;
use crate::group::Group;
use crate::legacy::Health;
use crate::metrics::gauges::{self, Reading};
use crate::tokens::Tokens;
use a2z_protocol::{Token, tls};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header, uri::Authority};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use std::{fs, net::IpAddr, net::SocketAddr, path::Path, path::PathBuf, sync::Arc};
use tokio::sync::Semaphore;

pub struct Admin {
    dispatcher: Arc<Dispatcher>,
    share: Option<Arc<Health>>,
    group: Option<Arc<Group>>,
    store: PathBuf,
    /// Reports are made one at a time, so that many watchers take at most one core.
    reporter: Arc<Semaphore>,
}

/// Each request must carry its peer's address as an extension.
pub fn router(
    dispatcher: Arc<Dispatcher>,
    tokens: Arc<Tokens>,
    share: Option<Arc<Health>>,
    group: Option<Arc<Group>>,
    data: &Path,
) -> Router {
    let admin =
        Admin { dispatcher, share, group, store: crate::store::folder(data), reporter: Semaphore::new(1).into() };
    Router::new()
        .route("/api/status", get(|State(admin)| report(admin, |admin| Json(admin.status()).into_response())))
        .route("/metrics", get(|State(admin)| report(admin, Admin::metrics)))
        .route("/api/nodes/{letter}/{order}", post(orders::order))
        .route("/api/abnormal_ends/{number}/replay", post(orders::replay))
        .layer(middleware::from_fn_with_state(tokens, guard))
        .route("/healthz", get("ok\n"))
        .merge(page::router())
        .with_state(admin.into())
}

/// Off the thread that dispatches, since a large cluster's report takes milliseconds.
async fn report(admin: Arc<Admin>, make: fn(&Admin) -> Response) -> Response {
    let turn = admin.reporter.clone().acquire_owned().await;
    let made = tokio::task::spawn_blocking(move || (make(&admin), turn).0).await;
    made.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// A change needs the admin token. Reading from another machine needs that or the metrics token.
async fn guard(
    State(tokens): State<Arc<Tokens>>,
    Extension(peer): Extension<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let bearer =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let holds = |token: &Token| bearer.is_some_and(|bearer| token.matches(bearer));
    let reads = matches!(*request.method(), Method::GET | Method::HEAD);
    let is_local = !tls::is_remote(peer) && is_direct(request.headers());
    if holds(&tokens.admin) || reads && (is_local || holds(&tokens.metrics)) {
        return next.run(request).await;
    }
    let file = if reads { "metrics-token" } else { "admin-token" };
    (StatusCode::FORBIDDEN, format!("send the coordinator's {file} as `Authorization: Bearer <token>`\n"))
        .into_response()
}

/// A proxy connects from loopback for someone elsewhere, and so does a browser whose page has pointed its own name
/// at this machine (DNS rebinding).
fn is_direct(headers: &HeaderMap) -> bool {
    let is_ours = |host: Authority| {
        let name = host.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
        name.parse::<IpAddr>().is_ok() || name.rsplit('.').next() == Some("localhost")
    };
    let is_forwarded = ["forwarded", "x-forwarded-for"].iter().any(|name| headers.contains_key(*name));
    !is_forwarded
        && headers.get(header::HOST).is_none_or(|host| Authority::try_from(host.as_bytes()).is_ok_and(is_ours))
}

impl Admin {
    fn metrics(&self) -> Response {
        let (status, recent) = (self.present(), self.dispatcher.ended_within(gauges::RECENT_SECONDS));
        let status::Present { nodes, projects, queue_limit, coordinators, etcd } = status;
        let reading = Reading {
            nodes,
            projects,
            recent,
            queue_limit,
            store_bytes: size(&self.store),
            coordinators,
            etcd_up: etcd.as_ref().is_none_or(|etcd| etcd.error.is_none()),
            numbers_left: etcd.map(|etcd| etcd.numbers_left),
            works_share: self.share.as_ref().map(|share| share.is_worked()),
        };
        let mut families = self.dispatcher.counters().gather();
        families.extend(gauges::read(&reading).gather());
        match prometheus::TextEncoder::new().encode_to_string(&families) {
            Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }
}

fn size(folder: &Path) -> u64 {
    let of =
        |entry: fs::DirEntry| entry.metadata().map(|it| if it.is_dir() { size(&entry.path()) } else { it.len() }).ok();
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(of).sum()
}
