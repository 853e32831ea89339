//! A shared secret that opens one door of the coordinator.

use ring::{hkdf, rand::SecureRandom};
use serde::{Deserialize, Serialize};
use std::{fmt, io, path::Path};
use subtle::ConstantTimeEq;

#[derive(Clone, Serialize, Deserialize)]
pub struct Token(String);

impl Token {
    pub fn generate() -> Self {
        let mut bytes = [0; 32];
        ring::rand::SystemRandom::new().fill(&mut bytes).expect("the system has a random source");
        Self(hex::encode(bytes))
    }

    /// The text as a token, if [`Self::generate`] could have made it.
    pub fn generated(text: &[u8]) -> Option<Self> {
        <[u8; 32] as hex::FromHex>::from_hex(text).ok().map(|bytes| Self(hex::encode(bytes)))
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        let text = crate::text::read(path)?;
        let token = text.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(io::Error::other(format!("{} does not hold a token: one word of ASCII", path.display())));
        }
        Ok(Self(token.into()))
    }

    /// The secret itself.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, presented: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(presented).into()
    }

    /// A key that serves one purpose, and tells nothing of the token or of its other keys.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        let mut key = [0; 32];
        let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, b"a2z").extract(self.0.as_bytes());
        let expanded = secret.expand(&[purpose.as_bytes()], hkdf::HKDF_SHA256).and_then(|okm| okm.fill(&mut key));
        expanded.expect("one hash is within HKDF's limit");
        key
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Token(hidden)")
    }
}
