//! The `a2z` command. It reads arguments and wires the parts together.

mod admin;
mod arguments;
mod demo;
mod logs;
mod offline;
mod process;
mod service;

use anyhow::Result;
use arguments::{Arguments, Command};
use clap::Parser;
use std::{io, process::ExitCode};
use tokio_util::sync::CancellationToken;
use tracing::Level;

/// A request makes some twenty small allocations in the coordinator, and a large page needs its memory back quickly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    #[cfg(windows)]
    if let Some(name) = &arguments.windows_service {
        return ExitCode::from(u8::from(service::windows::host(name).inspect_err(complain).is_err()));
    }
    if logged(arguments, process::stop_on_signal) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Runs the command with its log, and returns whether it succeeded.
fn logged(Arguments { command, log_level, .. }: Arguments, stop: impl Fn() -> io::Result<CancellationToken>) -> bool {
    let usual_level = if matches!(command, Command::Demo(_)) { Level::WARN } else { Level::INFO };
    let (logs, part) = command.logs();
    let Ok(log) = logs.start(log_level.unwrap_or(usual_level), &part).inspect_err(complain) else { return false };
    let Err(error) = run(command, stop) else { return true };
    if !logs.is_plain_console() {
        tracing::error!("{error:#}");
    }
    drop(log);
    if logs.is_plain_console() || logs.log_dir.is_some() {
        complain(&error);
    }
    false
}

fn complain(error: &anyhow::Error) {
    eprintln!("a2z: {error:#}");
}

fn run(command: Command, stop: impl Fn() -> io::Result<CancellationToken>) -> Result<()> {
    match command {
        Command::Demo(demo) => demo::run(demo, &stop()?),
        Command::Coordinator(flags) => a2z_coordinator::run(flags.config()?, &stop()?, drop),
        Command::Node(flags) => a2z_node::run(flags.config()?, &stop()?),
        Command::Render(render) => offline::render(&render),
        Command::New(new) => offline::new(&new),
        Command::Check { source } => offline::check(&source),
        Command::Password => offline::password(),
        Command::Status(status) => admin::status(&status),
        Command::Drain(order) => admin::drain(&order),
        Command::Resume(order) => admin::resume(&order),
        Command::Replay(replay) => admin::replay(&replay),
        Command::Service(service) => service::run(service),
    }
}
