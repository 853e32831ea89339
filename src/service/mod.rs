//! `a2z service`: turns a command line into a service of the operating system.

#[cfg(unix)]
mod systemd;
#[cfg(windows)]
pub mod windows;

#[cfg(unix)]
use systemd as platform;
#[cfg(windows)]
use windows as platform;

use crate::arguments::{Arguments, Coordinator, Node};
use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, Args, CommandFactory, Subcommand, ValueEnum, parser::ValueSource};
use std::path::{self, Path, PathBuf};
use std::{env, fs, process::Command};

const EXAMPLES: &str = "Examples:
  a2z service install coordinator --data /var/lib/a2z --link 0.0.0.0:8422
  a2z service install node --letter Z --coordinator web1:8422 --token-file node-token --projects projects
  a2z service install coordinator --print";

/// The flags that name a file which the service's account must be able to read.
const READ_FILES: [&str; 6] = ["token_file", "config", "etcd_ca", "etcd_cert", "etcd_key", "etcd_user_file"];

#[derive(Subcommand)]
pub enum Service {
    /// Start a coordinator or node now and at each boot, and again if it fails. Run it again to change the flags
    #[command(after_help = EXAMPLES)]
    Install(Box<Install>),
    /// Stop a service and remove it. Its data and logs stay
    Uninstall {
        part: Kind,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Coordinator,
    Node,
}

#[derive(Args)]
#[command(next_help_heading = "Service")]
pub struct Install {
    #[command(subcommand)]
    part: Part,
    /// The account to run as [default: the owner of --data or --projects, or else an account of its own]
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// Show what would be installed, and change nothing
    #[arg(long, global = true)]
    print: bool,
    #[command(flatten)]
    place: Place,
}

#[derive(Args)]
pub struct Place {
    /// The service's name, to have several on one machine [default: a2z-coordinator or a2z-node]
    #[arg(long, global = true, value_parser = name)]
    name: Option<String>,
    /// Change only the unit files under this folder, as for an image. Nothing is started or stopped
    #[cfg(unix)]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Part {
    /// With the flags of `a2z coordinator`
    Coordinator(Box<Coordinator>),
    /// With the flags of `a2z node`
    Node(Node),
}

/// A service, as either system needs to know it.
struct Plan {
    name: String,
    kind: Kind,
    program: PathBuf,
    arguments: Vec<String>,
    user: Option<String>,
    /// The data folder or the projects, which it writes to.
    home: PathBuf,
    log_dir: Option<PathBuf>,
    /// Files that it only reads.
    files: Vec<PathBuf>,
    /// It listens on a port under 1024.
    #[cfg(unix)]
    low_port: bool,
}

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Self::Coordinator => "coordinator",
            Self::Node => "node",
        }
    }
}

impl Place {
    fn name(&self, kind: Kind) -> String {
        self.name.clone().unwrap_or_else(|| format!("a2z-{}", kind.word()))
    }
}

pub fn run(service: Service) -> Result<()> {
    match service {
        Service::Uninstall { part, place } => platform::uninstall(&place.name(part), &place),
        Service::Install(install) => {
            let Install { part, user, print, place } = *install;
            let plan = Plan::of(part, user, &place)?;
            if print { platform::print(plan) } else { platform::install(plan, &place) }
        }
    }
}

impl Plan {
    /// Fails wherever the command itself would fail on its flags.
    fn of(part: Part, user: Option<String>, place: &Place) -> Result<Self> {
        let (kind, home, ports) = match part {
            Part::Coordinator(flags) => {
                let a2z_coordinator::Config { data, addresses, .. } = flags.config()?;
                (Kind::Coordinator, data, vec![addresses.listen, addresses.admin, addresses.link])
            }
            Part::Node(flags) => {
                let projects = flags.config()?.projects;
                ensure!(projects.is_dir(), "--projects {} is not a folder", projects.display());
                (Kind::Node, projects, Vec::new())
            }
        };
        let _low_port = ports.iter().any(|address| (1..1024).contains(&address.port()));
        let mut command = Arguments::command();
        command.build();
        let all = command.clone().get_matches();
        let matches = ["service", "install", kind.word()].iter().try_fold(&all, |at, name| at.subcommand_matches(name));
        let (flags, matches) = command.find_subcommand(kind.word()).zip(matches).context("no such part")?;
        warn_of_other_variables(flags);
        let path = |id| path_of(matches, id).map(path::absolute).transpose();
        let files: Vec<_> = READ_FILES.into_iter().filter_map(|id| path(id).transpose()).collect::<Result<_, _>>()?;
        for file in &files {
            fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        }
        Ok(Self {
            name: place.name(kind),
            kind,
            program: env::current_exe()?,
            arguments: arguments(flags, matches)?,
            user,
            home: path::absolute(home)?,
            log_dir: path("log_dir")?,
            files,
            #[cfg(unix)]
            low_port: _low_port,
        })
    }
}

fn path_of<'a>(matches: &'a ArgMatches, id: &str) -> Option<&'a Path> {
    matches.try_get_one::<PathBuf>(id).ok().flatten().map(PathBuf::as_path)
}

/// A service has neither this environment nor this working folder. So each variable becomes its flag, and each path,
/// even a default one, becomes absolute.
fn arguments(flags: &clap::Command, matches: &ArgMatches) -> Result<Vec<String>> {
    let mut arguments = vec![flags.get_name().to_owned()];
    for (id, long) in flags.get_arguments().filter_map(|flag| Some((flag.get_id().as_str(), flag.get_long()?))) {
        let with = |value: &std::ffi::OsStr| {
            value.to_str().map(|value| format!("--{long}={value}")).with_context(|| format!("--{long} is not Unicode"))
        };
        if let Some(path) = path_of(matches, id) {
            arguments.push(with(path::absolute(path)?.as_os_str())?);
        } else if let Ok(Some(&on)) = matches.try_get_one::<bool>(id) {
            arguments.extend(on.then(|| format!("--{long}")));
        } else if let Ok(Some(values)) = matches.try_get_raw(id)
            && matches.value_source(id) != Some(ValueSource::DefaultValue)
        {
            arguments.extend(values.map(with).collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(arguments)
}

/// They may hold a database's password, and anyone can read a service's definition.
fn warn_of_other_variables(flags: &clap::Command) {
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"A2Z_")) {
        if flags.get_arguments().all(|flag| flag.get_env() != Some(&name)) {
            let name = name.display();
            eprintln!(
                "warning: {name} is no setting of this command, so the service will not have it. See docs/install.md"
            );
        }
    }
}

fn name(text: &str) -> Result<String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(
        is_plain && text.len() <= 64 && text.starts_with(char::is_alphabetic),
        "use up to 64 of a-z, 0-9, - and _, starting with a letter"
    );
    Ok(text.into())
}

/// Runs one of the system's own programs, and gives its output.
fn call(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(output.status.success(), "{command:?} failed: {}", a2z_protocol::text::decode(&output.stderr).trim());
    Ok(a2z_protocol::text::decode(&output.stdout).trim().into())
}
