//! Whether a request was asked for by another site's page. Over plain http, as on most office networks, browsers send
//! no `Sec-Fetch-*` headers, so the older ones have to do.

use crate::message::Request;

impl Request {
    /// Why this request may not write, in words for the log. They quote no header, since a `Referer` holds parameters.
    pub fn cross_site(&self) -> Option<&'static str> {
        let header = |name| self.header(name).map(String::from_utf8_lossy);
        if let Some(site) = header("sec-fetch-site") {
            return (!matches!(&*site, "same-origin" | "none")).then_some("Sec-Fetch-Site names another site");
        }
        if let Some(source) = header("origin").or_else(|| header("referer")) {
            let hosts = ["host", "x-forwarded-host"].map(header);
            let is_ours = hosts.iter().flatten().flat_map(|hosts| hosts.split(',')).any(|host| is_on(&source, host));
            return (!is_ours).then_some(
                "Origin or Referer does not match Host. Behind a proxy, pass the browser's Host with its port \
                 (nginx: proxy_set_header Host $http_host), or set X-Forwarded-Host to it",
            );
        }
        // A hostile page can suppress Referer, but cannot add a header or change User-Agent.
        let is_browser = header("user-agent").is_some_and(|agent| {
            agent.starts_with("Mozilla/") && !["PowerShell/", "WinHttpRequest"].iter().any(|tool| agent.contains(tool))
        });
        (is_browser && self.header("x-requested-with").is_none()).then_some(
            "a browser sent neither Origin nor Referer. A proxy must pass them on, and must not set \
             Referrer-Policy: no-referrer. A script may send X-Requested-With instead",
        )
    }
}

/// Whether an address is on this host and port.
fn is_on(address: &str, host: &str) -> bool {
    let (rest, usual_port) = match address.split_once("://") {
        Some(("http", rest)) => (rest, ":80"),
        Some(("https", rest)) => (rest, ":443"),
        _ => return false,
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let [authority, host] = [authority, host.trim()].map(|name| name.strip_suffix(usual_port).unwrap_or(name));
    !host.is_empty() && authority.eq_ignore_ascii_case(host)
}
