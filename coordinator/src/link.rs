//! The coordinator's end of one node's link: the greeting, then frames turned into the dispatcher's events.

use crate::cluster::RequestView;
use crate::dispatcher::{Dispatcher, Link};
use crate::reply::{Body, Source};
use a2z_link::{Inbox, Stream, violation};
use a2z_protocol::common::Common;
use a2z_protocol::frame::Frame;
use a2z_protocol::message::{ReplyHead, Spent, ToCoordinator, ToNode};
use a2z_protocol::{RequestNumber, Token, limits};
use bytes::Bytes;
use rustc_hash::FxHashMap;
use std::{io, net::SocketAddr, time::Duration};
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::time::timeout;

/// How long a new connection has to say who it is.
pub const GREETING: Duration = Duration::from_secs(5);

/// Serves a node until its link ends. An error means that it never joined.
pub async fn serve(
    dispatcher: &Dispatcher,
    token: &Token,
    common: &Common,
    stream: Stream,
    peer: SocketAddr,
) -> io::Result<()> {
    let greeting = async {
        let (mut inbox, writer) = a2z_link::open(stream).await?;
        match inbox.receive().await? {
            (Frame::Message(ToCoordinator::Hello(hello)), _) => Ok((inbox, writer, hello)),
            _ => Err(violation("the first frame is not a hello")),
        }
    };
    let (inbox, writer, hello) = timeout(GREETING, greeting).await??;
    let (node, link) = (hello.letter, Link { letter: hello.letter, outbox: Default::default() });
    let differing = common.differences(&hello.common);
    let joined = match token.matches(hello.token.expose().as_bytes()) {
        true => dispatcher.join(&link, hello.workers, hello.offers, differing.clone()),
        false => Err("the token is not this coordinator's node-token".into()),
    };
    if let Err(reason) = joined {
        link.outbox.send(&ToNode::Refused(reason.clone()));
        link.outbox.close();
        timeout(GREETING, link.outbox.write(writer)).await??;
        return Err(io::Error::other(format!("node {node} was refused: {reason}")));
    }
    tracing::info!(%node, %peer, workers = hello.workers, "node joined");
    if !differing.is_empty() {
        tracing::warn!(%node, ?differing, "the node's settings differ from the coordinator's, which rule");
    }

    let mut session = Session { dispatcher, link: &link, replies: FxHashMap::default() };
    let ended = tokio::select! {
        biased;
        read = session.read(inbox) => read,
        () = link.outbox.closed() => Err(io::Error::other("it fell silent")),
        written = link.outbox.write(writer) => written,
    };
    match ended {
        Ok(()) => tracing::info!(%node, "node left"),
        Err(error) => tracing::warn!(%node, "node lost: {error}"),
    }
    let broken = session.replies.into_values().filter(|reply| !reply.chunks.is_closed());
    dispatcher.link_lost(&link, broken.filter_map(|reply| reply.request));
    Ok(())
}

struct Session<'a> {
    dispatcher: &'a Dispatcher,
    link: &'a Link,
    replies: FxHashMap<RequestNumber, LongReply>,
}

/// A reply whose body is still arriving.
struct LongReply {
    request: Option<RequestView>,
    chunks: mpsc::Sender<Bytes>,
    remaining: u64,
}

impl Session<'_> {
    /// Returns once a leaving node has delivered everything.
    async fn read(&mut self, mut inbox: Inbox) -> io::Result<()> {
        loop {
            while let Some((frame, payload)) = inbox.take()? {
                self.handle(frame, payload)?;
            }
            if self.dispatcher.heard(self.link) && self.replies.is_empty() {
                return Ok(());
            }
            inbox.fill().await?;
        }
    }

    fn handle(&mut self, frame: Frame<ToCoordinator>, payload: Bytes) -> io::Result<()> {
        let (dispatcher, link) = (self.dispatcher, self.link);
        match frame {
            Frame::Credit(number) => link.outbox.handle_credit(number),
            Frame::Chunk(number) => self.handle_chunk(number, payload)?,
            Frame::Message(ToCoordinator::Reply(number, head, spent)) => {
                self.handle_reply(number, head, spent, payload)?
            }
            Frame::Message(ToCoordinator::Failed(number, failure, detail)) => {
                dispatcher.result(link, number, Err((failure, detail)), None);
            }
            Frame::Message(ToCoordinator::Busy(number)) => dispatcher.busy(link, number),
            Frame::Message(ToCoordinator::Heartbeat) => {
                self.replies.retain(|_, reply| !reply.chunks.is_closed());
                dispatcher.heartbeat(link);
            }
            Frame::Message(ToCoordinator::Offers(offers)) => dispatcher.offers(link, offers).map_err(violation)?,
            Frame::Message(ToCoordinator::Leaving) => dispatcher.leaving(link),
            Frame::Message(ToCoordinator::Elsewhere(running)) => dispatcher.elsewhere(link, running),
            Frame::Message(ToCoordinator::Hello(_)) => return Err(violation("a second hello")),
        }
        Ok(())
    }

    fn handle_reply(&mut self, number: RequestNumber, head: ReplyHead, spent: Spent, first: Bytes) -> io::Result<()> {
        let body = match remaining_after(head.length, &first)? {
            0 => first.into(),
            remaining => {
                let (sender, chunks) = mpsc::channel(limits::WINDOW_CHUNKS);
                let request = self.dispatcher.request(number);
                self.replies.insert(number, LongReply { request, chunks: sender, remaining });
                Body::streamed(first, head.length, Source { number, chunks, outbox: self.link.outbox.clone() })
            }
        };
        self.dispatcher.result(self.link, number, Ok((head, body)), Some(spent));
        Ok(())
    }

    fn handle_chunk(&mut self, number: RequestNumber, chunk: Bytes) -> io::Result<()> {
        // Chunks that were already on their way when the visitor hung up.
        let Some(reply) = self.replies.get_mut(&number) else { return Ok(()) };
        reply.remaining = remaining_after(reply.remaining, &chunk)?;
        if let Err(TrySendError::Full(_)) = reply.chunks.try_send(chunk) {
            return Err(violation("a chunk without credit"));
        }
        if reply.remaining == 0 {
            self.replies.remove(&number);
        }
        Ok(())
    }
}

fn remaining_after(remaining: u64, chunk: &Bytes) -> io::Result<u64> {
    remaining.checked_sub(chunk.len() as u64).ok_or_else(|| violation("a body past its stated length"))
}
