//! Accepts connections, within a bound, and finds out which of them prove a token with TLS.

use crate::tokens::Tokens;
use a2z_link::Stream;
use a2z_protocol::tls::{self, Door};
use anyhow::{Context, Result};
use std::{io, net::SocketAddr, sync::Arc, time::Duration};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::LazyConfigAcceptor;
use tokio_util::sync::CancellationToken;

/// Open connections on one address. Further ones wait in the system's backlog.
pub const CONNECTIONS: usize = 10_000;
/// Room for a burst of new connections. The usual default is 128.
const BACKLOG: u32 = 4096;

/// `flag` names the setting to change if the address cannot be used.
pub fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // Lets a restart take the address at once. On Windows it would let another program take it too.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}; choose another address with {flag}"))
}

/// Runs `serve` on each connection, as a task of its own, until `stop`.
pub async fn accept<F>(listener: TcpListener, stop: &CancellationToken, serve: impl Fn(TcpStream, SocketAddr) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let start = |stream: TcpStream, peer: SocketAddr, place: Option<OwnedSemaphorePermit>| {
        let _ = stream.set_nodelay(true);
        let serving = serve(stream, peer);
        tokio::spawn(async move {
            if let Err(error) = serving.await {
                tracing::warn!(%peer, "connection closed: {error}");
            }
            drop(place);
        });
    };
    let room = Arc::new(Semaphore::new(CONNECTIONS));
    let next = async || (room.clone().acquire_owned().await.ok(), listener.accept().await);
    while let Some((place, accepted)) = stop.run_until_cancelled(next()).await {
        match accepted {
            Ok((stream, peer)) => start(stream, peer, place),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
    // Clients in the system's backlog have already sent their requests, and closing would reset them.
    let Ok(listener) = listener.into_std() else { return };
    for (stream, peer) in std::iter::from_fn(|| listener.accept().ok()).take(BACKLOG as usize) {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
            start(stream, peer, None);
        }
    }
}

pub struct Doors([(Door, Arc<rustls::ServerConfig>); 2]);

impl Doors {
    pub fn new(tokens: &Tokens) -> Self {
        Self([(Door::Node, tls::server_config(&tokens.node)), (Door::Cgi, tls::server_config(&tokens.cgi))])
    }

    /// The connection, and the door whose token it proved if it is encrypted. `None` if it closes without a word.
    /// After `stop` a shim is turned away before it can send anything, so that it is free to try again.
    pub async fn admit(
        &self,
        stream: TcpStream,
        stop: &CancellationToken,
    ) -> io::Result<Option<(Stream, Option<Door>)>> {
        let mut first = [0];
        if stream.peek(&mut first).await.unwrap_or(0) == 0 {
            return Ok(None);
        } else if first != [tls::FIRST_BYTE] {
            return Ok(Some((Box::new(stream), None)));
        }
        let handshake = LazyConfigAcceptor::new(Default::default(), stream).await?;
        let asked = self.0.iter().find(|(door, _)| handshake.client_hello().server_name() == Some(door.name()));
        let (door, config) = asked.ok_or_else(|| io::Error::other("TLS here is for nodes and the shim, not HTTPS"))?;
        if *door == Door::Cgi && stop.is_cancelled() {
            return Ok(None);
        }
        Ok(Some((Box::new(handshake.into_stream(config.clone()).await?), Some(*door))))
    }
}
