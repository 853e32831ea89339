//! Cells of a filled sheet, as functions read them.

use std::hash::{Hash, Hasher};

use crate::address::Area;

/// It has no rows if it covers only a table with no records.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Range<'a> {
    pub sheet: usize,
    pub top: u32,
    pub left: u32,
    pub height: u32,
    pub width: u32,
    /// Its filled rows, where they are not consecutive: some rows of a taller record, or lines without the headings
    /// and subtotals between them.
    pub picked: Option<Picked<'a>>,
}

/// Rising filled rows, of which a range has the first `height`. Compared by where they are kept, which takes no time.
#[derive(Clone, Copy)]
pub struct Picked<'a>(pub &'a [u32]);

impl PartialEq for Picked<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Picked<'_> {}

impl Hash for Picked<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

impl Range<'_> {
    pub fn over(sheet: usize, area: Area) -> Self {
        let (height, width) = (area.bottom - area.top + 1, area.right - area.left + 1);
        Self { sheet, top: area.top, left: area.left, height, width, picked: None }
    }

    pub fn area(&self) -> Option<Area> {
        let bottom = self.row(self.height.checked_sub(1)?);
        Some(Area { top: self.top, left: self.left, bottom, right: self.left + self.width - 1 })
    }

    /// The filled row that is this range's row number `index`.
    #[inline]
    pub fn row(&self, index: u32) -> u32 {
        match self.picked {
            Some(Picked(rows @ [.., last])) => {
                rows.get(index as usize).copied().unwrap_or_else(|| last + 1 + (index - rows.len() as u32))
            }
            _ => self.top + index,
        }
    }

    pub fn index_of(&self, row: u32) -> Option<u32> {
        match self.picked {
            Some(Picked(rows)) => rows.binary_search(&row).ok().map(|index| index as u32),
            None => row.checked_sub(self.top),
        }
        .filter(|index| *index < self.height)
    }

    /// `height` of its rows, from row number `index`.
    pub fn rows_from(self, index: u32, height: u32) -> Self {
        let picked = self.picked.and_then(|Picked(rows)| rows.get(index as usize..)).filter(|_| height > 1);
        Self { top: self.row(index), height, picked: picked.map(Picked), ..self }
    }
}
