//! Turns an answer into an HTTP response.

use crate::reply::{Answer, Body};
use a2z_protocol::failure::{HTML, Language};
use a2z_protocol::{RequestNumber, hop};
use bytes::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};
use std::sync::LazyLock;

static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
static NODE: HeaderName = HeaderName::from_static("x-a2z-node");
/// Copying these is quicker than hashing their names again. A reply may replace them.
static USUAL: LazyLock<HeaderMap> = LazyLock::new(|| {
    let usual = [
        (header::CONTENT_TYPE, HTML),
        (header::CACHE_CONTROL, "private, no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    usual.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect()
});

/// With `debug`, an error page shows its cause.
pub fn build(answer: Answer, number: Option<RequestNumber>, language: Language, debug: bool) -> Response<Body> {
    let status = StatusCode::from_u16(answer.status()).unwrap_or(StatusCode::BAD_GATEWAY);
    let mut headers = USUAL.clone();
    let body = match answer.outcome {
        Ok((head, body)) => {
            let own = head.headers.into_iter().filter_map(|(name, value)| {
                let name = HeaderName::try_from(name).ok().filter(|name| !hop::is_hop_header(name.as_str()))?;
                Some((name, HeaderValue::try_from(value).ok()?))
            });
            for (name, value) in own {
                if USUAL.contains_key(&name) {
                    _ = headers.insert(name, value)
                } else {
                    _ = headers.append(name, value)
                }
            }
            body
        }
        Err((failure, detail)) => {
            if let Some((name, value)) = failure.header() {
                headers.insert(name, HeaderValue::from_static(value));
            }
            Bytes::from(failure.page(number, language, debug.then_some(&detail))).into()
        }
    };
    if let Some(Ok(digits)) = number.map(|number| HeaderValue::from_bytes(&number.digits())) {
        headers.insert(&REQUEST_ID, digits);
    }
    if let Some(node) = answer.node {
        headers.insert(&NODE, HeaderValue::from_static(node.as_str()));
    }
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
