//! The receiving half of a link.

use crate::{Stream, violation};
use a2z_protocol::frame::{self, Frame};
use a2z_protocol::limits::CHUNK_BYTES;
use bytes::{BufMut, Bytes, BytesMut};
use serde::de::DeserializeOwned;
use std::io;
use tokio::io::{AsyncReadExt, ReadHalf};

/// How much is read at once while frames are small.
const SMALL_FRAMES: usize = CHUNK_BYTES / 2;
const NEXT_HEAD: usize = 64;

pub struct Inbox {
    reader: ReadHalf<Stream>,
    buffer: BytesMut,
}

impl Inbox {
    pub(crate) fn new(reader: ReadHalf<Stream>) -> Self {
        Self { reader, buffer: BytesMut::new() }
    }

    /// Waits for more bytes. One call often brings many frames. The end of the stream is an error.
    pub async fn fill(&mut self) -> io::Result<()> {
        // A read stops just past a large frame's end, so that little has to be moved when the buffer is renewed.
        let size = frame::first_size(&self.buffer).filter(|size| *size >= SMALL_FRAMES);
        let wanted = size.map_or(SMALL_FRAMES, |size| size.saturating_sub(self.buffer.len()) + NEXT_HEAD);
        if self.buffer.capacity() - self.buffer.len() < wanted {
            self.buffer.reserve(wanted.max(2 * SMALL_FRAMES));
        }
        match self.reader.read_buf(&mut (&mut self.buffer).limit(wanted)).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other end closed the link")),
            _ => Ok(()),
        }
    }

    /// The next frame that has already arrived, with its payload.
    pub fn take<M: DeserializeOwned>(&mut self) -> io::Result<Option<(Frame<M>, Bytes)>> {
        frame::take(&mut self.buffer).map_err(violation)
    }

    /// Waits for the next frame. Safe to cancel.
    pub async fn receive<M: DeserializeOwned>(&mut self) -> io::Result<(Frame<M>, Bytes)> {
        loop {
            match self.take()? {
                Some(frame) => return Ok(frame),
                None => self.fill().await?,
            }
        }
    }
}
