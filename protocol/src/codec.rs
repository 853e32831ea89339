//! The binary encoding of frames and stored records. The only module that knows bincode.

use serde::{Serialize, de::DeserializeOwned};
use std::io::Write;

/// Stops a damaged length from becoming an allocation. Above the largest stored request.
const DECODE_LIMIT: usize = 2 * crate::limits::BODY_BYTES;

#[derive(Debug, thiserror::Error)]
#[error("undecodable data: {0}")]
pub struct Undecodable(String);

/// Appends the value to a buffer in memory.
pub fn encode_into(value: &impl Serialize, out: &mut impl Write) {
    bincode::serde::encode_into_std_write(value, out, bincode::config::standard())
        .expect("plain data always encodes into memory");
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Undecodable> {
    match bincode::serde::decode_from_slice(bytes, bincode::config::standard().with_limit::<DECODE_LIMIT>()) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok(_) => Err(Undecodable("bytes after the end".into())),
        Err(error) => Err(Undecodable(error.to_string())),
    }
}
