//! Shows each request that runs on an agent, for long enough to be seen, as a `.srt` that nothing could run.

use super::folder::{Folder, OURS};
use super::{PERIOD, Sighting};
use crate::cluster::{Kind, NodeView};
use crate::dispatcher::Dispatcher;
use a2z_protocol::share::{Part, Station, Stem, TEMP};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;

#[derive(Default)]
pub struct Mirror {
    present: FxHashSet<String>,
}

pub fn is_mirrored(start_file: &[u8]) -> bool {
    start_file.strip_prefix(OURS.as_bytes()).is_some_and(|rest| rest.starts_with(b" mirror"))
}

impl Mirror {
    /// Finds the files that an earlier run left, so that they are removed.
    pub fn adopt_leftovers(&mut self, folder: &Folder, listing: &[Sighting]) -> io::Result<()> {
        for file in listing.iter().filter(|file| file.part == Part::Start && file.stem.number.is_in_our_range()) {
            if folder.read(TEMP, &file.name, 32)?.is_some_and(|start| is_mirrored(&start)) {
                self.present.insert(file.name.clone());
            }
        }
        Ok(())
    }

    pub fn reconcile(&mut self, folder: &Folder, dispatcher: &Dispatcher, nodes: &[NodeView]) -> io::Result<()> {
        let mut wanted = FxHashMap::default();
        for (request, _) in dispatcher.in_flight(PERIOD) {
            let Some(node) = nodes.iter().find(|node| Some(node.letter) == request.node && node.kind == Kind::Agent)
            else {
                continue;
            };
            let command = request.command.map(|command| command.to_string()).unwrap_or_default();
            let text = format!("{OURS} mirror: {} {command}\r\n", request.project).replace(['=', '&'], "_");
            let stem =
                Stem { station: Station { project: request.project, letter: node.letter }, number: request.number };
            wanted.insert(stem.file(Part::Start), text);
        }
        for name in self.present.clone() {
            if wanted.remove(&name).is_none() && folder.remove(TEMP, &name)? {
                self.present.remove(&name);
            }
        }
        for (name, text) in wanted {
            if folder.publish(TEMP, &name, text.as_bytes())? {
                self.present.insert(name);
            }
        }
        Ok(())
    }
}
