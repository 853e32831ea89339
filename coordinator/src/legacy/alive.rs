//! The `alive` folder: our `.alv` for each project that an agent serves, and those of old run servers.

use super::folder::{Folder, OURS};
use crate::cluster::{Kind, NodeState, NodeView, ServiceState};
use crate::dispatcher::Dispatcher;
use a2z_protocol::Letters;
use a2z_protocol::share::{ALIVE, Station};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;

/// Known files that each pass reads again, in case one was overwritten with no event. Reading all of them would take
/// seconds on a network share.
const REREAD: usize = 8;

#[derive(Default)]
pub struct Alive {
    files: FxHashMap<String, File>,
    passes: u64,
}

struct File {
    station: Station,
    ours: bool,
    read_in_pass: u64,
}

/// The `.alv` files that we did not write.
#[derive(Default)]
pub struct Foreign {
    pub listed: Vec<Station>,
    /// Those that timeouts had condemned.
    pub deleted: Vec<Station>,
}

impl Foreign {
    pub fn letters(&self) -> Letters {
        self.listed.iter().map(|station| station.letter).collect()
    }
}

impl Alive {
    /// A file has changed. Returns whether it is an `.alv`.
    pub fn notice(&mut self, name: &str) -> bool {
        self.files.remove(name);
        Station::from_alive_file(name).is_some()
    }

    pub fn reconcile(&mut self, folder: &Folder, dispatcher: &Dispatcher, nodes: &[NodeView]) -> io::Result<Foreign> {
        self.refresh(folder)?;
        let mut foreign = Foreign { listed: Vec::new(), deleted: dispatcher.condemned() };
        for (name, file) in self.files.iter().filter(|(_, file)| !file.ours) {
            if foreign.deleted.contains(&file.station) {
                folder.remove(ALIVE, name)?;
            } else {
                foreign.listed.push(file.station.clone());
            }
        }

        let clashing = foreign.letters();
        let mut wanted: FxHashSet<Station> =
            serving(nodes).filter(|station| !clashing.contains(station.letter)).collect();
        for (name, file) in self.files.iter().filter(|(_, file)| file.ours) {
            if !wanted.remove(&file.station) && folder.is_ours(ALIVE, name)? == Some(true) {
                folder.remove(ALIVE, name)?;
            }
        }
        for station in wanted {
            folder.publish(ALIVE, &station.alive_file(), format!("{OURS} agent\r\n").as_bytes())?;
        }
        Ok(foreign)
    }

    fn refresh(&mut self, folder: &Folder) -> io::Result<()> {
        self.passes += 1;
        let mut known = std::mem::take(&mut self.files);
        let mut turns: Vec<_> = known.iter().map(|(name, file)| (file.read_in_pass, name)).collect();
        let due = REREAD.min(turns.len());
        if due < turns.len() {
            turns.select_nth_unstable(due);
        }
        let due: Vec<String> = turns[..due].iter().map(|(_, name)| name.to_string()).collect();

        for name in folder.list(ALIVE)? {
            let file = match known.remove(&name) {
                Some(file) if !due.contains(&name) => file,
                earlier => {
                    let Some(station) = Station::from_alive_file(&name) else { continue };
                    // One that is there but cannot be read is not ours: we hold none open, and may read our own.
                    let ours = match folder.is_ours(ALIVE, &name)?.or(earlier.map(|file| file.ours)) {
                        None if folder.age(ALIVE, &name)?.is_none() => continue,
                        ours => ours == Some(true),
                    };
                    File { station, ours, read_in_pass: self.passes }
                }
            };
            self.files.insert(name, file);
        }
        Ok(())
    }
}

fn serving(nodes: &[NodeView]) -> impl Iterator<Item = Station> {
    nodes.iter().filter(|node| node.kind == Kind::Agent && node.state == NodeState::Alive).flat_map(|node| {
        let sound = node
            .projects
            .iter()
            .filter(|service| service.state == ServiceState::Alive && service.health.load_error.is_none());
        sound.map(|service| Station { project: service.name.clone(), letter: node.letter })
    })
}
