//! XCute's shared folder. It may be a network share that hangs, so all work on it stays on a thread of its own.
//!
//! The thread makes passes. Change events only say where to look, and listings are the truth. `alive` keeps the `.alv`
//! files, `mirror` shows running requests, `outgoing` plays procgi.exe towards old run servers, and `incoming` plays
//! ProWeb towards old clients. Whatever the manual leaves open is in `assumed`.

mod alive;
mod archive;
mod assumed;
mod folder;
mod health;
mod incoming;
mod mailbox;
mod mirror;
mod outgoing;
mod start_files;

pub use assumed::start_file;
pub use health::{Health, HealthView};
pub use mailbox::{Errand, Mailbox};

use crate::cluster::{Kind, NodeState, NodeView};
use crate::dispatcher::Dispatcher;
use crate::group::Group;
use crate::tokens::Tokens;
use a2z_protocol::query::Charset;
use a2z_protocol::share::{ALIVE, Part, Stem, TEMP};
use a2z_protocol::{Letter, Letters};
use folder::Folder;
use mailbox::Change;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, sync::Arc};
use tokio_util::sync::CancellationToken;

/// Between passes when nothing happens. Twice this is how far the mirror may be behind.
const PERIOD: Duration = Duration::from_millis(40);
/// Between passes while a file is awaited, for shares that send no events.
const EAGER_PERIOD: Duration = Duration::from_millis(5);
/// Between listings when no file is awaited.
const LISTING_PERIOD: Duration = Duration::from_millis(80);
/// Between attempts to reach a lost share.
const RETRY: Duration = Duration::from_millis(250);

/// What the thread needs from the rest of the coordinator.
pub struct Context {
    pub dispatcher: Arc<Dispatcher>,
    pub mailbox: Arc<Mailbox>,
    pub health: Arc<Health>,
    pub group: Option<Arc<Group>>,
    pub runtime: tokio::runtime::Handle,
    pub tokens: Arc<Tokens>,
    pub data: PathBuf,
    pub charset: Option<Charset>,
    pub timeout: Duration,
    pub debug: bool,
}

/// A file of a request in `temp`, under the name that it really has.
pub struct Sighting {
    name: String,
    stem: Stem,
    part: Part,
    /// `None` if it was listed.
    change: Option<Change>,
}

struct Share<'a> {
    context: &'a Context,
    folder: Folder<'a>,
    /// `None` while the share is lost, or has not been reached.
    connection: Option<Connection>,
    nodes: Vec<NodeView>,
    revision: Option<u64>,
    alive: alive::Alive,
    mirror: mirror::Mirror,
    outgoing: outgoing::Outgoing,
    incoming: incoming::Incoming,
    archive: archive::Archive,
}

struct Connection {
    _watcher: Option<notify::RecommendedWatcher>,
    /// When `temp` was last listed, and how long that took.
    listed: Option<(Instant, Duration)>,
    alive_listed: Option<Instant>,
}

/// Runs until `finished`, then takes our files away. After `stop`, no more start files are accepted.
/// `handed` are the start files that an earlier run may have left for old run servers.
pub fn run(context: &Context, handed: Vec<Stem>, stop: &CancellationToken, finished: &CancellationToken) {
    let mut share = Share {
        context,
        folder: Folder::new(&context.health),
        connection: None,
        nodes: Vec::new(),
        revision: None,
        alive: Default::default(),
        mirror: Default::default(),
        outgoing: Default::default(),
        incoming: incoming::Incoming::new(context),
        archive: Default::default(),
    };
    handed.into_iter().for_each(|stem| share.outgoing.withdraw(stem));
    let mut pause = Duration::ZERO;
    loop {
        let mail = context.mailbox.collect(pause);
        let last = finished.is_cancelled();
        mail.errands.into_iter().for_each(|errand| share.accept(errand));
        if !context.health.take_over(RETRY) {
            if context.group.as_ref().is_some_and(|group| group.other_holder().is_some()) {
                let _ = share.on_first_use(|_| Ok(()));
            }
            pause = Duration::ZERO;
            if last { return } else { continue }
        }
        pause = match share.pass(mail.changes, mail.missed_changes, stop.is_cancelled()) {
            Ok(()) if share.is_eager() => EAGER_PERIOD,
            Ok(()) => PERIOD,
            // Whatever was claimed is now a successor's to answer, as after a crash.
            Err(_) if context.health.stand_down(&context.dispatcher) => {
                std::mem::replace(&mut share.incoming, incoming::Incoming::new(context)).abandon();
                (share.connection, share.mirror) = (None, Default::default());
                Duration::ZERO
            }
            Err(error) => {
                context.health.lose(&context.dispatcher, &error.to_string());
                share.connection = None;
                RETRY
            }
        };
        if last {
            return;
        }
    }
}

