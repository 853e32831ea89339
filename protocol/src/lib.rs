//! What the coordinator, the nodes and the CGI shim agree on. No async runtime, so that the shim stays small.

pub mod again;
pub mod codec;
pub mod common;
pub mod failure;
pub mod frame;
pub mod hop;
pub mod ini;
mod letter;
pub mod limits;
pub mod message;
mod number;
mod origin;
mod place;
mod project;
pub mod query;
pub mod share;
pub mod text;
pub mod tls;
mod token;

pub use failure::Failure;
pub use letter::{Letter, Letters};
pub use number::RequestNumber;
pub use place::place_of;
pub use project::ProjectName;
pub use token::Token;

/// The target of the log lines, at debug level, that there is one of for every request.
pub const ACCESS_LOG: &str = "access";

/// A value that breaks the rule of its type. The text states the rule.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(&'static str);

/// Property tests run on one seed, so that a failure repeats.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0xA22);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
