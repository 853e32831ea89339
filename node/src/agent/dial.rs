//! Connects to a coordinator and asks to join.

use super::Config;
use a2z_link::{Inbox, Stream, Writer, violation};
use a2z_protocol::frame::{self, Frame};
use a2z_protocol::message::{Hello, Offer, ToCoordinator, ToNode};
use a2z_protocol::tls::{self, Door};
use std::{io, time::Duration};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

/// Short, so that the system's growing pauses between tries do not delay rejoining after an outage.
const CONNECT: Duration = Duration::from_secs(1);
const GREETING: Duration = Duration::from_secs(5);

pub enum NotJoined {
    Refused(String),
    Unreachable(String),
}

impl From<io::Error> for NotJoined {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            _ if tls::is_wrong_token(&error) => Self::Refused("the token is not this coordinator's node-token".into()),
            io::ErrorKind::InvalidData => Self::Refused(format!("{error}; is that its --link address?")),
            _ => Self::Unreachable(error.to_string()),
        }
    }
}

/// Also says whether the coordinator is one of several.
pub async fn join(config: &Config, coordinator: &str, offers: Vec<Offer>) -> Result<(Inbox, Writer, bool), NotJoined> {
    let greeting = async {
        let (mut inbox, mut writer) = a2z_link::open(connect(config, coordinator).await?).await?;
        let hello = Hello {
            token: config.token.clone(),
            letter: config.letter,
            workers: config.workers(),
            offers,
            common: config.common.clone(),
        };
        let mut bytes = Vec::new();
        frame::put_head(&Frame::Message(ToCoordinator::Hello(hello)), 0, &mut bytes);
        writer.write_all(&bytes).await?;
        writer.flush().await?;
        match inbox.receive().await?.0 {
            Frame::Message(ToNode::Welcome { shared }) => Ok((inbox, writer, shared)),
            Frame::Message(ToNode::Refused(reason)) => Err(NotJoined::Refused(reason)),
            _ => Err(violation("work came before the welcome").into()),
        }
    };
    timeout(GREETING, greeting).await.unwrap_or_else(|_| Err(NotJoined::Unreachable("no answer".into())))
}

async fn connect(config: &Config, coordinator: &str) -> io::Result<Stream> {
    let mut connected = Err(io::Error::other("the name has no address"));
    for address in tls::by_preference(tokio::net::lookup_host(coordinator).await?) {
        connected = timeout(CONNECT, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into()));
        if connected.is_ok() {
            break;
        }
    }
    let stream = connected?;
    stream.set_nodelay(true)?;
    // Heartbeats that nobody acknowledges end the link, while a coordinator that is merely paused keeps it.
    // Windows gives up by itself, after five retransmissions.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(Duration::from_secs(3)))?;
    if !tls::is_remote(stream.peer_addr()?) {
        return Ok(Box::new(stream));
    }
    let connector = tokio_rustls::TlsConnector::from(tls::client_config(&config.token));
    Ok(Box::new(connector.connect(Door::Node.server_name(), stream).await?))
}
