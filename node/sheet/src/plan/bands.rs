//! Finds the rows that repeat, how they nest, and what that does to merges.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::Plan;
use super::tables::{Role, lineage};
use crate::Error;
use crate::address::{Address, Area};
use crate::book::CellId;

/// Rows that repeat together. Tables side by side share a band, which repeats for the longest of them.
pub struct Band {
    pub top: u32,
    pub bottom: u32,
    /// Each table and its first column, left to right.
    pub tables: Vec<(usize, u32)>,
    pub parent: Option<usize>,
    /// A label stands in its rows, so each parent has at least one repeat of it.
    pub has_label: bool,
    /// Its running balances: the formulas that go on from the cell just above the band, in their own column.
    pub balances: Vec<Address>,
    /// How many formulas each repeat has.
    pub formulas: usize,
}

/// A cell that stands in a band's rows but belongs outside it, such as a group's name beside its lines. It is shown
/// once, merged down over all the repeats.
pub struct Label {
    pub area: Area,
    /// The band that it belongs to.
    pub owner: Option<usize>,
}

impl Band {
    pub fn height(&self) -> u32 {
        self.bottom - self.top + 1
    }

    pub fn contains(&self, row: u32) -> bool {
        (self.top..=self.bottom).contains(&row)
    }

    /// A table owns the columns up to the next table's first placeholder.
    pub fn owner(&self, column: u32) -> usize {
        self.tables.iter().rfind(|(_, left)| *left <= column).unwrap_or(&self.tables[0]).0
    }
}

impl Plan {
    /// The innermost band around a row of the shown sheet.
    pub fn band_at(&self, row: u32) -> Option<usize> {
        self.bands.iter().rposition(|band| band.contains(row))
    }

    /// The innermost band around both rows.
    pub fn band_around(&self, first: u32, second: u32) -> Option<usize> {
        self.bands.iter().rposition(|band| band.contains(first) && band.contains(second))
    }

    /// The band, the one around it, and so on out.
    pub fn outwards(&self, band: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(band, |&band| self.bands[band].parent)
    }

    /// Whether a merge has the same rows in every repeat and every request, so that it can be drawn ahead.
    pub fn is_rigid(&self, area: Area) -> bool {
        let starts_inside = |band: &Band| area.top < band.top && band.top <= area.bottom;
        let is_marked = || self.markers.iter().any(|id| area.rows().contains(&self.book.cells[*id].at.row));
        !(self.bands.iter().any(starts_inside) || area.top < area.bottom && is_marked())
            && self.label_over(area).is_none()
    }

    pub fn label_over(&self, area: Area) -> Option<&Label> {
        self.labels.iter().find(|label| label.area.overlap(area).is_some())
    }

    pub(super) fn may_be_blank(&self, table: usize) -> bool {
        let table = &self.tables[table];
        table.spec.pad_to > 0
            || table.band.is_some_and(|band| self.bands[band].has_label || self.bands[band].tables.len() > 1)
    }

    /// The columns of a cross table, before they repeat.
    pub fn across_columns(&self) -> Option<RangeInclusive<u32>> {
        let named = self
            .tables
            .iter()
            .find(|table| table.role == Role::Across)
            .and_then(|table| self.named_area(&table.spec.name));
        let cells = self.placeholder_areas().into_iter().filter(|(_, table, _)| self.tables[*table].is_across());
        cells.map(|(_, _, area)| area).chain(named).reduce(Area::hull).map(Area::columns)
    }

    /// A range of the shown sheet that is named after a table is part of that table, placeholders or not.
    fn named_area(&self, name: &str) -> Option<Area> {
        let (sheet, area) = self.book.defined(name, self.sheet)?.rsplit_once('!')?;
        let sheet = self.book.sheet_named(&sheet.trim_matches('\'').replace("''", "'"));
        Area::parse(area).filter(|_| sheet == Some(self.sheet))
    }

    /// Each placeholder's cell and table, and the area that its cell covers.
    fn placeholder_areas(&self) -> Vec<(CellId, usize, Area)> {
        let sheet = &self.book.sheets[self.sheet];
        let merges: HashMap<Address, Area> = sheet.merges.iter().map(|merge| (merge.first(), *merge)).collect();
        let of_cell = |id: CellId| {
            let at = self.book.cells[id].at;
            let area = merges.get(&at).copied().unwrap_or(at.into());
            self.slots[id].origin.columns().map(move |column| (id, column.table, area))
        };
        sheet.cells.clone().flat_map(of_cell).collect()
    }

    /// The table whose repeats decide which record of this one a cell shows.
    fn leader(&self, table: usize) -> Option<usize> {
        lineage(&self.tables, table).find(|&table| self.tables[table].role == Role::Down)
    }

    pub(super) fn find_bands(&mut self) -> Result<(), Error> {
        let placeholders = self.placeholder_areas();
        let mut blocks: Vec<Option<Area>> = vec![None; self.tables.len()];
        let used = placeholders.iter().map(|&(_, table, area)| (table, area));
        let named = (0..self.tables.len()).filter(|&table| self.tables[table].role == Role::Down);
        for (table, area) in
            used.chain(named.filter_map(|table| Some((table, self.named_area(&self.tables[table].spec.name)?))))
        {
            for table in lineage(&self.tables, table).filter(|&table| self.tables[table].role == Role::Down) {
                blocks[table] = Some(blocks[table].map_or(area, |block| block.hull(area)));
            }
        }
        self.nest(&blocks, None)?;
        self.merges = self.book.sheets[self.sheet].merges.clone();
        self.find_labels(&placeholders)?;
        for id in self.book.sheets[self.sheet].cells.clone() {
            let at = self.book.cells[id].at;
            let label = self.labels.iter().position(|label| label.area.first() == at);
            let band = self.band_at(at.row);
            let table =
                label.map_or(band, |label| self.labels[label].owner).map(|band| self.bands[band].owner(at.column));
            if let Some(band) = band.filter(|&band| self.goes_on_from_above(id, self.bands[band].top)) {
                self.bands[band].balances.push(at);
            }
            let slot = &mut self.slots[id];
            (slot.band, slot.table, slot.label) = (band, table, label);
        }
        Ok(())
    }

