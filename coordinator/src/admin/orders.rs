//! The calls that change something: drain, resume and replay.

use super::Admin;
use crate::dispatcher::Job;
use crate::replays::Replayed;
use crate::store::HISTORY;
use a2z_protocol::{Letter, RequestNumber};
use axum::Json;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// With a line that says what to do next.
type Refusal = (StatusCode, String);

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Drain,
    Resume,
}

/// Answers once the order is stored, so that it holds across a restart.
pub async fn order(
    State(admin): State<Arc<Admin>>,
    Path((node, order)): Path<(Letter, Order)>,
) -> Result<StatusCode, Refusal> {
    if !admin.dispatcher.nodes().iter().any(|known| known.letter == node) {
        let advice = match admin.group.as_ref().and_then(|group| group.other_holder()) {
            Some(holder) => format!("for an old run server, ask the shared folder's holder, {}", holder.admin),
            None => "the status lists the letters".into(),
        };
        return Err((StatusCode::NOT_FOUND, format!("no node {node} has ever joined; {advice}\n")));
    }
    match &admin.group {
        Some(group) => group.set_drained(node, order == Order::Drain).await.map_err(|error| {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the coordinators cannot agree on it until etcd is back: {error}\n"),
            )
        })?,
        None => admin.dispatcher.set_drained(node, order == Order::Drain),
    }
    tracing::info!(%node, ?order, "operator's order");
    match admin.dispatcher.stored().await {
        true => Ok(StatusCode::NO_CONTENT),
        false => {
            Err((StatusCode::INSUFFICIENT_STORAGE, "the store cannot be written; see the coordinator's log\n".into()))
        }
    }
}

/// How a replay ended. Its page is the visitor's, and is not shown.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    replayed: Replayed,
    node: Option<Letter>,
}

pub async fn replay(
    State(admin): State<Arc<Admin>>,
    Path(number): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Json<Outcome>, Refusal> {
    let refuse = |status, why: &str| (status, format!("{why}\n"));
    let (dispatcher, replays) = (&admin.dispatcher, admin.dispatcher.replays.clone());
    let first: RequestNumber =
        number.parse().map_err(|_| refuse(StatusCode::BAD_REQUEST, "a request number has 13 digits"))?;
    let ended = dispatcher.history(HISTORY).into_iter().find(|ended| ended.request.number == first);
    let ended = ended.ok_or_else(|| refuse(StatusCode::NOT_FOUND, "that is no abnormal end; the status lists them"))?;
    let kept = tokio::task::spawn_blocking(move || replays.open(first)).await.ok().flatten();
    let (request, body) =
        kept.ok_or_else(|| refuse(StatusCode::GONE, "the request is not kept; ask its user to send it again"))?;
    let is_safe = dispatcher.may_repeat(&ended.request);
    if !is_safe && query.as_deref() != Some("force") {
        let why = "it may have written, and a repeat would not be recognised. Check the data, then force the replay";
        return Err(refuse(StatusCode::CONFLICT, why));
    }
    let number = dispatcher.issue_number().await.ok_or_else(|| refuse(StatusCode::SERVICE_UNAVAILABLE, "try again"))?;
    tracing::info!(request = %number, replay_of = %first, "operator's replay");
    let job = Job::unattended(number, &ended.request.project, request, body);
    let repeat = is_safe && ended.request.may_write;
    // A task of its own, so that the outcome is noted even if the operator closes the page meanwhile.
    let dispatcher = dispatcher.clone();
    let running = tokio::spawn(async move {
        let answer = match job {
            Ok(job) => dispatcher.run(Job { repeat, withdrawable: false, ..job }).await,
            Err(failure) => dispatcher.refuse(Some(number), None, failure),
        };
        let replayed = Replayed { number: number.to_string(), status: answer.status() };
        dispatcher.replays.note(first, replayed.clone());
        Json(Outcome { replayed, node: answer.node })
    });
    running.await.map_err(|_| refuse(StatusCode::SERVICE_UNAVAILABLE, "the replay broke off; see the status"))
}
