//! HTTP, as a visitor speaks it.

use crate::PATIENCE;
use std::io::{Read, Write};
use std::net::TcpStream;
use ureq::http::Request;

pub struct Client(ureq::Agent);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Default for Client {
    fn default() -> Self {
        let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false).max_redirects(0);
        Self(config.timeout_global(Some(2 * PATIENCE)).build().new_agent())
    }
}

impl Client {
    pub fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Reply, ureq::Error> {
        let request = Request::builder().method(method).uri(url);
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let (head, body) = match method {
            "GET" | "HEAD" => self.0.run(request.body(())?),
            _ => self.0.run(request.body(body)?),
        }?
        .into_parts();
        let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
        let headers = head.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
        Ok(Reply { status: head.status.as_u16(), headers, body: body.into_with_config().read_to_vec()? })
    }

    #[track_caller]
    pub fn get(&self, url: &str) -> Reply {
        self.send("GET", url, &[], b"").unwrap()
    }
}

/// Sends bytes as they are, and returns all that comes back until the connection ends.
pub fn raw_exchange(address: &str, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = stream.write_all(bytes);
    let mut received = Vec::new();
    if let Err(error) = stream.read_to_end(&mut received) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the connection was left open");
    }
    String::from_utf8_lossy(&received).into()
}

impl Reply {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(given, _)| given == name).map_or("", |(_, value)| value)
    }

    pub fn number(&self) -> &str {
        self.header("x-request-id")
    }

    /// The status, and the node that answered.
    pub fn by(&self) -> (u16, &str) {
        (self.status, self.header("x-a2z-node"))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    /// The text of each cell that has any, with its character references left as they are.
    pub fn cells(&self) -> Vec<String> {
        let page = self.text();
        let text = |cell: &str| {
            cell.split("</td>").next().unwrap().split('<').filter_map(|tag| Some(tag.split_once('>')?.1)).collect()
        };
        page.split("<td").skip(1).map(text).filter(|text: &String| !text.is_empty()).collect()
    }
}
