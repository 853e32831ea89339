//! What a reference in a template means once rows have repeated.
//!
//! A formula looks no further than the innermost repeat that holds both it and its target, so a subtotal adds its own
//! group. A row of its own band follows its own record, unless `$` reaches over the records, which widens the
//! view by one level.

use super::range::Picked;
use super::{Layout, NONE, Range, Row, Scope};
use crate::address::{Address, Area};
use crate::book::CellId;
use crate::formula::{Anchor, Reference};
use crate::plan::Origin;
use crate::value::Value;

/// Some rows of a band, in all its repeats: the filled rows, and where each repeat's begin among them.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    rows: &'a [u32],
    firsts: &'a [u32],
}

impl<'a> Layout<'a> {
    /// Within what a formula in `from` means the top (0) or the bottom (1) of a reference, and which row that is.
    fn view(&self, from: Row, to: &Reference, end: usize, is_cell: bool) -> (Scope, u32) {
        let (own, row, anchor) = (self.scope(from), [to.area.top, to.area.bottom][end], to.anchors[end]);
        let Some(index) = own.band else { return (own, row) };
        let band = &self.plan.bands[index];
        if anchor == Anchor::Relative
            && !band.contains(row)
            && let Some(found) = self.neighbour(own, index, to, row)
        {
            return found;
        }
        // Beside its lines, a label is the same cell for each of them.
        let label = self.plan.labels.iter().position(|label| to.area == label.area.first().into());
        if let Some(label) = label.filter(|_| self.plan.band_at(row) == own.band) {
            return (Scope { repeat: self.first_under(label, own.band, own.repeat), ..own }, row);
        }
        let widens = anchor == Anchor::Fixed
            && self.plan.band_at(row) == own.band
            && self.reaches_over(index, from, to, is_cell);
        (self.ascend(own, if widens { band.parent } else { self.plan.band_around(from.row, row) }), row)
    }

    /// As when filling down, the row just above a band stands for the record before, and the row just below it for
    /// the next. That holds only where the record has such a cell, and below only where there is no total to mean.
    fn neighbour(&self, own: Scope, index: usize, to: &Reference, row: u32) -> Option<(Scope, u32)> {
        let (plan, band, column) = (self.plan, &self.plan.bands[index], to.area.left);
        let cell =
            |row| plan.book.find(to.sheet, Address { row, column }).filter(|&id| !plan.book.cells[id].is_empty());
        let is_own = |row: &u32| plan.band_at(*row) == own.band && (to.area.size() > 1 || cell(*row).is_some());
        let family = self.descend(self.ascend(own, band.parent), own.band);
        let there = |row| {
            move |repeat| Some((Scope { repeat, ..own }, row)).filter(|&(scope, row)| !self.is_deleted(scope, row))
        };
        if row < band.top {
            let balance =
                || band.balances.iter().find(|at| at.column == column && row + 1 == band.top).map(|at| at.row);
            let row = Some(row + band.height()).filter(is_own).or_else(balance)?;
            (family.start..own.repeat).rev().find_map(there(row))
        } else {
            let is_free = to.area.size() == 1
                && plan.band_at(row) == band.parent
                && cell(row).is_none_or(|id| self.is_heading(id));
            let row = Some(row - band.height()).filter(|row| is_free && is_own(row))?;
            (own.repeat + 1..family.end)
                .take_while(|&next| self.has_record(band.owner(column), own.band, next))
                .find_map(there(row))
        }
    }

    /// Whether the cell is typed text, with no placeholder in it.
    fn is_heading(&self, id: CellId) -> bool {
        let is_typed =
            matches!(self.plan.slots[id].origin, Origin::Constant(_)) && self.plan.book.cells[id].formula.is_none();
        is_typed && matches!(self.plan.book.cells[id].value.value(), Value::Text(_))
    }

    fn is_deleted(&self, scope: Scope, row: u32) -> bool {
        !self.deleted.is_empty() && self.edge(scope, row, false) == self.edge(scope, row, true)
    }

    /// Whether `$` means other records. In a record that is a whole form, such as an invoice, people write `$G$4` for
    /// that form's own cell, and must not get the first form's.
    fn reaches_over(&self, index: usize, from: Row, to: &Reference, is_cell: bool) -> bool {
        let (band, area) = (&self.plan.bands[index], to.area);
        let has_children = self.plan.bands.get(index + 1).is_some_and(|next| next.parent == Some(index));
        let runs_on = to.anchors[0] != to.anchors[1] || !band.contains(area.top) || !band.contains(area.bottom);
        let is_a_list = if is_cell {
            area.top == from.row
        } else {
            area.top == area.bottom || area.rows() == (band.top..=band.bottom)
        };
        runs_on || is_a_list && !has_children
    }

