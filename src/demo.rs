//! `a2z demo`: a whole cluster in one process, with the examples that are built into the program.

use crate::admin::Admin;
use crate::arguments::Demo;
use a2z_coordinator::{Addresses, Config};
use a2z_protocol::{Letter, Token};
use anyhow::{Result, anyhow};
use std::{fs, path::Path, sync::mpsc, thread, time::Duration};
use tokio_util::sync::CancellationToken;

struct Example {
    name: &'static str,
    workbook: &'static [u8],
    manifest: &'static str,
    seed: &'static str,
    /// Where the seed goes, from the projects' folder, and a table that it makes.
    database: &'static str,
    table: &'static str,
}

macro_rules! example {
    ($name:literal, $database:literal, $table:literal) => {
        Example {
            name: $name,
            workbook: include_bytes!(concat!("../examples/", $name, "/", $name, ".xlsx")),
            manifest: include_str!(concat!("../examples/", $name, "/project.toml")),
            seed: include_str!(concat!("../examples/", $name, "/seed.sql")),
            database: $database,
            table: $table,
        }
    };
}

const OFFICE_DATABASE: &str = "Login/data.db";
const EXAMPLES: [Example; 3] = [
    example!("Sales", "Sales/data.db", "orders"),
    example!("Login", "Login/data.db", "users"),
    example!("Orders", "Login/data.db", "orders"),
];
const USERS: [&str; 2] = ["営業", "管理者"];

/// The pages to try, each with its title.
const PAGES: [(&str, &str); 8] = [
    ("Menu", "P=Login&WriteReport=Menu"),
    ("Entry", "P=Orders&WriteReport=List"),
    ("Orders", "P=Sales&WriteReport=Pages"),
    ("Invoice", "P=Sales&WriteReport=Invoice"),
    ("Invoices", "P=Sales&WriteReport=Invoice&month=2026-04"),
    ("Ledger", "P=Sales&WriteReport=Ledger"),
    ("Monthly", "P=Sales&WriteReport=Monthly"),
    ("As xlsx", "P=Sales&WriteReport=Ledger&Format=xlsx"),
];

/// The coordinator or a node, run until it is stopped.
type Part = Box<dyn FnOnce(&CancellationToken) -> Result<()> + Send>;

pub fn run(demo: Demo, stop: &CancellationToken) -> Result<()> {
    let temporary = tempfile::Builder::new().prefix("a2z-demo-").tempdir()?;
    let folder = demo.folder.as_deref().unwrap_or(temporary.path());
    EXAMPLES.iter().try_for_each(|example| example.install(&folder.join("projects")))?;
    let config =
        Config { cgi_path: Some(folder.join("share")), ..Config::new(folder.join("data"), demo.listening.into()) };
    fs::create_dir_all(folder.join("share"))?;

    thread::scope(|threads| {
        // Whichever part ends first takes the others with it.
        let spawn = |part: Part| {
            threads.spawn(|| {
                let _stopping = stop.drop_guard_ref();
                part(stop)
            })
        };
        let _stopping = stop.drop_guard_ref();
        let (ready, bound) = mpsc::channel();
        let mut parts = vec![spawn(Box::new(|stop| a2z_coordinator::run(config, stop, move |at| _ = ready.send(at))))];
        if let Ok(addresses) = bound.recv() {
            let admin = Admin::new(&addresses.admin.to_string(), Some(&folder.join("data/admin-token")))?;
            for letter in Letter::all().take(2) {
                let config = a2z_node::Config {
                    letter,
                    coordinators: vec![addresses.link.to_string()],
                    token: Token::read(&folder.join("data/node-token"))?,
                    projects: folder.join("projects"),
                    workers: None,
                    common: Default::default(),
                };
                parts.push(spawn(Box::new(|stop| a2z_node::run(config, stop))));
                while !stop.is_cancelled() && admin.node(letter)?.is_none_or(|node| node["state"] == "down") {
                    thread::sleep(Duration::from_millis(10));
                }
            }
            greet(addresses, folder, &give_passwords(folder)?);
        }
        parts.into_iter().try_for_each(|part| part.join().map_err(|_| anyhow!("a part of the demo panicked"))?)
    })
}

/// They come from this demo's own secret, so no other demo has them, and a folder that is kept keeps them.
fn give_passwords(folder: &Path) -> Result<Vec<String>> {
    let secret = Token::read(&folder.join("data/admin-token"))?;
    let database = rusqlite::Connection::open(folder.join("projects").join(OFFICE_DATABASE))?;
    let give = |user: &&str| {
        let bytes = secret.derive(&format!("demo password of {user}"));
        let password: String = bytes[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        let sql = "UPDATE users SET password_hash = ? WHERE name = ? AND password_hash IS NULL";
        database.execute(sql, [&*a2z_node::hash_password(&password), user])?;
        Ok(password)
    };
    USERS.iter().map(give).collect()
}

fn greet(Addresses { listen, admin, .. }: Addresses, folder: &Path, passwords: &[String]) {
    println!("A coordinator and nodes Z and Y are running. Ctrl-C stops them.\n");
    PAGES.iter().for_each(|(title, query)| println!("  {title:<9} http://{listen}/procgi.exe?{query}"));
    println!("  Status    http://{admin}/\n  Metrics   http://{admin}/metrics\n");
    println!("Menu and Entry ask for a login. Until you change them, the users and passwords are:\n");
    USERS.iter().zip(passwords).for_each(|(user, password)| println!("  {password}  for {user}"));
    if !listen.ip().is_loopback() {
        println!("\nWARNING: other machines can reach {listen}. Sales has no login, and passwords travel unencrypted.");
    }
    println!("\nSave a change to a workbook in {}, and reload its page.", folder.join("projects").display());
}

impl Example {
    /// A project that is already there is the user's, and is left alone.
    fn install(&self, projects: &Path) -> Result<()> {
        let folder = projects.join(self.name);
        if !folder.exists() {
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(self.name).with_extension("xlsx"), self.workbook)?;
            fs::write(folder.join("project.toml"), self.manifest)?;
            let database = rusqlite::Connection::open(projects.join(self.database))?;
            if !database.table_exists(None, self.table)? {
                database.execute_batch(self.seed)?;
            }
        }
        Ok(())
    }
}
