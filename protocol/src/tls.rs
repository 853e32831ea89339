//! TLS 1.3 with no certificates. Both ends derive the same two Ed25519 keys from the token, one for each role, and
//! each accepts only the other role's raw public key (RFC 7250). Finishing the handshake proves holding the token.

use crate::Token;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme, sign::CertifiedKey};
use std::{net::SocketAddr, sync::Arc};

/// The first byte of any TLS connection, and of no HTTP request or link preamble.
pub const FIRST_BYTE: u8 = 0x16;

/// Whether a connection to or from this address leaves the machine, and so must be encrypted.
pub fn is_remote(address: SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}

/// The order in which to try a name's addresses. The coordinator usually listens on IPv4, and Windows takes seconds
/// to refuse a connection.
pub fn by_preference(addresses: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    let mut addresses: Vec<_> = addresses.collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    addresses
}

/// Which token a connection claims to hold. It travels as the TLS server name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    Node,
    Cgi,
}

impl Door {
    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "node.a2z.invalid",
            Self::Cgi => "cgi.a2z.invalid",
        }
    }

    pub fn server_name(self) -> ServerName<'static> {
        self.name().try_into().expect("a valid host name")
    }
}

pub fn client_config(token: &Token) -> Arc<rustls::ClientConfig> {
    let identity = rustls::client::AlwaysResolvesClientRawPublicKeys::new(key(token, CLIENT));
    let mut config = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring has TLS 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Peer::holding(token, SERVER))
        .with_client_cert_resolver(Arc::new(identity));
    config.resumption = rustls::client::Resumption::disabled();
    config.into()
}

pub fn server_config(token: &Token) -> Arc<rustls::ServerConfig> {
    let identity = rustls::server::AlwaysResolvesServerRawPublicKeys::new(key(token, SERVER));
    let mut config = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring has TLS 1.3")
        .with_client_cert_verifier(Peer::holding(token, CLIENT))
        .with_cert_resolver(Arc::new(identity));
    config.send_tls13_tickets = 0;
    config.into()
}

/// Whether a handshake failed because the two ends hold different tokens.
pub fn is_wrong_token(error: &std::io::Error) -> bool {
    matches!(error.get_ref().and_then(|inner| inner.downcast_ref()), Some(Error::InvalidCertificate(_)))
}

const CLIENT: &str = "tls client";
const SERVER: &str = "tls server";

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly with only a C compiler")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn key(token: &Token, role: &str) -> Arc<CertifiedKey> {
    /// What precedes the 32-byte seed in an Ed25519 private key (RFC 8410, section 7).
    const PKCS8_HEAD: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
    let der = PrivatePkcs8KeyDer::from([PKCS8_HEAD, &token.derive(role)].concat());
    let key = rustls::crypto::ring::sign::any_eddsa_type(&der).expect("any 32 bytes are an Ed25519 seed");
    let public = key.public_key().expect("an Ed25519 key has a public half").to_vec();
    CertifiedKey::new(vec![public.into()], key).into()
}

/// The one public key that the other end may present.
#[derive(Debug)]
struct Peer {
    public_key: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Peer {
    fn holding(token: &Token, role: &str) -> Arc<Self> {
        let public_key = key(token, role).cert[0].clone();
        Arc::new(Self { public_key, algorithms: provider().signature_verification_algorithms })
    }

    fn check(&self, presented: &CertificateDer) -> Result<(), Error> {
        if *presented == self.public_key { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

/// The methods that rustls's two verifier traits have in common.
macro_rules! raw_key_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = self.public_key.as_ref().into();
            rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Peer {
    raw_key_signatures!();

    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(presented).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Peer {
    raw_key_signatures!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(presented).map(|()| ClientCertVerified::assertion())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustls::{ClientConnection, Connection, ServerConnection};

    fn handshake(client: Arc<rustls::ClientConfig>, server: &Token) -> Result<(), Error> {
        let client = ClientConnection::new(client, Door::Node.server_name())?;
        let mut ends: [Connection; 2] = [client.into(), ServerConnection::new(server_config(server))?.into()];
        while ends.iter().any(|end| end.is_handshaking()) {
            let mut wire = Vec::new();
            while ends[0].wants_write() {
                ends[0].write_tls(&mut wire).unwrap();
            }
            ends[1].read_tls(&mut &wire[..]).unwrap();
            ends[1].process_new_packets()?;
            ends.reverse();
        }
        Ok(())
    }

    #[test]
    fn each_end_accepts_only_a_holder_of_the_token() {
        let (token, other) = (Token::generate(), Token::generate());
        let refused = Err(CertificateError::UnknownIssuer.into());
        assert_eq!(handshake(client_config(&token), &token), Ok(()));
        assert_eq!(handshake(client_config(&token), &other), refused);

        let mut trusting_stranger = Arc::unwrap_or_clone(client_config(&other));
        trusting_stranger.dangerous().set_certificate_verifier(Peer::holding(&token, SERVER));
        assert_eq!(handshake(trusting_stranger.into(), &token), refused);
    }
}
