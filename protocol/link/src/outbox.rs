//! The sending half of a link. Any thread adds frames without waiting, and one task writes them in batches.
//! Long bodies go a chunk at a time, in turns and only as the receiver gives credit, so none holds up the others.

use crate::Writer;
use a2z_protocol::RequestNumber;
use a2z_protocol::frame::{self, Frame};
use a2z_protocol::limits::{CHUNK_BYTES, WINDOW_CHUNKS};
use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use serde::Serialize;
use std::{collections::VecDeque, io};
use tokio::{io::AsyncWriteExt, sync::Notify};

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    changed: Notify,
    closing: Notify,
}

#[derive(Default)]
struct State {
    frames: Vec<u8>,
    bodies: VecDeque<Body>,
    closed: bool,
}

/// What is left of a body that did not fit in its message's frame.
struct Body {
    number: RequestNumber,
    rest: Bytes,
    credit: usize,
}

impl Outbox {
    pub fn send(&self, message: &impl Serialize) {
        self.update(|state| frame::put_head(&Frame::Message(message), 0, &mut state.frames));
    }

    pub fn send_with_body(&self, message: &impl Serialize, number: RequestNumber, mut body: Bytes) {
        let first = next_chunk(&mut body);
        self.update(|state| {
            frame::put_head(&Frame::Message(message), first.len(), &mut state.frames);
            state.frames.extend_from_slice(&first);
            if !body.is_empty() {
                state.bodies.push_back(Body { number, rest: body, credit: WINDOW_CHUNKS - 1 });
            }
        });
    }

    /// Asks the other end for one more chunk of a body that it is sending.
    pub fn send_credit(&self, number: RequestNumber) {
        self.update(|state| frame::put_head(&Frame::<()>::Credit(number), 0, &mut state.frames));
    }

    /// The other end has room for one more chunk.
    pub fn handle_credit(&self, number: RequestNumber) {
        self.update(|state| {
            state.bodies.iter_mut().filter(|body| body.number == number).for_each(|body| body.credit += 1)
        });
    }

    /// Sends no more of this body.
    pub fn drop_body(&self, number: RequestNumber) {
        self.state.lock().bodies.retain(|body| body.number != number);
    }

    /// Bytes of bodies that have yet to be sent.
    pub fn backlog(&self) -> usize {
        self.state.lock().bodies.iter().map(|body| body.rest.len()).sum()
    }

    /// Whether every frame has been handed to the connection.
    pub fn is_idle(&self) -> bool {
        self.state.lock().frames.is_empty()
    }

    /// Takes no more frames. [`Self::write`] returns once it has sent those that it has.
    pub fn close(&self) {
        self.update(|state| {
            state.closed = true;
            state.bodies.clear();
        });
        self.closing.notify_one();
    }

    /// Waits for [`Self::close`], which a write to a frozen machine would never notice. For one caller.
    pub async fn closed(&self) {
        self.closing.notified().await;
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if !state.closed {
            change(&mut state);
            drop(state);
            self.changed.notify_one();
        }
    }

    /// Writes frames as they come, until the outbox is closed.
    pub async fn write(&self, mut writer: Writer) -> io::Result<()> {
        let mut batch = Vec::new();
        loop {
            let (chunk, closed) = {
                let mut state = self.state.lock();
                let chunk = state.take_turn();
                batch.clear();
                std::mem::swap(&mut batch, &mut state.frames);
                (chunk, state.closed)
            };
            if !batch.is_empty() {
                writer.write_all_buf(&mut Buf::chain(&batch[..], chunk)).await?;
                writer.flush().await?;
            } else if closed {
                return writer.shutdown().await;
            } else {
                self.changed.notified().await;
            }
        }
    }
}

impl State {
    /// Adds the head of one chunk to the frames, and returns the payload that must follow it.
    fn take_turn(&mut self) -> Bytes {
        let turn = self.bodies.iter().position(|body| body.credit > 0);
        let Some(mut body) = turn.and_then(|index| self.bodies.remove(index)) else { return Bytes::new() };
        let chunk = next_chunk(&mut body.rest);
        frame::put_head(&Frame::<()>::Chunk(body.number), chunk.len(), &mut self.frames);
        body.credit -= 1;
        if !body.rest.is_empty() {
            self.bodies.push_back(body);
        }
        chunk
    }
}

fn next_chunk(body: &mut Bytes) -> Bytes {
    body.split_to(body.len().min(CHUNK_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_body_waits_for_credit_and_lets_others_pass() {
        let (near, far) = tokio::io::duplex(1024);
        let ((_, writer), (mut inbox, _)) =
            tokio::try_join!(crate::open(Box::new(near)), crate::open(Box::new(far))).unwrap();
        let (outbox, number) = (Outbox::default(), RequestNumber::nth(7));
        let body: Bytes = (0..WINDOW_CHUNKS * CHUNK_BYTES + 5).map(|index| (index % 251) as u8).collect();
        outbox.send_with_body(&"large", number, body.clone());

        let reading = async {
            let mut received = Vec::new();
            for _ in 0..WINDOW_CHUNKS {
                received.extend(inbox.receive::<String>().await.unwrap().1);
            }
            outbox.send(&"small");
            assert_eq!(inbox.receive().await.unwrap().0, Frame::Message("small".to_owned()));
            assert_eq!(outbox.backlog(), 5);
            outbox.handle_credit(number);
            received.extend(inbox.receive::<String>().await.unwrap().1);
            assert!(received == body);
            outbox.close();
        };
        tokio::join!(outbox.write(writer), reading).0.unwrap();
    }
}
