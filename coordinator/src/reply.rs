//! A request's answer, and the body of a reply that may still be crossing the link.

use crate::memory::Memory;
use a2z_link::Outbox;
use a2z_protocol::limits::{CHUNK_BYTES, WINDOW_CHUNKS};
use a2z_protocol::message::{ReplyHead, ToNode};
use a2z_protocol::{Failure, Letter, RequestNumber};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Frame, SizeHint};
use std::task::{Context, Poll, ready};
use std::{io, mem, pin::Pin, sync::Arc};
use tokio::sync::mpsc;

/// A reply, or a failure with its text for the log.
pub type Outcome<B = Body> = Result<(ReplyHead, B), (Failure, String)>;

#[derive(Clone)]
pub struct Answer<B = Body> {
    /// The node that made it.
    pub node: Option<Letter>,
    pub outcome: Outcome<B>,
}

/// An answer that has all arrived.
pub type Whole = Answer<Bytes>;

impl Answer {
    pub fn status(&self) -> u16 {
        self.outcome.as_ref().map_or_else(|(failure, _)| failure.status(), |(head, _)| head.status)
    }

    pub async fn gather(self, memory: &Memory) -> Whole {
        let gathered = async {
            let ((head, mut body), mut held) = (self.outcome?, memory.hold());
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| (Failure::OutcomeUnknown, error.to_string()))?;
                let kept = held.extend(&frame.into_data().unwrap_or_default());
                kept.map_err(|_| (Failure::OutcomeUnknown, "no room to hold the result".into()))?;
            }
            Ok((head, held.freeze()))
        };
        Whole { node: self.node, outcome: gathered.await }
    }
}

impl<B> From<Failure> for Answer<B> {
    fn from(failure: Failure) -> Self {
        Self { node: None, outcome: Err((failure, String::new())) }
    }
}

impl From<Whole> for Answer {
    fn from(Whole { node, outcome }: Whole) -> Self {
        Self { node, outcome: outcome.map(|(head, body)| (head, body.into())) }
    }
}

/// Ends in an error if the link breaks first, which aborts the visitor's connection.
pub struct Body {
    first: Bytes,
    remaining: u64,
    source: Option<Source>,
}

/// Where the rest of a long body comes from.
pub struct Source {
    pub number: RequestNumber,
    pub chunks: mpsc::Receiver<Bytes>,
    pub outbox: Arc<Outbox>,
}

impl Body {
    pub fn streamed(first: Bytes, length: u64, source: Source) -> Self {
        Self { first, remaining: length, source: Some(source) }
    }
}

impl From<Bytes> for Body {
    fn from(whole: Bytes) -> Self {
        Self { remaining: whole.len() as u64, first: whole, source: None }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { first, remaining, source } = &mut *self;
        let chunk = match source {
            _ if *remaining == 0 => return Poll::Ready(None),
            Some(source) if first.is_empty() => ready!(source.chunks.poll_recv(context)),
            _ => Some(mem::take(first)),
        };
        let Some(chunk) = chunk else { return Poll::Ready(Some(Err(io::Error::other("the node was lost")))) };
        *remaining -= chunk.len() as u64;
        // The node already has credit for the last chunks, and each frame would wake it.
        if let Some(source) = source.as_ref().filter(|_| *remaining > ((WINDOW_CHUNKS - 1) * CHUNK_BYTES) as u64) {
            source.outbox.send_credit(source.number);
        }
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.remaining == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.remaining)
    }
}

/// Lets the node free a page that nobody will read to its end.
impl Drop for Body {
    fn drop(&mut self) {
        if let (Some(source), 1..) = (&self.source, self.remaining) {
            source.outbox.send(&ToNode::Cancel(source.number));
        }
    }
}
