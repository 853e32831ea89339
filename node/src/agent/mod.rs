//! The node agent: joins its coordinators, stays joined, and leaves without dropping work.

mod dial;
mod reload;
mod session;
mod workers;

use crate::catalog::Catalog;
use a2z_protocol::common::Common;
use a2z_protocol::message::Offer;
use a2z_protocol::{Letter, Token, limits};
use anyhow::{Result, bail};
use dial::NotJoined;
use futures_util::future::try_join_all;
use std::{cell::Cell, path::PathBuf, sync::Arc, time::Duration};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use workers::Workers;

/// Between attempts to join. Short, because a restarted coordinator holds requests for only two seconds.
const RETRY: Duration = Duration::from_millis(200);
/// How long a new node keeps asking after a refusal. Its own earlier life may hold the letter for up to a second.
const INSIST: Duration = Duration::from_millis(1200);

pub struct Config {
    pub letter: Letter,
    /// `host:port`. All are joined if they are one cluster on etcd. Otherwise they are tried in turn.
    pub coordinators: Vec<String>,
    pub token: Token,
    pub projects: PathBuf,
    /// A worker spends much of a save waiting for the database, so the default is more than the cores.
    pub workers: Option<u16>,
    /// Only compared with the coordinator's.
    pub common: Common,
}

impl Config {
    fn workers(&self) -> u16 {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.workers.unwrap_or_else(|| (2 * cores()).clamp(8, limits::WORKERS.into()) as u16)
    }
}

/// Serves until `stop`, then finishes the work in hand. Fails only if it is refused before it has ever joined.
pub fn run(config: Config, stop: &CancellationToken) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(crate::STACK_BYTES)
        // The workers, and room for loading projects and looking up names.
        .max_blocking_threads(usize::from(config.workers()) + 1 + config.coordinators.len())
        .build()?;
    let outcome = runtime.block_on(async {
        let catalog = Arc::new(Catalog::new(config.projects.clone(), crate::Keys::new(&config.token), config.letter));
        reload::refresh(&catalog).await?;
        let (announce, offers) = watch::channel(catalog.offers());
        if offers.borrow().is_empty() {
            tracing::warn!("{} holds no project: a project is a folder with project.toml", config.projects.display());
        }
        tokio::spawn(reload::run(catalog.clone(), announce));
        let workers = Arc::new(Workers::new(catalog, config.letter, config.workers()));
        let agent = Agent {
            config: &config,
            workers,
            stop,
            turn: Mutex::new(()),
            is_shared: false.into(),
            ever_joined: false.into(),
        };
        try_join_all(config.coordinators.iter().map(|coordinator| agent.stay_joined(coordinator, offers.clone())))
            .await?;
        tracing::info!(node = %config.letter, "stopped");
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}

struct Agent<'a> {
    config: &'a Config,
    workers: Arc<Workers>,
    stop: &'a CancellationToken,
    /// Held while one address is tried, and while a coordinator that works alone is joined.
    turn: Mutex<()>,
    /// The coordinators have said that they are one cluster, so no address waits for its turn.
    is_shared: Cell<bool>,
    ever_joined: Cell<bool>,
}

impl Agent<'_> {
    async fn stay_joined(&self, coordinator: &str, mut offers: watch::Receiver<Vec<Offer>>) -> Result<()> {
        let (node, mut first_refusal, mut last_complaint) = (self.config.letter, None, String::new());
        loop {
            let joining = async {
                let turn = if self.is_shared.get() { None } else { Some(self.turn.lock().await) };
                let announced = offers.borrow_and_update().clone();
                let turn = turn.filter(|_| !self.is_shared.get());
                dial::join(self.config, coordinator, announced).await.map(|joined| (joined, turn))
            };
            match self.stop.run_until_cancelled(joining).await {
                None => return Ok(()),
                Some(Ok(((inbox, writer, is_shared), turn))) => {
                    tracing::info!(%node, coordinator, "joined");
                    last_complaint.clear();
                    self.ever_joined.set(true);
                    self.is_shared.set(is_shared);
                    let _alone = turn.or_else(|| self.turn.try_lock().ok()).filter(|_| !is_shared);
                    let error = session::run(inbox, writer, &self.workers, &mut offers, self.stop, is_shared).await;
                    if self.stop.is_cancelled() {
                        return Ok(());
                    }
                    tracing::warn!(%node, coordinator, "link lost: {error}");
                }
                Some(Err(NotJoined::Refused(reason)))
                    if !self.ever_joined.get() && first_refusal.get_or_insert_with(Instant::now).elapsed() > INSIST =>
                {
                    bail!("{coordinator} refused node {node}: {reason}")
                }
                Some(Err(NotJoined::Refused(complaint) | NotJoined::Unreachable(complaint))) => {
                    if complaint != last_complaint {
                        tracing::warn!(%node, coordinator, "cannot join, and will keep trying: {complaint}");
                    }
                    last_complaint = complaint;
                }
            }
            sleep(RETRY).await;
        }
    }
}
