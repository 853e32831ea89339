//! A service as a systemd unit.

use super::{Kind, Place, Plan, call};
use anyhow::{Context, Result, ensure};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, process::Command, thread, time::Duration};

/// Only a unit that starts with this is replaced or removed.
const MARK: &str = "# Written by `a2z service install`. Make your own changes with `systemctl edit`.";
/// For a service whose folder is root's, or is not there yet.
const OWN_ACCOUNT: &str = "a2z";
/// A taken port or a damaged store ends the process within this.
const SETTLING: Duration = Duration::from_millis(1500);

pub fn print(plan: Plan) -> Result<()> {
    crate::process::print(unit(&plan, &user(&plan))?.as_bytes())
}

pub fn install(plan: Plan, place: &Place) -> Result<()> {
    let (name, user, file) = (&plan.name, user(&plan), unit_file(&plan.name, place)?);
    let unit = unit(&plan, &user)?;
    if place.root.is_none() {
        prepare(&plan, &user)?;
    }
    let written = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, unit));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644))?;
    systemctl(place, &["enable", name])?;
    if place.root.is_some() {
        println!("Wrote and enabled {}. It runs as {user}.", file.display());
        return Ok(());
    }
    systemctl(place, &["daemon-reload"])?;
    systemctl(place, &["restart", name])?;
    thread::sleep(SETTLING);
    ensure!(
        systemctl(place, &["is-active", name]).is_ok(),
        "{name} is installed, but fails. See `journalctl -u {name}`"
    );
    println!("{name} is running as {user}, and starts at boot. See `systemctl status {name}`.");
    Ok(())
}

pub fn uninstall(name: &str, place: &Place) -> Result<()> {
    let file = unit_file(name, place)?;
    ensure!(file.exists(), "there is no {}. If it was installed with --name, give that", file.display());
    if place.root.is_none() {
        systemctl(place, &["stop", name])?;
    }
    systemctl(place, &["disable", name])?;
    fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
    if place.root.is_none() {
        systemctl(place, &["daemon-reload"])?;
    }
    println!("{name} is removed. Its data and logs stay.");
    Ok(())
}

/// Fails unless that file may be changed.
fn unit_file(name: &str, place: &Place) -> Result<PathBuf> {
    if place.root.is_none() {
        ensure!(Path::new("/run/systemd/system").is_dir(), "systemd is not running here. --print shows the unit");
        ensure!(call(Command::new("id").arg("-u"))? == "0", "changing services needs root. Run this with sudo");
    }
    let file = place.root.as_deref().unwrap_or(Path::new("/")).join(format!("etc/systemd/system/{name}.service"));
    let is_foreign = fs::read(&file).is_ok_and(|unit| !unit.starts_with(MARK.as_bytes()));
    ensure!(!is_foreign, "{} was not written by a2z. Move it away, or give another --name", file.display());
    Ok(file)
}

fn systemctl(place: &Place, arguments: &[&str]) -> Result<String> {
    let root = place.root.iter().flat_map(|root| [Path::new("--root"), root]);
    call(Command::new("systemctl").args(root).args(arguments))
}

/// Root only when it is asked for by name.
fn user(plan: &Plan) -> String {
    let owner = || {
        let id = plan.home.metadata().ok().filter(|home| home.uid() != 0)?.uid().to_string();
        call(Command::new("id").args(["-nu", &id])).ok()
    };
    plan.user.clone().or_else(owner).unwrap_or(OWN_ACCOUNT.into())
}

/// Makes the account and its missing folders. What is already there keeps its owner, and is only checked.
fn prepare(plan: &Plan, user: &str) -> Result<()> {
    if call(Command::new("id").arg(user)).is_err() {
        ensure!(user == OWN_ACCOUNT, "there is no account {user}. Create it, or leave --user out");
        call(Command::new("useradd").args(["--system", "--user-group", "--home-dir=/", "--shell=/bin/false", user]))?;
    }
    let may = |right, path| call(Command::new("runuser").args(["-u", user, "--", "test", right]).arg(path)).is_ok();
    let program = &plan.program;
    ensure!(may("-x", program), "{user} cannot run {}. Copy it to /usr/local/bin and run that", program.display());
    let folders = [&plan.home].into_iter().chain(&plan.log_dir);
    for folder in folders.clone().filter(|folder| !folder.exists()) {
        call(Command::new("install").args(["-d", "-m", "750", "-o", user]).arg(folder))?;
    }
    // A node's projects may well be read-only, since only SQLite writes there.
    let right = |folder| if matches!(plan.kind, Kind::Node) && folder == &plan.home { "-r" } else { "-w" };
    for (right, path) in folders.map(|folder| (right(folder), folder)).chain(plan.files.iter().map(|file| ("-r", file)))
    {
        ensure!(
            may(right, path),
            "{user} cannot use {path:?}. Give it a copy of its own (chown) in a folder that it may enter, or choose a --user"
        );
    }
    if !may("-w", &plan.home) {
        eprintln!("warning: {user} cannot write to {}, so saves to SQLite there will fail", plan.home.display());
    }
    Ok(())
}

fn unit(plan: &Plan, user: &str) -> Result<String> {
    let is_name = user.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c));
    ensure!(is_name && !user.is_empty() && !user.starts_with('-'), "--user {user:?} is not an account's name");
    let program = plan.program.to_str().filter(|path| !path.contains(|c: char| c.is_control() || r#""'\"#.contains(c)));
    let program = program.context("systemd runs no program with a quote in its path. Copy a2z to /usr/local/bin")?;
    // systemd looks for variables in the arguments, but not in the program's path.
    let arguments = plan.arguments.iter().map(|argument| format!(" \\\n    {}", quoted(&argument.replace('$', "$$"))));
    Ok(format!(
        "{MARK}
[Unit]
Description=a2z {part}
Wants=network-online.target
After=network-online.target remote-fs.target
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={program}{arguments}
User={user}
EnvironmentFile=-/etc/a2z/{name}.env
Restart=on-failure
RestartSec=2
TimeoutStopSec=300
NoNewPrivileges=yes
{ports}
[Install]
WantedBy=multi-user.target
",
        part = plan.kind.word(),
        name = plan.name,
        program = quoted(program),
        arguments = arguments.collect::<String>(),
        ports = if plan.low_port { "AmbientCapabilities=CAP_NET_BIND_SERVICE\n" } else { "" },
    ))
}

fn quoted(word: &str) -> String {
    let escaped = word.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '%' => "%%".into(),
        _ if c.is_ascii_control() => format!("\\x{:02x}", c as u8),
        _ => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
