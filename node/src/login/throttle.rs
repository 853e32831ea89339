//! Limits guessing, without letting a stranger's guesses keep a user out.
//!
//! An attempt is stored before its password is checked and removed if that was right, so guesses that are sent at the
//! same moment to many nodes count like any others.

use super::cookies::{BROWSER, Header, Jar};
use super::policy::YEAR;
use super::store::{Store, Tried};
use super::{now, users::User};
use crate::{Cancel, Fault, keys};
use a2z_protocol::text;
use std::net::IpAddr;

/// How long a wrong password counts, in milliseconds.
const WINDOW: i64 = 15 * 60 * 1000;
/// Wrong passwords for one name from one address, or from one known browser.
const OF_PAIR: usize = 5;
/// From one address, for all names. A whole office may be behind it.
const OF_ADDRESS: usize = 50;
/// For one name, after which each address has one try.
const OF_NAME_WARY: usize = 20;
/// For one name, after which only its known browsers may try.
const OF_NAME: usize = 100;
/// The users that one browser is known for.
const USERS_OF_BROWSER: usize = 10;

/// For each user who has logged in here, latest first: their stamp, and a number that stands for this browser.
type Known = Vec<(String, String)>;

pub struct Attempt {
    tried: Tried,
    /// Set if the user has logged in with this browser. Its attempts are then counted apart from everyone else's.
    browser: Option<String>,
}

impl Attempt {
    pub fn new(jar: &Jar, typed: &str, user: Option<&User>) -> Self {
        let stamp = user.map(|user| user.stamp(jar));
        let known = jar.open::<Known>(BROWSER).flatten().find(|(known, _)| Some(known) == stamp.as_ref());
        let browser = known.map(|(_, browser)| browser);
        // The stored name, since the SQL may find it under many spellings.
        let name = user.map_or(typed, |user| user.name.trim()).chars();
        let name: String = name.map(text::half_width).flat_map(char::to_lowercase).collect();
        // With the stamp, a namesake in another table cannot have these attempts forgiven by logging in.
        let account = jar.digest("name", &(name, stamp));
        let tried = Tried {
            id: hex::encode(keys::random::<16>()),
            account: browser.clone().unwrap_or(account),
            origin: browser.clone().unwrap_or_else(|| jar.digest("address", &jar.visit.request.client.map(network))),
            expires: now() + WINDOW,
        };
        Self { tried, browser }
    }

    /// Gives the seconds to wait, if the password may not be checked now.
    pub fn enter(&self, store: &Store, cancel: &Cancel) -> Result<Option<u32>, Fault> {
        let wait = || {
            let until = blocked_until(&self.tried, &store.attempts_like(&self.tried, cancel)?);
            Ok::<_, Fault>(until.map(|until| ((until - now()).clamp(0, WINDOW) / 1000 + 1) as u32))
        };
        // The first look keeps a flood from writing. The second sees the attempts that came at the same moment.
        if let Some(seconds) = wait()? {
            return Ok(Some(seconds));
        }
        store.add_attempt(&self.tried, self.browser.is_some(), cancel)?;
        let seconds = wait()?;
        if seconds.is_some() {
            self.withdraw(store, cancel)?;
        }
        Ok(seconds)
    }

    /// For an attempt whose password was never checked.
    pub fn withdraw(&self, store: &Store, cancel: &Cancel) -> Result<(), Fault> {
        store.remove_attempt(&self.tried, cancel)
    }

    /// Forgives this user's slips, and gives the cookie that makes the browser known.
    pub fn succeed(self, jar: &Jar, user: &User, store: &Store) -> Result<Header, Fault> {
        store.forgive(&self.tried, jar.visit.cancel)?;
        let this = (user.stamp(jar), self.browser.unwrap_or(self.tried.id));
        let others = jar.open::<Known>(BROWSER).flatten().filter(|(stamp, _)| *stamp != this.0);
        let known: Known = [this.clone()].into_iter().chain(others).take(USERS_OF_BROWSER).collect();
        Ok(jar.set(BROWSER, &known, Some(YEAR)))
    }
}

/// One IPv6 subscriber has a whole /64.
fn network(address: IpAddr) -> u128 {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits() >> 64 << 64,
    }
}

/// When enough of the `earlier` attempts will have expired for this one to be let through.
fn blocked_until(this: &Tried, earlier: &[Tried]) -> Option<i64> {
    let until = |same_account: bool, same_origin: bool, limit: usize| {
        let counts = |other: &&Tried| {
            other.id != this.id
                && (!same_account || other.account == this.account)
                && (!same_origin || other.origin == this.origin)
        };
        let mut ends: Vec<_> = earlier.iter().filter(counts).map(|other| other.expires).collect();
        ends.sort_unstable();
        ends.into_iter().nth_back(limit - 1)
    };
    let wary = until(true, false, OF_NAME_WARY).min(until(true, true, 1));
    until(true, true, OF_PAIR).max(until(false, true, OF_ADDRESS)).max(until(true, false, OF_NAME)).max(wary)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of the attempts, each a name and an address, are let through.
    fn let_through(stored: &mut Vec<Tried>, attempts: impl IntoIterator<Item = (usize, usize)>) -> usize {
        let before = stored.len();
        for (name, address) in attempts {
            let (id, expires) = (stored.len().to_string(), stored.len() as i64);
            let tried = Tried { id, account: name.to_string(), origin: address.to_string(), expires };
            if blocked_until(&tried, stored).is_none() {
                stored.push(tried);
            }
        }
        stored.len() - before
    }

    #[test]
    fn guesses_are_limited_however_they_are_spread() {
        assert_eq!(let_through(&mut Vec::new(), (0..500).map(|_| (0, 0))), 5);
        assert_eq!(let_through(&mut Vec::new(), (0..500).map(|name| (name, 0))), 50);
        assert_eq!(let_through(&mut Vec::new(), (0..500).map(|address| (0, address))), 100);
    }

    #[test]
    fn ten_guessing_addresses_leave_the_user_a_try() {
        let mut stored = Vec::new();
        assert_eq!(let_through(&mut stored, (0..500).map(|turn| (0, turn / 50))), 4 * 5 + 6);
        assert_eq!(let_through(&mut stored, [(0, 99), (0, 99)]), 1);
    }

    #[test]
    fn the_wait_ends_with_the_oldest_attempt_that_counts() {
        let tried = |id: i64| Tried { id: id.to_string(), account: "a".into(), origin: "b".into(), expires: id };
        assert_eq!(blocked_until(&tried(0), &[50, 10, 40, 60, 20, 30].map(tried)), Some(20));
    }

    #[test]
    fn an_ipv6_subscriber_is_one_address() {
        let of = |text: &str| network(text.parse().unwrap());
        assert!(of("2001:db8::1") == of("2001:db8::ffff:2") && of("2001:db8::1") != of("2001:db8:0:1::1"));
        assert!(of("::ffff:192.0.2.1") == of("192.0.2.1") && of("192.0.2.1") != of("192.0.2.2"));
    }
}
