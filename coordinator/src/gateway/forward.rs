//! Passes a request to the coordinator that can answer it: the one that reaches the old run servers, or that holds a
//! `NoTimeOut` result. It goes as the shim's does, over TLS with the cgi token, and is never sent twice.

use super::Gateway;
use crate::cluster::Kind;
use crate::dispatcher::Job;
use crate::group::{Elsewhere, Group};
use crate::reply::Body;
use a2z_protocol::tls::{self, Door};
use a2z_protocol::{Failure, hop, limits};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

/// Such a request goes no further.
const FORWARDED: &str = "x-a2z-forwarded";
const CONNECT: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(100);
/// Time for a peer that does not answer to lose its lease.
const KEEP_TRYING: Duration = Duration::from_secs(5);

pub type Forwarded = Option<Result<Response<Body>, Failure>>;

impl Gateway {
    /// `None` if the request is this coordinator's own to answer.
    pub(super) async fn forward(&self, group: &Group, job: &Job) -> Forwarded {
        let started = Instant::now();
        while !job.repeat && job.request.header(FORWARDED).is_none() && started.elapsed() < KEEP_TRYING {
            if self.dispatcher.has_node_for(&job.project) {
                return None;
            }
            match group.elsewhere(&job.project, !self.dispatcher.has_nodes(Kind::Agent)) {
                Elsewhere::Nowhere => return None,
                Elsewhere::Soon => {}
                Elsewhere::Peer(peer) => {
                    if let Some(sender) = self.connect(&peer).await {
                        return Some(self.relay(group, &peer, sender, job).await);
                    }
                }
            }
            sleep(RETRY).await;
        }
        None
    }

    /// Asks each of the others for a `NoTimeOut` result.
    pub(super) async fn collect_elsewhere(&self, group: &Group, job: &Job) -> Option<Response<Body>> {
        for peer in group.peers().into_iter().filter(|_| job.request.header(FORWARDED).is_none()) {
            let Some(sender) = self.connect(&peer).await else { continue };
            let response = self.relay(group, &peer, sender, job).await.ok();
            let is_known =
                |it: &Response<Body>| it.status() != StatusCode::NOT_FOUND || it.headers().contains_key("x-a2z-node");
            if let Some(response) = response.filter(is_known) {
                return Some(response);
            }
        }
        None
    }

    async fn connect(&self, peer: &str) -> Option<SendRequest<Full<Bytes>>> {
        let connecting = async {
            let stream = TcpStream::connect(peer).await.ok()?;
            stream.set_nodelay(true).ok()?;
            let connector = tokio_rustls::TlsConnector::from(tls::client_config(&self.cgi_token));
            let (sender, connection) =
                handshake(TokioIo::new(connector.connect(Door::Cgi.server_name(), stream).await.ok()?)).await.ok()?;
            tokio::spawn(connection);
            Some(sender)
        };
        timeout(CONNECT, connecting).await.ok().flatten()
    }

    async fn relay(
        &self,
        group: &Group,
        peer: &str,
        mut sender: SendRequest<Full<Bytes>>,
        job: &Job,
    ) -> Result<Response<Body>, Failure> {
        tracing::debug!(request = %job.number, peer, "forwarded");
        let exchange = async {
            let (mut head, mut body) = sender.send_request(as_shim(job).ok()?).await.ok()?.into_parts();
            let mut held = self.bodies.hold();
            while let Some(frame) = body.frame().await {
                held.extend(&frame.ok()?.into_data().unwrap_or_default()).ok()?;
            }
            head.headers.remove(hyper::header::CONNECTION);
            Some(Response::from_parts(head, held.freeze().into()))
        };
        let gone = async {
            // With etcd out of reach, only the peer itself can say that it lives.
            while group.peers().iter().any(|known| known == peer)
                && (group.error().is_none() || self.connect(peer).await.is_some())
            {
                sleep(RETRY).await;
            }
            // One that is stopping in good order still answers.
            sleep(CONNECT).await;
        };
        let either = async {
            tokio::select! { response = exchange => response, () = gone => None }
        };
        timeout(2 * limits::LONGEST_TIMEOUT, either).await.ok().flatten().ok_or(Failure::OutcomeUnknown)
    }
}

fn as_shim(Job { request, body, .. }: &Job) -> hyper::http::Result<hyper::Request<Full<Bytes>>> {
    let encoded = |bytes: &[u8]| percent_encode(bytes, NON_ALPHANUMERIC).to_string();
    let mut builder = hyper::Request::builder().method(if request.post { "POST" } else { "GET" }).uri("/procgi.exe");
    // The marks begin with `@`, and are for the other coordinator to put on again.
    for line in request.headers.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"@")) {
        if let Some(colon) = line.iter().position(|byte| *byte == b':') {
            builder = builder.header(&line[..colon], &line[colon + 1..]);
        }
    }
    let ours = [
        (FORWARDED, Some("1".into())),
        (hop::QUERY, Some(encoded(&request.query))),
        (hop::CLIENT, request.client.map(|address| address.to_string())),
        (hop::USER, request.user.as_ref().map(|user| encoded(user.as_bytes()))),
    ];
    let ours = ours.into_iter().filter_map(|(name, value)| Some((name, value?)));
    ours.fold(builder, |builder, (name, value)| builder.header(name, value)).body(body.clone().into())
}
