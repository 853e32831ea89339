//! Writes a template's formula for one filled cell, if Excel would give it the meaning that it has on the page.

use super::altered::Places;
use crate::address::{Address, Area, SHEET_COLUMNS, SHEET_ROWS};
use crate::book::CellId;
use crate::calc::Calc;
use crate::download::arguments::{MAX_ARGUMENTS, Takes, is_among, plain_name, takes};
use crate::download::tokens::{self, Cells, End, Kind, Token};
use crate::formula::{Anchor, Compiler, Expr, Reference};
use crate::layout::{Range, Row};
use crate::plan::Plan;

/// Excel's own limit on a formula. Counting bytes errs on the safe side.
const MAX_FORMULA_BYTES: usize = 8192;
/// These reach cells that their text does not name, or read what a download lacks, or go outside the file.
const NEVER_LIVE: &str = "OFFSET INDIRECT ANCHORARRAY CELL INFO SHEET SHEETS ISFORMULA FORMULATEXT PHONETIC \
    GETPIVOTDATA HYPERLINK WEBSERVICE IMAGE RTD CALL REGISTER.ID";

pub struct Live {
    /// Each reference, after the text that leads up to it.
    targets: Vec<(String, Target)>,
    tail: String,
    /// How many more arguments its lists of ranges may add.
    room: usize,
}

struct Target {
    reference: Reference,
    /// The template's cell, for a single one.
    id: Option<CellId>,
    spelling: Cells,
    takes: Takes,
    /// For the range that `SUMIF` adds: the target whose size Excel gives it.
    sized_by: Option<usize>,
}

/// Where a formula is being written.
#[derive(Clone, Copy)]
pub struct Site<'s, 'a> {
    pub calc: &'s Calc<'a>,
    /// What it must not read.
    pub altered: &'s Places,
    /// For a subtotal: the others, if it could not rely on Excel to skip them.
    pub subtotals: Option<&'s Places>,
    pub from: Row,
    /// The filled row of `from`, if it is known to be shown.
    pub filled: Option<u32>,
    /// For a conditional format or a validation: how many more columns it covers.
    pub reach: Option<u32>,
    /// It is spelt as if copied up by so many rows, so that rows which can share a rule read alike.
    pub raised: u32,
}

impl Live {
    /// For `text` that was written for `origin` and stands at `at`.
    pub fn new(compiler: &mut Compiler, plan: &Plan, text: &str, origin: Address, at: Address) -> Option<Self> {
        let tokens = tokens::split(text.trim_start_matches('='));
        let commas = tokens.iter().filter(|token| token.text == ",").count();
        let mut live =
            Self { targets: Vec::new(), tail: String::new(), room: MAX_ARGUMENTS.saturating_sub(commas + 1) };
        let mut tested = None;
        for token in tokens {
            match token.kind {
                Kind::Function if is_among(&plain_name(token.text), NEVER_LIVE) => return None,
                // The range operator reaches all that lies between its operands.
                _ if token.text == ":" => return None,
                Kind::Function | Kind::Other => live.tail += token.text,
                // A variable of LET.
                Kind::Name if token.text.starts_with("_xlpm.") => live.tail += token.text,
                _ => {
                    let expr = compiler.compile(&format!("{}{}", token.prefix, token.text), plan.sheet, origin, at);
                    let mut target = Target::new(&token, expr.ok()?, origin, at)?;
                    let is_intersection = !live.targets.is_empty() && live.tail.trim().is_empty();
                    if target.reference.sheet != plan.sheet || is_intersection {
                        return None;
                    }
                    match token.argument.filter(|(name, _)| is_among(&plain_name(name), "SUMIF AVERAGEIF")) {
                        Some((_, 0)) => tested = Some(live.targets.len()),
                        Some((_, 2)) => target.sized_by = Some(tested.take()?),
                        _ => {}
                    }
                    live.targets.push((std::mem::take(&mut live.tail), target));
                }
            }
        }
        Some(live)
    }

    pub fn has_references(&self) -> bool {
        !self.targets.is_empty()
    }

