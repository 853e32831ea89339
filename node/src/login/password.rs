//! Argon2 hashes, within a budget of memory and time that holds for the whole node.

use crate::Fault;
use crate::keys::random;
use a2z_protocol::Failure;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash};
use argon2::{Algorithm, Argon2, Params};
use parking_lot::{Condvar, Mutex};
use std::time::Duration;

/// Hashes that are calculated at one time. Each takes a core and its memory.
const AT_ONCE: usize = 2;
/// How long a login waits for its turn, holding a worker.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// A stored hash names its own cost, and whoever can write to the table chooses it.
const MOST_KIB: u32 = 256 * 1024;
const MOST_KIB_PASSES: u64 = 1024 * 1024;

static RUNNING: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();

struct Turn;

impl Turn {
    fn wait(longest: Duration) -> Option<Self> {
        let mut running = RUNNING.lock();
        ENDED.wait_while_for(&mut running, |running| *running == AT_ONCE, longest);
        (*running < AT_ONCE).then(|| {
            *running += 1;
            Self
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *RUNNING.lock() -= 1;
        ENDED.notify_one();
    }
}

/// An Argon2id hash with a fresh salt, as 97 characters of text.
pub fn hash_password(password: &str) -> String {
    let _turn = Turn::wait(Duration::MAX);
    let hash = Argon2::default().hash_password_with_salt(password.as_bytes(), &random::<16>());
    hash.expect("the salt and the costs are valid").to_string()
}

/// Checks passwords against the hashes of one table.
#[derive(Default)]
pub struct Verifier {
    /// The cost of the last real hash, which an unknown name is made to take too.
    usual: Mutex<Params>,
}

impl Verifier {
    /// Takes as long with no hash as with one.
    pub fn matches(&self, password: &str, stored: Option<&str>) -> Result<bool, Fault> {
        let _turn = Turn::wait(LONGEST_WAIT).ok_or_else(|| Fault::new(Failure::Overloaded, "too many logins"))?;
        let usable =
            stored.and_then(|text| parse(text).inspect_err(|why| tracing::warn!("a password_hash {why}")).ok());
        let Some((hash, cost)) = usable else {
            let decoy = Argon2::from(self.usual.lock().clone());
            drop(std::hint::black_box(decoy.hash_password_with_salt(password.as_bytes(), &[0; 16])));
            return Ok(false);
        };
        *self.usual.lock() = cost;
        Ok(Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
    }
}

fn parse(text: &str) -> Result<(PasswordHash, Params), &'static str> {
    const FOREIGN: &str = "is not an argon2 hash; make one with `a2z password`";
    let is_whole = |hash: &PasswordHash| hash.hash.is_some() && Algorithm::try_from(hash.algorithm.as_str()).is_ok();
    let hash = PasswordHash::new(text.trim()).ok().filter(is_whole).ok_or(FOREIGN)?;
    let cost = Params::try_from(&hash).map_err(|_| FOREIGN)?;
    if cost.m_cost() > MOST_KIB || u64::from(cost.m_cost()) * u64::from(cost.t_cost()) > MOST_KIB_PASSES {
        return Err("asks for more than 256 MB, or 1 GB over all its passes");
    }
    Ok((hash, cost))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_password_matches_its_hash() {
        let (hash, verifier) = (hash_password("合言葉"), Verifier::default());
        assert!(hash.len() == 97 && hash != hash_password("合言葉"));
        assert!(verifier.matches("合言葉", Some(&format!("{hash}   "))).unwrap(), "a CHAR column pads it");
        for (password, stored) in [("合言", Some(&*hash)), (&hash, Some(&hash)), ("plain", Some("plain")), ("", None)]
        {
            assert!(!verifier.matches(password, stored).unwrap());
        }
    }

    #[test]
    fn a_hash_cannot_ask_for_too_much() {
        let hash = hash_password("x");
        for (cost, allowed) in [("m=65536,t=4", true), ("m=4194304,t=1", false), ("m=19456,t=4000000", false)] {
            assert_eq!(parse(&hash.replace("m=19456,t=2", cost)).is_ok(), allowed, "{cost}");
        }
    }

    #[test]
    fn an_unknown_name_costs_what_the_tables_hashes_do() {
        let verifier = Verifier::default();
        verifier.matches("x", Some(&hash_password("x").replace("m=19456,t=2", "m=64,t=5"))).unwrap();
        let usual = verifier.usual.lock();
        assert_eq!((usual.m_cost(), usual.t_cost()), (64, 5));
    }
}
