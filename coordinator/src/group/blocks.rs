//! The blocks of request numbers that etcd has given this coordinator, and the file that keeps them through a restart.
//! All are places in the sequence of [`RequestNumber::nth`].

use a2z_protocol::RequestNumber;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Always in hand, for when etcd is down: 66 minutes at 500 a second.
const RESERVE: u64 = 2_000_000;
/// Taken beyond that, so that etcd is seldom asked.
const BLOCK: u64 = 1_000_000;
/// A new cluster starts six hours ahead of the clock, in case a data folder that ran ahead on its own is yet to join.
const LEAD: u64 = 6 * 3600 * RequestNumber::PER_SECOND;
/// Leaving etcd, it skips what others may have taken unseen: this many, and this many for each second since it looked.
const UNSEEN: (u64, u64) = (4 * (RESERVE + BLOCK), 5000);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blocks {
    /// The machine and folder, so that a copy of the folder does not use them too.
    pub owner: String,
    pub ranges: Vec<Range<u64>>,
    /// The end of the last block that anyone was known to have, and when that was known, in seconds since 1970.
    pub mark: u64,
    pub seen_at: u64,
}

pub fn file(data: &Path) -> PathBuf {
    data.join("etcd-numbers.json")
}

impl Blocks {
    pub fn load(data: &Path) -> Result<Option<Self>> {
        let loaded = match std::fs::read(file(data)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(anyhow::Error::from).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        loaded.with_context(|| format!("cannot read {}. Delete it, and start with --etcd", file(data).display()))
    }

    pub fn save(&self, data: &Path) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(data)?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(file(data)).map(drop)?)
    }

    /// Where a coordinator that has left etcd must go on from.
    pub fn beyond_others(&self, now: u64) -> u64 {
        self.mark + UNSEEN.0 + now.saturating_sub(self.seen_at) * UNSEEN.1
    }

    /// Drops all that is before `from`.
    pub fn trim(&mut self, from: u64) {
        self.ranges.iter_mut().for_each(|range| range.start = range.start.max(from));
        self.ranges.retain(|range| !range.is_empty());
    }

    /// The block to ask for, if the reserve is short. `mark` is etcd's, which is 0 in a new cluster.
    pub fn wanted(&self, mark: u64, from: u64) -> Option<Range<u64>> {
        let left: u64 = self.ranges.iter().map(|range| range.end - range.start).sum();
        let start = mark.max(self.mark).max(from + if mark == 0 { LEAD } else { 0 });
        (left < RESERVE).then(|| start..start + RESERVE - left + BLOCK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numbers::Numbers;

    /// Three coordinators take turns with one mark, through restarts and clock steps.
    #[test]
    fn no_two_coordinators_issue_one_number() {
        let (mut rng, mut mark, mut now) = (fastrand::Rng::with_seed(9), 0, 1_798_891_200);
        let mut all: [_; 3] = std::array::from_fn(|_| (Blocks::default(), Numbers::within_blocks(0), 0));
        let mut issued = Vec::new();
        for _ in 0..100_000 {
            let (blocks, numbers, stored) = &mut all[rng.usize(..3)];
            match rng.u16(..1000) {
                0 => *numbers = Numbers::within_blocks(*stored),
                1..=3 => now = now + rng.u64(..9000) - 3000,
                4..=40 => {
                    let from = numbers.next().max(now * RequestNumber::PER_SECOND);
                    blocks.trim(from);
                    if let Some(block) = blocks.wanted(mark, from) {
                        mark = block.end;
                        blocks.ranges.push(block);
                    }
                    numbers.handle_blocks(blocks.ranges.clone());
                    assert!(numbers.left() >= Some(RESERVE));
                }
                41..=80 => {
                    *stored = numbers.poll_reservation(now).unwrap_or(*stored);
                    numbers.handle_reserved(*stored);
                }
                _ => issued.extend(numbers.issue(now)),
            }
        }
        let count = issued.len();
        issued.sort_unstable();
        issued.dedup();
        assert!(count > 50_000 && issued.len() == count, "{count} {}", issued.len());
    }
}