impl Share<'_> {
    fn accept(&mut self, errand: Errand) {
        match errand {
            Errand::Start(stem, bytes) => self.outgoing.start(stem, bytes),
            Errand::Withdraw(stem) => self.outgoing.withdraw(stem),
            Errand::Answer(name, page) => self.incoming.answer(&name, page),
            Errand::Refer(stem) => self.archive.note_reference(stem),
        }
    }

    fn is_eager(&self) -> bool {
        self.outgoing.is_waiting() || self.incoming.is_waiting()
    }

    fn is_needed(&self) -> bool {
        let (dispatcher, legacy) = (&self.context.dispatcher, self.context.dispatcher.legacy_projects());
        let may_be_handed = dispatcher.in_flight(Duration::ZERO).iter().any(|(it, _)| legacy.contains(&it.project));
        may_be_handed || self.outgoing.is_waiting() || self.incoming.owes_answers()
    }

    fn pass(&mut self, changes: Vec<(PathBuf, Change)>, missed_changes: bool, stopping: bool) -> io::Result<()> {
        let (context, now) = (self.context, Instant::now());
        context.health.progress().or_else(|error| if context.health.is_lost() { Ok(()) } else { Err(error) })?;
        // Cut off from the agents, it would only tell old clients that they are down. The folder is about to change hands.
        if context.group.as_ref().is_some_and(|group| group.has_serving_successor())
            && !context.dispatcher.has_nodes(Kind::Agent)
        {
            self.connection = None;
            return Ok(());
        }
        let mut connection = match self.connection.take() {
            Some(connection) if !context.health.is_lost() => connection,
            _ => self.connect()?,
        };
        let mut alive_changed = false;
        let mut sightings = Vec::new();
        for (path, change) in changes {
            let Some(name) = path.file_name().and_then(|name| name.to_str()) else { continue };
            alive_changed |= self.alive.notice(name);
            sightings.extend(Sighting::of(name.into(), Some(change)));
        }
        let paused = connection.listed.is_some_and(|(at, _)| now - at > start_files::UNWATCHED);
        if missed_changes || paused {
            self.incoming.forget_changes(paused);
        }

        let revision = Some(context.dispatcher.revision());
        let nodes_changed = std::mem::replace(&mut self.revision, revision) != revision;
        if nodes_changed {
            self.adopt(context.dispatcher.nodes());
        }
        if alive_changed
            || nodes_changed
            || stopping
            || connection.alive_listed.is_none_or(|at| now - at >= LISTING_PERIOD)
        {
            // A successor will answer for the same letters, so old clients need not see them go.
            let closes = stopping && !context.group.as_ref().is_some_and(|group| group.has_successor());
            let nodes = if closes { &[][..] } else { &self.nodes };
            let foreign = self.alive.reconcile(&self.folder, &context.dispatcher, nodes)?;
            context.health.recover(&context.dispatcher)?;
            context.dispatcher.listing(&foreign.listed, &foreign.deleted);
            connection.alive_listed = Some(now);
            if self.incoming.serve_letters(self.own_letters(foreign.letters(), stopping)) {
                connection.listed = None;
            }
        }

        // A large folder is listed less often, so that listing takes a small part of the time.
        let (period, share) = if self.is_eager() { (EAGER_PERIOD, 8) } else { (LISTING_PERIOD, 25) };
        if connection
            .listed
            .is_none_or(|(at, took)| paused || now - at >= period.max(share * took).min(start_files::UNWATCHED / 2))
        {
            let started = Instant::now();
            let names = self.folder.list(TEMP)?;
            let unwatched = paused || connection.listed.is_none();
            if unwatched {
                self.folder.remove_drafts(TEMP, &names)?;
            }
            let mut listing: Vec<_> = names.into_iter().filter_map(|name| Sighting::of(name, None)).collect();
            if unwatched {
                self.mirror.adopt_leftovers(&self.folder, &listing)?;
            }
            listing.retain(|sighting| !self.outgoing.notice(sighting));
            self.incoming.notice_listing(&listing, unwatched);
            connection.listed = Some((now, started.elapsed()));
        }
        for sighting in sightings.iter().filter(|sighting| !self.outgoing.notice(sighting)) {
            self.incoming.notice(sighting, false);
        }

        self.outgoing.advance(&self.folder, context)?;
        self.incoming.advance(&self.folder, context)?;
        self.mirror.reconcile(&self.folder, &context.dispatcher, &self.nodes)?;
        self.archive.advance(&self.folder)?;
        context.health.set_wound_up(stopping && !self.is_needed());
        self.connection = Some(connection);
        Ok(())
    }

    /// Runs `first` on the folder's path, unless that has been used before.
    fn on_first_use(&self, first: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
        let memo = self.context.data.join("shared-folder");
        let root = std::path::absolute(&self.context.health.root)?.components().collect::<PathBuf>();
        if fs::read(&memo).ok().as_deref() != Some(root.as_os_str().as_encoded_bytes()) {
            first(&root)?;
            fs::write(memo, root.as_os_str().as_encoded_bytes())?;
        }
        Ok(root)
    }

    /// The folders are made only the first time that this path is used, by any coordinator. Later their absence means
    /// that the share is not mounted, and making them would hide that behind a folder on the local disk.
    fn connect(&mut self) -> io::Result<Connection> {
        self.context.health.begin_attempt();
        let root =
            &self.on_first_use(|root| [ALIVE, TEMP].iter().try_for_each(|name| fs::create_dir_all(root.join(name))))?;
        // A share that can be listed but not written is still lost.
        [TEMP, ALIVE].into_iter().try_for_each(|name| self.folder.draft(name, b"probe").map(drop))?;
        self.folder.remove_drafts(ALIVE, &self.folder.list(ALIVE)?)?;
        self.alive = Default::default();
        self.incoming.forget_changes(true);
        let watcher = self.context.mailbox.watch(root);
        let _watcher = watcher.inspect_err(|error| tracing::info!("no change events, so listing alone: {error}")).ok();
        Ok(Connection { _watcher, listed: None, alive_listed: None })
    }

    /// Takes the new view of the nodes, and logs what the share has done to it.
    fn adopt(&mut self, nodes: Vec<NodeView>) {
        for new in &nodes {
            let (node, old) = (new.letter, self.nodes.iter().find(|old| old.letter == new.letter));
            match (&new.clash, old.and_then(|old| old.clash.as_ref())) {
                (Some(clash), None) => tracing::error!(%node, "node paused: {clash}"),
                (None, Some(_)) => tracing::info!(%node, "the clash is over"),
                _ => {}
            }
            if new.kind == Kind::Legacy && old.map_or(NodeState::Down, |old| old.state) != new.state {
                tracing::info!(%node, state = ?new.state, "legacy node");
            }
        }
        self.nodes = nodes;
    }

    /// The letters whose start files are ours to answer. An agent that is down keeps its letter, and others serve.
    fn own_letters(&self, foreign: Letters, stopping: bool) -> Letters {
        let is_agent = |letter| self.nodes.iter().any(|node| node.letter == letter && node.kind == Kind::Agent);
        Letter::all().filter(|&letter| !stopping && is_agent(letter) && !foreign.contains(letter)).collect()
    }
}

impl Sighting {
    fn of(name: String, change: Option<Change>) -> Option<Self> {
        let (stem, part) = Stem::from_file(&name)?;
        Some(Self { name, stem, part, change })
    }
}
