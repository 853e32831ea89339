//! The multiplexed link between a node and the coordinator, on tokio. Both ends use it.
//! It is a crate of its own so that the protocol crate, and with it the CGI shim, needs no async runtime.

mod inbox;
mod outbox;

pub use inbox::Inbox;
pub use outbox::Outbox;

use a2z_protocol::frame::PREAMBLE;
use std::io;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, WriteHalf};

/// A connection, encrypted or not.
pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

pub type Stream = Box<dyn Transport>;
pub type Writer = WriteHalf<Stream>;

/// Checks that the other end speaks this version of the link, and splits the connection.
pub async fn open(mut stream: Stream) -> io::Result<(Inbox, Writer)> {
    stream.write_all(&PREAMBLE).await?;
    stream.flush().await?;
    let mut theirs = [0; PREAMBLE.len()];
    stream.read_exact(&mut theirs).await?;
    let ([ref name @ .., version], [ref our_name @ .., ours]) = (theirs, PREAMBLE);
    if name != our_name {
        return Err(violation("the other end is not an a2z link"));
    } else if version != ours {
        return Err(violation(format!("the other end speaks link version {version} and this one {ours}")));
    }
    let (reader, writer) = tokio::io::split(stream);
    Ok((Inbox::new(reader), writer))
}

/// The other end broke the link's rules.
pub fn violation(rule: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, rule)
}
