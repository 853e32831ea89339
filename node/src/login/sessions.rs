//! A session is a sealed cookie, which holds its times, and a row, which logout deletes.

use super::cookies::{Header, Jar, SESSION};
use super::now;
use super::policy::LoginEntry;
use super::store::Store;
use super::users::{User, Users};
use crate::{Fault, keys};
use serde::{Deserialize, Serialize};

/// The defaults, in seconds.
const IDLE_TIMEOUT: u32 = 30 * 60;
const LIFETIME: u32 = 12 * 3600;

#[derive(Serialize, Deserialize)]
struct Ticket {
    id: String,
    /// What the SQL found the user by, which need not be the stored name.
    typed: String,
    /// Each project compares this with its own table. So a new password ends the session, and a project that names
    /// the realm but has other users cannot speak for this one's.
    stamp: String,
    started: i64,
    seen: i64,
}

/// Times are in milliseconds.
pub struct Sessions {
    idle_timeout: i64,
    lifetime: i64,
}

impl Sessions {
    pub fn new(entry: &LoginEntry) -> Self {
        let period = |given: Option<u32>, default| i64::from(given.unwrap_or(default)) * 1000;
        Self { idle_timeout: period(entry.idle_timeout, IDLE_TIMEOUT), lifetime: period(entry.lifetime, LIFETIME) }
    }

    /// Ends any session that the browser had before.
    pub fn start(&self, jar: &Jar, typed: &str, user: &User, store: &Store) -> Result<Header, Fault> {
        self.end(jar, store)?;
        let (id, started) = (hex::encode(keys::random::<16>()), now());
        store.add_session(&id, &jar.digest("user", &user.name), started + self.lifetime, jar.visit.cancel)?;
        Ok(jar.set(SESSION, &Ticket { id, typed: typed.into(), stamp: user.stamp(jar), started, seen: started }, None))
    }

    /// The user as the table has them now, and perhaps a renewed cookie. Nothing is written.
    pub fn resume(&self, jar: &Jar, users: &Users, store: &Store) -> Result<Option<(User, Option<Header>)>, Fault> {
        let (now, cancel) = (now(), jar.visit.cancel);
        for ticket in jar.open::<Ticket>(SESSION) {
            if now - ticket.seen > self.idle_timeout || now - ticket.started > self.lifetime {
                continue;
            }
            let Some(user) = users.find(&ticket.typed, cancel)? else { continue };
            if user.stamp(jar) == ticket.stamp && store.has_session(&ticket.id, cancel)? {
                let is_due = now - ticket.seen > self.idle_timeout / 100;
                return Ok(Some((user, is_due.then(|| jar.set(SESSION, &Ticket { seen: now, ..ticket }, None)))));
            }
        }
        Ok(None)
    }

    pub fn end(&self, jar: &Jar, store: &Store) -> Result<Header, Fault> {
        jar.open::<Ticket>(SESSION).try_for_each(|ticket| store.remove_session(&ticket.id, jar.visit.cancel))?;
        Ok(jar.removal(SESSION))
    }
}
