//! Seals what a browser keeps for us. The keys come from the node token, so any node opens what another sealed.

use a2z_protocol::{Token, again::Proofs, codec};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::{hmac, rand};
use serde::{Serialize, de::DeserializeOwned};

pub struct Keys {
    sealing: LessSafeKey,
    naming: hmac::Key,
    pub(crate) proofs: Proofs,
}

impl Keys {
    pub fn new(token: &Token) -> Self {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &token.derive("sealing")).expect("32 bytes are a ChaCha20 key");
        Self {
            sealing: LessSafeKey::new(key),
            naming: hmac::Key::new(hmac::HMAC_SHA256, &token.derive("naming")),
            proofs: Proofs::new(token),
        }
    }

    /// Text for a cookie or a form, which its holder can neither read nor change. It opens only for the same `purpose`,
    /// which should name the version of its format.
    pub(crate) fn seal(&self, purpose: &str, value: &impl Serialize) -> String {
        let (nonce, mut sealed) = (random::<NONCE_LEN>(), codec::encode(value));
        self.sealing
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(purpose), &mut sealed)
            .expect("it is far below ChaCha20's limit");
        sealed.extend(nonce);
        BASE64.encode(sealed)
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, purpose: &str, text: &str) -> Option<T> {
        let mut bytes = BASE64.decode(text).ok()?;
        let (sealed, nonce) = bytes.split_last_chunk_mut()?;
        let plain = self.sealing.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(purpose), sealed);
        codec::decode(plain.ok()?).ok()
    }

    /// 32 hexadecimal digits that stand for the value, and tell nothing of it.
    pub(crate) fn name(&self, value: &impl Serialize) -> String {
        hex::encode(&hmac::sign(&self.naming, &codec::encode(value)).as_ref()[..16])
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::SecureRandom::fill(&rand::SystemRandom::new(), &mut bytes).expect("the system has a random source");
    bytes
}