    /// For a site where it is known that it can be written.
    pub fn spelt(&self, site: &Site) -> String {
        let mut out = Vec::new();
        self.write(site, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }

    /// Appends the formula. If it cannot be written, what it appended is of no use.
    pub fn write(&self, site: &Site, out: &mut Vec<u8>) -> Option<()> {
        let (start, mut room, layout) = (out.len(), self.room, &site.calc.layout);
        for (text, target) in &self.targets {
            out.extend_from_slice(text.as_bytes());
            if target.spelling.single && matches!(target.takes, Takes::Value | Takes::Unknown) {
                let row = target.row(site)?;
                target.write(site, row, row, out)?;
                continue;
            }
            let range = layout.range(site.from, &target.reference);
            let size = |range: Range| (range.height, range.width);
            let other = target.sized_by.map(|index| layout.range(site.from, &self.targets[index].1.reference));
            let spare = if target.takes == Takes::Ranges { room } else { 0 };
            let count = runs(range).take(spare + 2).count();
            if count == 0 || count > spare + 1 || other.is_some_and(|other| size(other) != size(range)) {
                return None;
            }
            room -= count - 1;
            for (index, (top, bottom)) in runs(range).enumerate() {
                out.extend((index > 0).then_some(b','));
                target.write(site, top, bottom, out)?;
            }
        }
        out.extend_from_slice(self.tail.as_bytes());
        (out.len() - start <= MAX_FORMULA_BYTES).then_some(())
    }
}

/// The first and last of each run of consecutive rows.
fn runs(range: Range<'_>) -> impl Iterator<Item = (u32, u32)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (first, top) = (next, (next < range.height).then(|| range.row(next))?);
        // Doubling steps, since a running total asks again in every row.
        let mut step = 1;
        while step > 0 {
            let ahead = next + step;
            let is_in_run = ahead < range.height && range.row(ahead) == top + (ahead - first);
            (next, step) = if is_in_run { (ahead, step * 2) } else { (next, step / 2) };
        }
        next += 1;
        Some((top, top + (next - 1 - first)))
    })
}

impl Target {
    /// A name or a table reference will do if it stands for plain cells.
    fn new(token: &Token, expr: Expr, origin: Address, at: Address) -> Option<Self> {
        let (reference, id, single) = match expr {
            Expr::Cell(reference, id) => (reference, id, true),
            Expr::Range(reference) => (reference, None, false),
            _ => return None,
        };
        let Area { left, right, .. } = reference.area;
        let spelling = match token.kind {
            Kind::Cells(cells) => cells.copied(origin, at),
            _ => Cells {
                rows: Some(reference.anchors.map(|anchor| End { line: 0, fixed: anchor == Anchor::Fixed })),
                columns: Some([left, right].map(|line| End { line, fixed: true })),
                single,
            },
        };
        Some(Self { reference, id, spelling, takes: takes(token.argument), sized_by: None })
    }

    /// The filled row of a single cell, unless it was deleted or has no record.
    fn row(&self, site: &Site) -> Option<u32> {
        let (Calc { layout, plan, book, .. }, area) = (site.calc, self.reference.area);
        let label = |id: Option<CellId>| id.and_then(|id| Some((plan.slots[id].label?, plan.slots[id].band)));
        let is_beside = area.top == site.from.row && self.reference.anchors[0] != Anchor::Fixed;
        if is_beside && site.filled.is_some() && label(self.id).is_none() {
            return site.filled;
        }
        let mut to = layout.cell(site.from, &self.reference);
        let id =
            if to.row == area.top { self.id } else { book.find(to.sheet, Address { row: to.row, ..area.first() }) };
        if let Some((label, band)) = label(id) {
            to.record = layout.first_under(label, band, to.record);
        }
        let row = layout.filled(to);
        let back = layout.source(to.sheet, row);
        let is_plain = || {
            let range = layout.range(site.from, &self.reference);
            (range.top, range.height) == (row, 1)
        };
        ((back.row, back.record) == (to.row, to.record) && (self.takes == Takes::Value || is_plain())).then_some(row)
    }

    fn write(&self, site: &Site, top: u32, bottom: u32, out: &mut Vec<u8>) -> Option<()> {
        let mut read = Area { top, bottom: bottom.min(SHEET_ROWS - 1), ..self.reference.area };
        let mut cells = Cells { single: self.spelling.single && top == bottom, ..self.spelling };
        if let Some(ends) = &mut cells.rows {
            (ends[0].line, ends[1].line) = (top, read.bottom);
            if site.reach.is_some() {
                // A row that does not repeat is the same for every record, so they can share the rule.
                let Calc { layout, plan, .. } = site.calc;
                let stays = |line| plan.band_at(layout.source(plan.sheet, line).row).is_none();
                let repeats = plan.band_at(site.from.row).is_some();
                ends.iter_mut().for_each(|end| end.fixed |= repeats && stays(end.line));
            }
        }
        if cells.columns.is_some_and(|ends| ends.iter().any(|end| !end.fixed)) {
            read.right = (read.right + site.reach.unwrap_or(0)).min(SHEET_COLUMNS - 1);
        }
        if top >= SHEET_ROWS || site.altered.touches(read) || site.subtotals.is_some_and(|places| places.touches(read))
        {
            return None;
        }
        if site.raised > 0 {
            cells = cells.copied(Address { row: site.raised, column: 0 }, Address::default());
        }
        cells.write(out);
        Some(())
    }
}
