//! Finds the ranges that cover a cell, for a walk that goes row by row.

use std::collections::HashMap;

use crate::Error;
use crate::address::{Address, Area};

/// Ranges of more than one cell, of one kind, on a sheet. Each row is checked against all of them.
const MAX_RANGES: usize = 50_000;

/// Ranges, each of which stands for an index into some list.
#[derive(Default)]
pub struct Cover {
    singles: HashMap<Address, Vec<usize>>,
    ranges: Vec<(Area, usize)>,
    /// The row last asked about, and the ranges that cross it.
    row: Option<u32>,
    crossing: Vec<(Area, usize)>,
}

impl Cover {
    pub fn new(all: impl Iterator<Item = (Area, usize)>) -> Result<Self, Error> {
        let mut cover = Self::default();
        for (area, index) in all {
            match area.size() {
                1 => cover.singles.entry(area.first()).or_default().push(index),
                _ => cover.ranges.push((area, index)),
            }
        }
        if cover.ranges.len() > MAX_RANGES {
            return Err(Error::limit("ranges of conditional formats, links or tables", MAX_RANGES));
        }
        Ok(cover)
    }

    /// In order, each once.
    pub fn at(&mut self, at: Address) -> Vec<usize> {
        if self.row.replace(at.row) != Some(at.row) {
            self.crossing = self.ranges.iter().filter(|(area, _)| area.rows().contains(&at.row)).copied().collect();
        }
        let mut found = self.singles.get(&at).cloned().unwrap_or_default();
        found.extend(self.crossing.iter().filter(|(area, _)| area.contains(at)).map(|(_, index)| index));
        found.sort_unstable();
        found.dedup();
        found
    }
}
