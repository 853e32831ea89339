//! A child process with its output in a file.

use crate::{usage, wait_for};
use std::fs;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::Duration;

/// The `a2z` that Cargo built for this run.
pub fn a2z() -> Command {
    Command::new(std::env::var_os("CARGO_BIN_EXE_a2z").expect("Cargo names the binary"))
}

/// Runs it to its end, which must be a good one.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

pub struct Process {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let started = command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn();
        Self { child: started.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into()
    }

    /// The first whole line of output that holds all of these.
    #[track_caller]
    pub fn wait_for_line(&self, parts: &[&str]) -> String {
        let matches = |line: &&str| line.ends_with('\n') && parts.iter().all(|part| line.contains(part));
        wait_for(&format!("a line with {parts:?}"), || self.log().split_inclusive('\n').find(matches).map(Into::into))
    }

    /// `name` is `STOP`, `CONT` or `TERM`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }

    pub fn megabytes(&self, field: &str) -> f64 {
        usage::megabytes(self.id(), field)
    }

    pub fn cpu_time(&self) -> Duration {
        usage::cpu_time(self.id())
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- process {} ---\n{}", self.id(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
