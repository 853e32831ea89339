//! A coordinator in a folder of its own, and nodes that join it.

use crate::{Client, Process, Reply, a2z, projects, wait_until};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, JoinHandle};

/// A file that says so of a site's folder.
const NO_SHARE: &str = "no-share";

pub struct Site {
    pub coordinator: Process,
    pub listen: String,
    pub admin: String,
    pub link: String,
    /// What its nodes join: `link`, and then its partner's.
    pub links: String,
    pub flags: Vec<String>,
    folder: tempfile::TempDir,
}

pub struct Node {
    pub process: Process,
    /// Its own copy of the `Lab` project is in here.
    pub projects: PathBuf,
}

impl Site {
    /// On free ports, with `data` and the shared folder `share` in its folder, which is also its working folder.
    pub fn start(flags: &[&str]) -> Self {
        Self::start_in(Self::new_folder(), flags)
    }

    pub fn without_share(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(NO_SHARE), "").unwrap();
        Self::start_in(folder, flags)
    }

    /// For a test that puts files in place before the coordinator starts.
    pub fn new_folder() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("share")).unwrap();
        folder
    }

    pub fn start_in(folder: tempfile::TempDir, flags: &[&str]) -> Self {
        Self::launch(folder, flags, |command| command)
    }

    pub(crate) fn launch(folder: tempfile::TempDir, flags: &[&str], wrap: impl Fn(Command) -> Command) -> Self {
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
        let coordinator =
            Process::start(&mut wrap(coordinator(folder.path(), [&*format!("{}:0", own_loopback()); 3], &flags)));
        let ready = coordinator.wait_for_line(&["coordinator ready"]);
        let address = |name| ready.split_whitespace().find_map(|word| word.strip_prefix(name)).unwrap().to_owned();
        Self {
            listen: address("listen="),
            admin: address("admin="),
            link: address("link="),
            links: address("link="),
            coordinator,
            flags,
            folder,
        }
    }

    /// Starts a second coordinator with copies of this one's tokens, on the same shared folder if it has one.
    #[cfg(unix)]
    pub fn with_partner(mut self, flags: &[&str]) -> [Self; 2] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("data")).unwrap();
        for name in crate::names_in(&self.path("data")).iter().filter(|name| name.ends_with("-token")) {
            std::fs::copy(self.path("data").join(name), folder.path().join("data").join(name)).unwrap();
        }
        for name in ["share", NO_SHARE] {
            std::os::unix::fs::symlink(self.path(name), folder.path().join(name)).unwrap();
        }
        let mut partner = Self::start_in(folder, flags);
        self.links = format!("{},{}", self.link, partner.link);
        partner.links = format!("{},{}", partner.link, self.link);
        [self, partner]
    }

    /// The command that starts this coordinator again.
    pub fn coordinator_command(&self) -> Command {
        coordinator(self.folder.path(), [&self.listen, &self.admin, &self.link].map(String::as_str), &self.flags)
    }

    /// After `kill -9`, unless it has already ended.
    pub fn restart(&mut self) {
        self.coordinator.kill();
        self.coordinator = Process::start(&mut self.coordinator_command());
        self.coordinator.wait_for_line(&["coordinator ready"]);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `door` is `node`, `cgi`, `admin` or `metrics`.
    pub fn token_file(&self, door: &str) -> PathBuf {
        self.path(&format!("data/{door}-token"))
    }

    pub fn token(&self, door: &str) -> String {
        std::fs::read_to_string(self.token_file(door)).unwrap().trim().into()
    }

    /// The folder of a node's projects, which starts with `Lab` in it.
    pub fn projects(&self, letter: &str) -> PathBuf {
        let folder = self.path(&format!("projects-{letter}"));
        if !folder.exists() {
            projects::lab(&folder, "Lab");
        }
        folder
    }

    pub fn node_command(&self, letter: &str, workers: u16) -> Command {
        let mut command = a2z();
        command
            .args(["node", "--letter", letter, "--workers", &workers.to_string(), "--projects"])
            .arg(self.projects(letter));
        command.env("A2Z_COORDINATOR", &self.links).env("A2Z_TOKEN_FILE", self.token_file("node"));
        command
    }

    /// Starts a node and waits until it has joined.
    pub fn node(&self, letter: &str, workers: u16) -> Node {
        self.node_from(letter, &mut self.node_command(letter, workers))
    }

    pub fn node_from(&self, letter: &str, command: &mut Command) -> Node {
        let process = Process::start(command);
        process.wait_for_line(&["joined"]);
        let partners = self.links.split(',').filter(|_| self.links != self.link);
        partners.for_each(|link| drop(process.wait_for_line(&["joined", link])));
        Node { process, projects: self.projects(letter) }
    }

    pub fn url(&self, query: &str) -> String {
        format!("http://{}/procgi.exe?{query}", self.listen)
    }

    #[track_caller]
    pub fn get(&self, query: &str) -> Reply {
        Client::default().get(&self.url(query))
    }

    #[track_caller]
    pub fn form(&self, query: &str) -> crate::form::Form {
        self.get(query).form(&self.url(""))
    }

    /// Asks in the background. With a body it is a POST.
    pub fn ask(&self, query: &str, body: &[u8]) -> JoinHandle<Result<Reply, ureq::Error>> {
        let (url, body) = (self.url(query), body.to_vec());
        thread::spawn(move || Client::default().send(if body.is_empty() { "GET" } else { "POST" }, &url, &[], &body))
    }

    pub fn admin_get(&self, path: &str) -> Reply {
        Client::default().get(&format!("http://{}{path}", self.admin))
    }

    /// Runs `a2z drain`, or another such command, and returns what it printed.
    #[track_caller]
    pub fn order(&self, arguments: &[&str]) -> String {
        let mut command = a2z();
        command.args(arguments).args(["--admin", &self.admin, "--token-file"]).arg(self.token_file("admin"));
        let mut process = Process::start(&mut command);
        assert!(process.wait_for_exit().success());
        process.log()
    }

    pub fn status(&self) -> Value {
        serde_json::from_slice(&self.admin_get("/api/status").body).unwrap()
    }

    /// Null if there is no such node.
    pub fn node_status(&self, letter: &str) -> Value {
        let status = self.status();
        status["nodes"].as_array().unwrap().iter().find(|node| node["letter"] == letter).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_state(&self, letter: &str, state: &str) {
        wait_until(&format!("{letter} to be {state}"), || self.node_status(letter)["state"] == state);
    }

    #[track_caller]
    pub fn wait_for_in_flight(&self, count: usize) {
        wait_until(&format!("{count} in flight"), || self.status()["in_flight"].as_array().unwrap().len() == count);
    }

    /// The sum of the series that start with this.
    #[track_caller]
    pub fn metric(&self, start: &str) -> f64 {
        let text = self.admin_get("/metrics").text();
        let values = text.lines().filter(|line| line.starts_with(start));
        let sum = values.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).reduce(|a, b| a + b);
        sum.unwrap_or_else(|| panic!("no series starts with {start}"))
    }

    /// Waits until a folder of the share holds exactly these files.
    #[track_caller]
    pub fn wait_for_files(&self, folder: &str, names: &[&str]) {
        wait_until(&format!("{names:?} in {folder}"), || crate::names_in(&self.path("share").join(folder)) == names);
    }
}

/// An address for this site alone, so that no other test takes one of its ports while it restarts.
pub(crate) fn own_loopback() -> String {
    static SITES: AtomicU32 = AtomicU32::new(0);
    let (process, site) = (std::process::id(), SITES.fetch_add(1, Ordering::Relaxed));
    match cfg!(target_os = "linux") {
        true => format!("127.{}.{}.{}", 1 + process % 250, site / 250 % 250, 1 + site % 250),
        false => "127.0.0.1".into(),
    }
}

/// The addresses are set as variables, so that `flags` can override them.
fn coordinator(folder: &Path, addresses: [&str; 3], flags: &[String]) -> Command {
    let mut command = a2z();
    command.current_dir(folder).args(["coordinator", "--data", "data"]).args(flags);
    command.envs((!folder.join(NO_SHARE).exists()).then_some(("A2Z_CGI_PATH", "share")));
    command.envs(["A2Z_LISTEN", "A2Z_ADMIN", "A2Z_LINK"].into_iter().zip(addresses));
    command
}
