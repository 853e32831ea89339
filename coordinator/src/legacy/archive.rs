//! Where start files end up: `log` for those that timed out, and `temp1`, if the site has made it, for the rest.

use super::folder::{Folder, OURS};
use crate::replays::KEPT_REQUESTS;
use a2z_protocol::RequestNumber;
use a2z_protocol::share::{Part, Stem, TEMP};
use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

const LOG: &str = "log";
const HISTORY: &str = "temp1";
/// How many files with our numbers each folder keeps.
const KEPT: [(&str, usize); 2] = [(LOG, KEPT_REQUESTS), (HISTORY, 100_000)];
const PRUNING_PERIOD: Duration = Duration::from_secs(300);

/// Takes an answered start file out of `temp`. Returns whether it is gone.
pub fn retire(folder: &Folder, name: &str) -> io::Result<bool> {
    folder.move_to(TEMP, name, HISTORY, name)
}

/// Copies a start file that its writer will remove.
pub fn record(folder: &Folder, name: &str, bytes: &[u8]) -> io::Result<()> {
    if folder.has_folder(HISTORY)? {
        optional(folder.publish(HISTORY, name, bytes));
    }
    Ok(())
}

/// Turns a timed-out start file into an `.ABND`. Returns whether it is gone from `temp`.
pub fn abnd(folder: &Folder, stem: &Stem) -> io::Result<bool> {
    folder.make_folder(LOG)?;
    folder.move_to(TEMP, &stem.file(Part::Start), LOG, &stem.file(Part::AbnormalEnd))
}

/// The request that a start file refers to, if it is a copy of an `.ABND` of ours.
pub fn referred_to(start_file: &[u8]) -> Option<RequestNumber> {
    str::from_utf8(start_file).ok()?.strip_prefix(OURS)?.strip_prefix(" replay ")?.trim().parse().ok()
}

/// Trouble with these two folders must not stop requests.
fn optional<T>(outcome: io::Result<T>) -> Option<T> {
    outcome.inspect_err(|error| tracing::warn!("{error}")).ok()
}

#[derive(Default)]
pub struct Archive {
    /// `.ABND` files for agents' requests, yet to be written.
    references: VecDeque<Stem>,
    pruned: Option<Instant>,
}

impl Archive {
    pub fn note_reference(&mut self, stem: Stem) {
        if self.references.len() == KEPT_REQUESTS {
            self.references.pop_front();
        }
        self.references.push_back(stem);
    }

    pub fn advance(&mut self, folder: &Folder) -> io::Result<()> {
        while let Some(stem) = self.references.front() {
            let reference = format!("{OURS} replay {}\r\n", stem.number);
            folder.make_folder(LOG)?;
            optional(folder.publish(LOG, &stem.file(Part::AbnormalEnd), reference.as_bytes()));
            self.references.pop_front();
        }
        if self.pruned.is_none_or(|at| at.elapsed() > PRUNING_PERIOD) {
            self.pruned = Some(Instant::now());
            for (name, most) in KEPT {
                if folder.has_folder(name)? {
                    optional(prune(folder, name, most));
                }
            }
        }
        Ok(())
    }
}

fn prune(folder: &Folder, name: &str, most: usize) -> io::Result<()> {
    let numbered = folder.list(name)?.into_iter().filter_map(|file| Some((Stem::from_file(&file)?.0.number, file)));
    let mut ours: Vec<_> = numbered.filter(|(number, _)| number.is_in_our_range()).collect();
    ours.sort_unstable();
    ours.iter().rev().skip(most).try_for_each(|(_, file)| folder.remove(name, file).map(drop))
}
