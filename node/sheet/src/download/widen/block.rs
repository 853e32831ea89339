//! Where columns land, and what references mean, once a block of columns stands several times side by side.

use crate::Error;
use crate::address::{Address, Area, SHEET_COLUMNS};
use crate::download::arguments::{MAX_ARGUMENTS, Takes, takes};
use crate::download::tokens::{self, Cells, End, Kind, Token};
use crate::value::same_name;

pub struct Block<'a> {
    pub sheet: &'a str,
    pub left: u32,
    pub right: u32,
    pub copies: u32,
}

/// Where a formula stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Copy(u32),
    Right,
    OtherSheet,
    /// In a defined name.
    Name,
}

impl Block<'_> {
    pub fn width(&self) -> u32 {
        self.right - self.left + 1
    }

    fn added(&self) -> u32 {
        self.width() * (self.copies - 1)
    }

    pub fn contains(&self, column: u32) -> bool {
        (self.left..=self.right).contains(&column)
    }

    /// Where a column first stands.
    pub fn first(&self, column: u32) -> u32 {
        if column > self.right { self.last(column) } else { column }
    }

    pub fn last(&self, column: u32) -> u32 {
        if column >= self.left { column.saturating_add(self.added()).min(SHEET_COLUMNS - 1) } else { column }
    }

    /// Each place where a column stands.
    pub fn places(&self, column: u32) -> Vec<(Side, u32)> {
        let pieces = self.pieces(Address { row: 0, column }.into());
        pieces.into_iter().map(|(side, _, area)| (side, area.left)).collect()
    }

    /// An area cut at the edges of the copies: each piece's side, its first cell before, and the piece afterwards.
    pub fn pieces(&self, area: Area) -> Vec<(Side, Address, Area)> {
        let before = self.left.checked_sub(1).map(|right| (Side::Left, 0, right, 0));
        let copies = (0..self.copies).map(|copy| (Side::Copy(copy), self.left, self.right, copy * self.width()));
        let after = (Side::Right, self.right + 1, SHEET_COLUMNS - 1 - self.added(), self.added());
        let piece = |(side, left, right, shift): (Side, u32, u32, u32)| {
            let old = area.overlap(Area { left, right, ..area })?;
            Some((side, old.first(), Area { left: old.left + shift, right: old.right + shift, ..old }))
        };
        let copies = copies.take_while(|_| area.left <= self.right && area.right >= self.left);
        before.into_iter().chain(copies).chain([after]).filter_map(piece).collect()
    }

    pub fn stretched(&self, area: Area) -> Area {
        Area { left: self.first(area.left), right: self.last(area.right), ..area }
    }

    /// What becomes of a merge, or of anything else that must stay one rectangle.
    pub fn merges(&self, area: Area) -> Vec<Area> {
        let moved =
            |place: &dyn Fn(u32) -> u32| vec![Area { left: place(area.left), right: place(area.right), ..area }];
        match (self.contains(area.left), self.contains(area.right)) {
            (true, true) => self.pieces(area).into_iter().map(|(.., piece)| piece).collect(),
            (false, true) if area.right < self.right => vec![area],
            (true, false) if area.left > self.left => moved(&|column| self.last(column)),
            _ => vec![self.stretched(area)],
        }
    }

    /// A formula that was written for `origin`, for the cell that was at `at`.
    pub fn formula(&self, text: &str, origin: Address, at: Address, side: Side) -> Result<String, Error> {
        let mut out = String::new();
        for token in tokens::split(text) {
            let Kind::Cells(cells) = token.kind else {
                out.extend([token.prefix, token.text]);
                continue;
            };
            let is_ours = token.sheet().map_or(side != Side::OtherSheet, |name| same_name(&name, self.sheet));
            let cells = cells.copied(origin, at);
            let list = if is_ours { self.reference(cells, &token, side) } else { vec![cells] };
            let spelt: Vec<_> = list.iter().map(|cells| format!("{}{}", token.prefix, cells.spelt())).collect();
            match takes(token.argument) {
                _ if list.len() == 1 => out += &spelt[0],
                Takes::Ranges if list.len() < MAX_ARGUMENTS => out += &spelt.join(","),
                // Only a formula that uses the name can tell whether a union will do.
                _ if side == Side::Name => out += &format!("({})", spelt.join(",")),
                _ => {
                    return Err(Error::invalid(format!(
                        "{} takes only some of the columns that repeat, which works as a whole argument of SUM, \
                         COUNT, MAX and their kin for fewer than {MAX_ARGUMENTS} repeats: cover all those columns, \
                         as in SUMIF over their headings",
                        token.text
                    )));
                }
            }
        }
        Ok(out)
    }

    fn reference(&self, cells: Cells, token: &Token, side: Side) -> Vec<Cells> {
        let Some([left, right]) = cells.columns else { return vec![cells] };
        let is_range = !cells.single || matches!(takes(token.argument), Takes::Range | Takes::Ranges);
        let place = |end: End, is_right_end: bool| match side {
            // The columns just to the left stand for the copy before.
            Side::Copy(copy) if !end.fixed && end.line <= self.right && end.line + self.width() >= self.left => {
                end.line + copy * self.width()
            }
            // A name's relative columns are distances from the cell that uses it.
            Side::Name if !end.fixed => end.line,
            _ if if is_range { is_right_end } else { side == Side::Right } => self.last(end.line),
            _ => self.first(end.line),
        };
        let between = |first: u32, last: u32| Cells {
            columns: Some([End { line: first, ..left }, End { line: last, ..right }]),
            single: cells.single && first == last,
            ..cells
        };
        let (first, last, span) = (place(left, false), place(right, true), right.line - left.line);
        if self.contains(left.line) && self.contains(right.line) && span + 1 < self.width() && first + span <= last {
            (first..=last - span).step_by(self.width() as usize).map(|start| between(start, start + span)).collect()
        } else {
            vec![between(first, last)]
        }
    }
}