    fn goes_on_from_above(&self, id: CellId, top: u32) -> bool {
        let cell = &self.book.cells[id];
        let Some(formula) = cell.formula.as_ref().filter(|_| top > 0) else { return false };
        // A shared formula's text is written for its first cell.
        let Some(row) = (formula.origin.row + top).checked_sub(cell.at.row + 1) else { return false };
        let above = Address { row, ..formula.origin }.to_string();
        let mut words = formula.text.split(|c: char| !c.is_alphanumeric() && !"$!_".contains(c));
        words.any(|word| word.trim_start_matches('$').eq_ignore_ascii_case(&above))
    }

    /// Makes the bands of the tables whose parents repeat in `parent`, and then those inside them.
    fn nest(&mut self, blocks: &[Option<Area>], parent: Option<usize>) -> Result<(), Error> {
        let parent_of = |table: usize| self.tables[table].parent.as_ref().map(|join| self.tables[join.table].band);
        let inside = (0..blocks.len()).filter(|&table| parent_of(table) == parent.map(Some));
        let mut inside: Vec<_> = inside.filter_map(|table| Some((table, blocks[table]?))).collect();
        inside.sort_by_key(|(_, block)| block.top);
        while !inside.is_empty() {
            let (top, mut bottom, mut count) = (inside[0].1.top, inside[0].1.bottom, 0);
            while let Some((_, block)) = inside.get(count).filter(|(_, block)| block.top <= bottom) {
                (bottom, count) = (bottom.max(block.bottom), count + 1);
            }
            let mut together: Vec<_> = inside.drain(..count).collect();
            together.sort_by_key(|(_, block)| block.left);
            if let Some(pair) = together.windows(2).find(|pair| pair[0].1.right >= pair[1].1.left) {
                let [left, right] = [0, 1].map(|side| &self.tables[pair[side].0].spec.name);
                let why = format!(
                    "the repeating tables {left} and {right} overlap: give each its own rows or columns, or make one the other's `parent`"
                );
                return Err(Error::invalid(why).at(self.book.sheets[self.sheet].place(pair[1].1.first())));
            }
            let band = Some(self.bands.len());
            together.iter().for_each(|&(table, _)| self.tables[table].band = band);
            let tables = together.iter().map(|(table, block)| (*table, block.left)).collect();
            self.bands.push(Band { top, bottom, tables, parent, has_label: false, balances: Vec::new(), formulas: 0 });
            self.nest(blocks, band)?;
        }
        Ok(())
    }

    fn find_labels(&mut self, placeholders: &[(CellId, usize, Area)]) -> Result<(), Error> {
        // A cell belongs to the innermost of the tables that it shows.
        let mut owners: Vec<(Area, usize)> = Vec::new();
        for cell in placeholders.chunk_by(|first, second| first.0 == second.0) {
            let bands = cell.iter().filter_map(|&(_, table, _)| self.tables[self.leader(table)?].band);
            owners.extend(bands.max().map(|band| (cell[0].2, band)));
        }
        for (area, owner) in owners {
            let inner = self.outwards(self.band_at(area.top)).take_while(|&band| band != owner).last();
            if let Some(inner) = inner.map(|band| &self.bands[band]) {
                let area = Area { top: inner.top, bottom: area.bottom.max(inner.bottom), ..area }.hull(area);
                if self.label_over(area).is_some() || self.placeholder_is_not_first(area, placeholders) {
                    let why =
                        "a parent's placeholder in its child's rows must be in the first of them, with none under it";
                    return Err(Error::invalid(why).at(self.book.sheets[self.sheet].place(area.first())));
                }
                self.labels.push(Label { area, owner: Some(owner) });
            }
        }
        for mut merge in std::mem::take(&mut self.merges) {
            if self.label_over(merge).is_some() {
                continue;
            }
            // A merge that crosses a band's edge is cut there, unless it covers the whole band.
            let mut is_label = false;
            for band in &self.bands {
                match (band.contains(merge.top), band.contains(merge.bottom)) {
                    (true, false) if merge.top == band.top => is_label = true,
                    (true, false) => merge.bottom = band.bottom,
                    (false, true) if merge.bottom < band.bottom => merge.bottom = band.top - 1,
                    _ => {}
                }
            }
            match is_label {
                true => self.labels.push(Label { area: merge, owner: self.band_around(merge.top, merge.bottom) }),
                false => self.merges.push(merge),
            }
        }
        for index in 0..self.labels.len() {
            let Label { area, owner } = self.labels[index];
            let inner: Vec<_> = self.outwards(self.band_at(area.top)).take_while(|&band| Some(band) != owner).collect();
            inner.into_iter().for_each(|band| self.bands[band].has_label = true);
            self.merges.push(area);
        }
        Ok(())
    }

    fn placeholder_is_not_first(&self, area: Area, placeholders: &[(CellId, usize, Area)]) -> bool {
        placeholders.iter().any(|(_, _, cell)| area.contains(cell.first()) && cell.first() != area.first())
    }
}
