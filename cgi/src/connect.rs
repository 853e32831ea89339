//! Finds a coordinator that will take the request. Nothing has been sent yet, so any address may be tried again.

use crate::{Fault, fault};
use a2z_protocol::tls::{self, Door};
use a2z_protocol::{Failure, Token, hop, limits};
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

/// For one address to accept, and to finish its TLS handshake.
const CONNECT: Duration = Duration::from_secs(2);
/// The same on the first round of several addresses, so that a frozen coordinator costs each visitor little.
const GLANCE: Duration = Duration::from_millis(250);
/// How long to keep trying, so that visitors do not notice a restart of the coordinator.
const KEEP_TRYING: Duration = Duration::from_millis(1500);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Debug)]
struct NoToken;

impl std::fmt::Display for NoToken {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a coordinator on another machine needs A2Z_TOKEN_FILE")
    }
}

impl std::error::Error for NoToken {}

pub trait Transport: Read + Write + Send {
    fn socket(&self) -> &TcpStream;
}

impl Transport for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Transport for rustls::StreamOwned<rustls::ClientConnection, TcpStream> {
    fn socket(&self) -> &TcpStream {
        &self.sock
    }
}

pub struct Connection {
    pub coordinator: String,
    pub stream: Box<dyn Transport>,
    pub encrypted: bool,
}

/// Of several, it is the first that is ready. If none is, it is the first that answers, which can say what is wrong.
pub fn connect(coordinators: &[String], token: Option<&Token>) -> Result<Connection, Fault> {
    let (started, is_alone) = (Instant::now(), coordinators.len() == 1);
    let mut patience = if is_alone { CONNECT } else { GLANCE };
    loop {
        let (mut complaint, mut unready) = (String::from("no coordinator is set"), None);
        for coordinator in coordinators {
            let opened = Connection::open(coordinator, token, patience);
            match opened.and_then(|mut connection| Ok((is_alone || connection.is_ready()?, connection))) {
                Ok((true, connection)) => return Ok(connection),
                Ok((false, connection)) => _ = unready.get_or_insert(connection),
                Err(error) if tls::is_wrong_token(&error) => {
                    return Err(Fault(Failure::BadToken, format!("A2Z_TOKEN_FILE is not {coordinator}'s cgi-token")));
                }
                Err(error) if error.get_ref().is_some_and(|it| it.is::<NoToken>()) => {
                    return Err(fault(Failure::Internal)(error));
                }
                Err(error) => complaint = format!("cannot reach {coordinator}: {error}"),
            }
        }
        if std::mem::replace(&mut patience, CONNECT) == GLANCE {
            continue;
        } else if let Some(connection) = unready {
            return Ok(connection);
        } else if started.elapsed() > KEEP_TRYING {
            return Err(Fault(Failure::Unreachable, complaint));
        }
        std::thread::sleep(RETRY);
    }
}

/// Another that is ready, if `current` is frozen or cut off. One that turns us away is finishing before a stop.
pub fn successor(current: &str, coordinators: &[String], token: Option<&Token>) -> Option<Connection> {
    let ask = |coordinator: &str| {
        let mut connection = Connection::open(coordinator, token, CONNECT / 2)?;
        io::Result::Ok(connection.is_ready()?.then_some(connection))
    };
    use io::ErrorKind::{HostUnreachable, NetworkUnreachable, TimedOut, WouldBlock};
    ask(current)
        .err()
        .filter(|error| matches!(error.kind(), TimedOut | WouldBlock | HostUnreachable | NetworkUnreachable))?;
    coordinators.iter().filter(|other| *other != current).find_map(|other| ask(other).ok()?)
}

impl Connection {
    fn open(coordinator: &str, token: Option<&Token>, patience: Duration) -> io::Result<Self> {
        let mut opened = Err(io::Error::other("the name has no address"));
        for address in tls::by_preference(coordinator.to_socket_addrs()?) {
            opened = opened.or_else(|_| Ok((TcpStream::connect_timeout(&address, patience)?, address)));
        }
        let (socket, address) = opened?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(patience))?;
        let encrypted = tls::is_remote(address);
        let stream = if encrypted { secure(socket, token)? } else { Box::new(socket) };
        Ok(Self { coordinator: coordinator.into(), stream, encrypted })
    }

    /// A frozen coordinator's machine still accepts connections, so only an answer shows that it lives.
    fn is_ready(&mut self) -> io::Result<bool> {
        self.stream.write_all(format!("HEAD {} HTTP/1.1\r\n\r\n", hop::READY_PATH).as_bytes())?;
        let (mut answer, mut length) = ([0; 1024], 0);
        while !answer[..length].ends_with(b"\r\n\r\n") {
            match self.stream.read(&mut answer[length..])? {
                0 => return Err(io::Error::other("it did not say whether it is ready")),
                count => length += count,
            }
        }
        Ok(answer.starts_with(b"HTTP/1.1 200"))
    }

    /// The coordinator always answers in the end, so this matters only if its machine freezes.
    pub fn wait_for_answer(&self) -> io::Result<()> {
        self.stream.socket().set_read_timeout(Some(2 * limits::LONGEST_TIMEOUT))
    }
}

fn secure(mut socket: TcpStream, token: Option<&Token>) -> io::Result<Box<dyn Transport>> {
    let config = tls::client_config(token.ok_or_else(|| io::Error::other(NoToken))?);
    let mut session = rustls::ClientConnection::new(config, Door::Cgi.server_name()).map_err(io::Error::other)?;
    while session.is_handshaking() {
        session.complete_io(&mut socket)?;
    }
    Ok(Box::new(rustls::StreamOwned::new(session, socket)))
}
