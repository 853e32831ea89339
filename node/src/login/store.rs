//! Our two tables in the login's database, which every node shares. They hold digests: no name, address or password.

use super::now;
use crate::db::{Bound, Database, Mode, Select};
use crate::{Cancel, Fault};
use a2z_protocol::Failure;
use a2z_sheet::Datum;

const SESSIONS: Table = Table { name: "a2z_sessions", digests: &["account"] };
const ATTEMPTS: Table = Table { name: "a2z_login_attempts", digests: &["account", "origin"] };
/// Past it, a user's oldest session ends.
const SESSIONS_OF_USER: usize = 100;
/// Past it, only known browsers may try.
const MOST_ATTEMPTS: i64 = 100_000;

/// Each also has `id`, and `expires` in milliseconds since 1970.
struct Table {
    name: &'static str,
    digests: &'static [&'static str],
}

/// A row of `a2z_login_attempts`.
pub struct Tried {
    pub id: String,
    pub account: String,
    pub origin: String,
    pub expires: i64,
}

type Values<'a> = &'a [(&'a str, Datum)];

pub struct Store {
    pub database: Database,
}

impl Store {
    /// Whether the tables are there or could be made.
    pub fn check(&self) -> Result<(), Fault> {
        self.create_missing(false)
    }

    pub fn add_session(&self, id: &str, account: &str, expires: i64, cancel: &Cancel) -> Result<(), Fault> {
        self.prune(&SESSIONS, cancel);
        let values = [("id", text(id)), ("account", text(account)), ("expires", Datum::Integer(expires))];
        let older =
            self.read("SELECT id FROM a2z_sessions WHERE account = :account ORDER BY expires DESC", &values, cancel)?;
        older.iter().skip(SESSIONS_OF_USER - 1).try_for_each(|row| self.remove_session(&row[0].spelling(), cancel))?;
        self.write("INSERT INTO a2z_sessions (id, account, expires) VALUES (:id, :account, :expires)", &values, cancel)
    }

    pub fn has_session(&self, id: &str, cancel: &Cancel) -> Result<bool, Fault> {
        let values = [("id", text(id)), ("now", Datum::Integer(now()))];
        Ok(!self.read("SELECT id FROM a2z_sessions WHERE id = :id AND expires > :now", &values, cancel)?.is_empty())
    }

    pub fn remove_session(&self, id: &str, cancel: &Cancel) -> Result<(), Fault> {
        self.write("DELETE FROM a2z_sessions WHERE id = :id", &[("id", text(id))], cancel)
    }

    /// Those that still count and have the same account or origin.
    pub fn attempts_like(&self, tried: &Tried, cancel: &Cancel) -> Result<Vec<Tried>, Fault> {
        let sql = "SELECT id, account, origin, expires FROM a2z_login_attempts \
                   WHERE (account = :account OR origin = :origin) AND expires > :now";
        let of_row = |row: Vec<Datum>| Tried {
            id: row[0].spelling(),
            account: row[1].spelling(),
            origin: row[2].spelling(),
            expires: number(&row[3]),
        };
        Ok(self.read(sql, &tried.values(), cancel)?.into_iter().map(of_row).collect())
    }

    pub fn add_attempt(&self, tried: &Tried, is_known: bool, cancel: &Cancel) -> Result<(), Fault> {
        self.prune(&ATTEMPTS, cancel);
        let count = || self.read("SELECT count(*) FROM a2z_login_attempts", &[], cancel);
        if !is_known && count()?.iter().flatten().any(|count| number(count) >= MOST_ATTEMPTS) {
            return Err(Fault::new(Failure::Overloaded, "a2z_login_attempts is full"));
        }
        let sql =
            "INSERT INTO a2z_login_attempts (id, account, origin, expires) VALUES (:id, :account, :origin, :expires)";
        self.write(sql, &tried.values(), cancel)
    }

    pub fn remove_attempt(&self, tried: &Tried, cancel: &Cancel) -> Result<(), Fault> {
        self.write("DELETE FROM a2z_login_attempts WHERE id = :id", &tried.values(), cancel)
    }

    /// Removes every attempt with the same account and origin.
    pub fn forgive(&self, tried: &Tried, cancel: &Cancel) -> Result<(), Fault> {
        let sql = "DELETE FROM a2z_login_attempts WHERE account = :account AND origin = :origin";
        self.write(sql, &tried.values(), cancel)
    }

    /// Whatever adds a row calls this first. If it fails, the next does the work.
    fn prune(&self, table: &Table, cancel: &Cancel) {
        let sql = format!("DELETE FROM {} WHERE expires <= :now", table.name);
        if let Err(fault) = self.write(&sql, &[("now", Datum::Integer(now()))], cancel) {
            tracing::warn!("cannot prune {}: {fault}", table.name);
        }
    }

    fn read(&self, sql: &str, values: Values, cancel: &Cancel) -> Result<Vec<Vec<Datum>>, Fault> {
        self.with_tables(|| {
            let mut session = self.database.begin(Mode::Read, cancel)?;
            Ok(session.rows(&Select::new("", sql, false), &|name| bound(values, name), 0..usize::MAX)?.0.rows)
        })
    }

    /// One statement to a transaction, so that no lock is held while a password is checked.
    fn write(&self, sql: &str, values: Values, cancel: &Cancel) -> Result<(), Fault> {
        self.with_tables(|| {
            let mut session = self.database.begin(Mode::Write, cancel)?;
            session.execute(&Select::new("", sql, false), &|name| bound(values, name))?;
            session.commit()
        })
    }

    fn with_tables<T>(&self, work: impl Fn() -> Result<T, Fault>) -> Result<T, Fault> {
        match work() {
            Err(fault) if fault.failure == Failure::Internal => self.create_missing(true).and_then(|()| work()),
            outcome => outcome,
        }
    }

    fn create_missing(&self, keep: bool) -> Result<(), Fault> {
        for table in [SESSIONS, ATTEMPTS] {
            let query = format!("SELECT id, {}, expires FROM {}", table.digests.join(", "), table.name);
            let look = || self.database.check(&Select::new(table.name, &query, false), &[]).pop();
            match look() {
                Some(fault) if fault.failure == Failure::Internal => {
                    let created = self.database.create_table(table.name, |time| table.columns(time), keep);
                    // Another node may have just done it.
                    created.or_else(|fault| look().map_or(Ok(()), |_| Err(fault)))?;
                }
                Some(fault) => return Err(fault),
                None => {}
            }
        }
        Ok(())
    }
}

impl Table {
    /// The constraints are there for their indexes, which every database thus makes in the one statement.
    fn columns(&self, time: &str) -> String {
        let digests: String = self.digests.iter().map(|name| format!("{name} CHAR(32) NOT NULL, ")).collect();
        let indexes: String = self.digests.iter().map(|name| format!(", UNIQUE ({name}, id)")).collect();
        format!("id CHAR(32) NOT NULL PRIMARY KEY, {digests}expires {time} NOT NULL, UNIQUE (expires, id){indexes}")
    }
}

impl Tried {
    fn values(&self) -> [(&str, Datum); 5] {
        [
            ("id", text(&self.id)),
            ("account", text(&self.account)),
            ("origin", text(&self.origin)),
            ("expires", Datum::Integer(self.expires)),
            ("now", Datum::Integer(now())),
        ]
    }
}

fn bound<'a>(values: Values<'a>, name: &str) -> Bound<'a> {
    values.iter().find(|(given, _)| *given == name).map_or(Bound::Null, |(_, value)| Bound::Exact(value))
}

fn text(text: &str) -> Datum {
    Datum::Text(text.into())
}

/// Some databases have only decimals or doubles for a number this large.
fn number(value: &Datum) -> i64 {
    value.spelling().parse::<f64>().map_or(i64::MAX, |number| number as i64)
}