    /// The row that a formula in `from` means by a single cell.
    pub fn cell(&self, from: Row, to: &Reference) -> Row {
        let sheet = to.sheet;
        if sheet != self.plan.sheet {
            return Row { sheet, row: to.area.top, record: 0 };
        }
        let (scope, row) = self.view(from, to, 0, true);
        let band = self.plan.band_at(row);
        let mut repeats = self.descend(scope, band);
        let record = match band.map(|index| &self.plan.bands[index]) {
            // From under a table, a cell of it is the last record's, such as a closing balance.
            Some(above) if from.sheet == sheet && from.row > above.bottom => {
                let is_there = |repeat| !self.is_deleted(Scope { band, repeat }, row);
                repeats.rfind(|&repeat| self.has_record(above.owner(to.area.left), band, repeat) && is_there(repeat))
            }
            _ => repeats.next(),
        };
        // With no record, a running balance is still what was brought forward.
        let at = Address { row, column: to.area.left };
        let balanced =
            band.map(|index| &self.plan.bands[index]).filter(|band| record.is_none() && band.balances.contains(&at));
        let opening = balanced.map(|band| Address { row: band.top - 1, ..at });
        match opening.filter(|&at| self.plan.book.find(sheet, at).is_some_and(|id| !self.is_heading(id))) {
            Some(opening) => self.cell(from, &Reference { area: opening.into(), anchors: [Anchor::Named; 2], ..*to }),
            None => Row { sheet, row, record: record.unwrap_or(NONE) },
        }
    }

    /// The cells that a formula in `from` means by a range. One that lies inside a band takes only its own rows of
    /// each repeat. Any other takes all that lies between its ends.
    pub fn range(&self, from: Row, to: &Reference) -> Range<'a> {
        let (area, plain) = (to.area, Range::over(to.sheet, to.area));
        if !self.plan.moves_rows(to.sheet) {
            return plain;
        }
        let (upper, top) = self.view(from, to, 0, false);
        let (lower, bottom) = self.view(from, to, 1, false);
        let (start, end) = (self.edge(upper, top, false), self.edge(lower, bottom, true));
        let whole = Range { top: start, height: end.saturating_sub(start), ..plain };

        // Both ends must be in the band as they were written, and at least one must reach over its repeats.
        let around = self.plan.band_around(area.top, area.bottom).filter(|_| (top, bottom) == (area.top, area.bottom));
        let is_outside = |scope: Scope| {
            self.plan.outwards(around).skip(1).any(|band| Some(band) == scope.band) || scope.band.is_none()
        };
        let Some(index) = around.filter(|_| is_outside(upper) || is_outside(lower)) else { return whole };
        let band = &self.plan.bands[index];
        if band.parent.is_none() && area.rows() == (band.top..=band.bottom) {
            return whole;
        }
        let repeats = |scope| self.descend(if is_outside(scope) { scope } else { self.ascend(scope, around) }, around);
        let pick = self.pick(index, area);
        let [first, end] = [repeats(upper).start, repeats(lower).end].map(|repeat| pick.firsts[repeat as usize]);
        let rows = &pick.rows[first as usize..];
        Range {
            top: rows.first().copied().unwrap_or(start),
            height: end.saturating_sub(first),
            picked: Some(Picked(rows)),
            ..plain
        }
    }

    fn pick(&self, band: usize, area: Area) -> Pick<'a> {
        *self.picks.borrow_mut().entry((area.top, area.bottom)).or_insert_with(|| {
            let (mut rows, mut firsts) = (Vec::new(), vec![0]);
            for repeat in 0..self.repeats(band) {
                let scope = Scope { band: Some(band), repeat };
                rows.extend(self.edge(scope, area.top, false)..self.edge(scope, area.bottom, true));
                firsts.push(rows.len() as u32);
            }
            Pick { rows: self.arena.alloc_slice_copy(&rows), firsts: self.arena.alloc_slice_copy(&firsts) }
        })
    }

    /// The row from which a label's formula looks: one of the band that it belongs to.
    pub fn label_row(&self, label: usize, at: Row) -> Row {
        let label = &self.plan.labels[label];
        match self.plan.band_at(label.area.bottom) == label.owner {
            true => Row { row: label.area.bottom, record: self.ascend(self.scope(at), label.owner).repeat, ..at },
            false => at,
        }
    }
}
