//! Wraps a request as the text of a hidden field, so that a page can send it again with no state on any server.
//!
//! A parcel is not signed, since its bearer could as well send what it holds. But the page that carries it is ours,
//! so never wrap a request that is [cross-site](Request::cross_site).
//!
//! A save that may have been applied ends in a dot and a proof of its first number, so that it is still recognised
//! after the error page, or a detour through the login page.

use crate::message::Request;
use crate::query::Charset;
use crate::{Failure, RequestNumber, Token, codec, limits};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use ring::hmac;
use serde::{Deserialize, Serialize};

/// The field that the gateway unwraps. A form that a node must see whole gives its parcel another name.
pub const FIELD: &str = "A2Z_Again";
/// What a body keeps free for the other fields of the form that carries a parcel.
const OTHER_FIELDS: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Parcel {
    post: bool,
    query: Bytes,
    charset: Charset,
    content_type: Option<Vec<u8>>,
    body: Bytes,
}

/// Text that needs no escaping in HTML or in a form, with no cookie in it. `None` if it would be too large to post.
pub fn wrap(request: &Request, body: &[u8]) -> Option<String> {
    let parcel = codec::encode(&Parcel {
        post: request.post,
        query: request.query.clone(),
        charset: request.charset,
        content_type: request.header("content-type").map(Vec::from),
        body: Bytes::copy_from_slice(body),
    });
    (base64::encoded_len(parcel.len(), false)? <= limits::BODY_BYTES - OTHER_FIELDS)
        .then(|| URL_SAFE_NO_PAD.encode(parcel))
}

/// Signs first numbers. Whoever could choose one could pass for another's save.
pub struct Proofs(hmac::Key);

impl Proofs {
    /// The key comes from the node token, so a page outlasts the process that made it.
    pub fn new(node_token: &Token) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &node_token.derive("resend")))
    }

    pub fn add(&self, parcel: &str, first: RequestNumber) -> String {
        format!("{parcel}.{first}.{}", hex::encode(hmac::sign(&self.0, format!("{first}{parcel}").as_bytes())))
    }

    /// `None` for a parcel that has no proof.
    pub fn first_number(&self, text: &str) -> Result<Option<RequestNumber>, Failure> {
        let Some((parcel, proof)) = text.split_once('.') else { return Ok(None) };
        let verified = || {
            let (first, signature) = proof.split_once('.')?;
            hmac::verify(&self.0, format!("{first}{parcel}").as_bytes(), &hex::decode(signature).ok()?).ok()?;
            first.parse().ok()
        };
        verified().map(Some).ok_or(Failure::UnknownResult)
    }
}

/// The request that was wrapped, and its body. Cookies, `Origin`, the user and all other headers are the carrier's.
pub fn unwrap(text: &str, carrier: &Request) -> Result<(Request, Bytes), Failure> {
    let parcel = text.split_once('.').map_or(text, |(parcel, _)| parcel);
    let bytes = URL_SAFE_NO_PAD.decode(parcel).map_err(|_| Failure::Malformed)?;
    let Parcel { post, query, charset, content_type, body } = codec::decode(&bytes).map_err(|_| Failure::Malformed)?;
    if query.len() > limits::QUERY_BYTES {
        return Err(Failure::QueryTooLong);
    }
    // A line break would add a header, or a mark.
    if content_type.as_ref().is_some_and(|kind| kind.len() > limits::PART_HEADER_BYTES || kind.contains(&b'\n')) {
        return Err(Failure::Malformed);
    }
    let mut request = Request { post, query, charset, ..carrier.clone() };
    request.set_header("content-type", content_type.as_deref());
    Ok((request, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parcel_cannot_add_a_mark() {
        let content_type = Some(b"text/plain\n@start-file:".into());
        let parcel = Parcel { post: true, query: "".into(), charset: Charset::Utf8, content_type, body: "".into() };
        let text = URL_SAFE_NO_PAD.encode(codec::encode(&parcel));
        assert_eq!(unwrap(&text, &Request::default()).err(), Some(Failure::Malformed));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_request_comes_back_with_the_carriers_cookies(post: bool, query: Vec<u8>, body: Vec<u8>) {
            let headers = "cookie:old\ncontent-type:a/b\n".into();
            let first = Request { post, query: query.into(), charset: Charset::ShiftJis, headers, ..Request::default() };
            let carrier = Request { headers: "content-type:c/d\ncookie:new\n".into(), ..Request::default() };
            let (again, its_body) = unwrap(&wrap(&first, &body).unwrap(), &carrier).unwrap();
            assert_eq!((again.post, &again.query, again.charset), (post, &first.query, Charset::ShiftJis));
            assert_eq!((&again.headers[..], &its_body[..]), (&b"cookie:new\ncontent-type:a/b\n"[..], &body[..]));
        }

        #[test]
        fn noise_is_refused(noise: Vec<u8>) {
            assert!(unwrap(&URL_SAFE_NO_PAD.encode([&[2], &noise[..]].concat()), &Request::default()).is_err());
        }
    }
}
