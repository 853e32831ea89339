//! Keeps the catalog true to the project folders. Change events make it quick, and a rescan makes it certain.

use crate::catalog::{Catalog, is_source};
use a2z_protocol::message::Offer;
use anyhow::Result;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use std::{sync::Arc, time::Duration};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

/// For folders that send no events.
const RESCAN: Duration = Duration::from_secs(1);
/// A save is several writes and renames, which get this long to finish.
const SETTLE: Duration = Duration::from_millis(100);

pub async fn refresh(catalog: &Arc<Catalog>) -> Result<bool> {
    let catalog = catalog.clone();
    tokio::task::spawn_blocking(move || catalog.refresh()).await?
}

pub async fn run(catalog: Arc<Catalog>, announce: watch::Sender<Vec<Offer>>) {
    let saved = Arc::new(Notify::new());
    let _watcher = watch(&catalog, saved.clone()).inspect_err(|error| tracing::info!("no change events: {error}"));
    let mut readable = true;
    loop {
        if timeout(RESCAN, saved.notified()).await.is_ok() {
            sleep(SETTLE).await;
        }
        let refreshed = refresh(&catalog).await;
        match &refreshed {
            Ok(true) => drop(announce.send_replace(catalog.offers())),
            Err(error) if readable => tracing::warn!("{error:#}; the loaded projects are still served"),
            _ => {}
        }
        readable = refreshed.is_ok();
    }
}

fn watch(catalog: &Catalog, saved: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| event.paths.iter().any(|path| is_source(path))) {
            saved.notify_one();
        }
    };
    let mut watcher =
        RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(EventKindMask::CORE))?;
    watcher.watch(&catalog.folder, RecursiveMode::Recursive)?;
    Ok(watcher)
}
