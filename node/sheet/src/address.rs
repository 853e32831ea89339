//! Cell addresses and rectangles, counted from zero, and their A1 spelling.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::value::narrow;

pub const SHEET_ROWS: u32 = 1 << 20;
pub const SHEET_COLUMNS: u32 = 1 << 14;

/// Orders row by row, as cells are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    pub row: u32,
    pub column: u32,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (row, column) = parse_corner(text)?;
        Some(Self { row: row?, column: column? })
    }

    /// Reads `R5C3`, in either letter case and width.
    pub fn parse_r1c1(text: &str) -> Option<Self> {
        let mut letters = text.trim().chars().map(|c| narrow(c).to_ascii_uppercase()).peekable();
        let mut line = |mark, last: u32| {
            letters.next_if_eq(&mark)?;
            let mut digits = std::iter::from_fn(|| letters.next_if(char::is_ascii_digit)?.to_digit(10));
            digits.try_fold(0, |sum, digit| Some(sum * 10 + digit).filter(|sum| *sum <= last))?.checked_sub(1)
        };
        let address = Self { row: line('R', SHEET_ROWS)?, column: line('C', SHEET_COLUMNS)? };
        letters.next().is_none().then_some(address)
    }

    pub fn r1c1(self) -> String {
        format!("R{}C{}", self.row + 1, self.column + 1)
    }
}

/// The row and column of `$B$3`, `B` or `3`.
fn parse_corner(text: &str) -> Option<(Option<u32>, Option<u32>)> {
    let text = text.trim().trim_start_matches('$');
    let (letters, digits) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
    if letters.len() > 3 || text.is_empty() {
        return None;
    }
    let column = letters.bytes().fold(0, |sum, letter| sum * 26 + u32::from(letter.to_ascii_uppercase() - b'A') + 1);
    let row = match digits.trim_start_matches('$') {
        "" => None,
        digits => Some(digits.parse::<u32>().ok().filter(|row| (1..=SHEET_ROWS).contains(row))? - 1),
    };
    (column <= SHEET_COLUMNS).then_some((row, column.checked_sub(1)))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut letters = String::new();
        let mut rest = self.column + 1;
        while rest > 0 {
            letters.insert(0, char::from(b'A' + ((rest - 1) % 26) as u8));
            rest = (rest - 1) / 26;
        }
        write!(f, "{letters}{}", self.row + 1)
    }
}

/// A rectangle that includes all four of its edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub top: u32,
    pub left: u32,
    pub bottom: u32,
    pub right: u32,
}

impl Area {
    /// Reads `B3`, `$A$1:$F$6`, `A:F` or `1:6`.
    pub fn parse(text: &str) -> Option<Self> {
        let Some((first, last)) = text.split_once(':') else { return Address::parse(text).map(Self::from) };
        let ((top, left), (bottom, right)) = (parse_corner(first)?, parse_corner(last)?);
        let first = Address { row: top.unwrap_or(0), column: left.unwrap_or(0) };
        let last = Address { row: bottom.unwrap_or(SHEET_ROWS - 1), column: right.unwrap_or(SHEET_COLUMNS - 1) };
        Some(Self::from(first).hull(last.into()))
    }

    /// Reads `R5C2` or `R5C2:R6C4`.
    pub fn parse_r1c1(text: &str) -> Option<Self> {
        let (first, last) = text.split_once([':', '：']).unwrap_or((text, text));
        Some(Self::from(Address::parse_r1c1(first)?).hull(Address::parse_r1c1(last)?.into()))
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            top: self.top.min(other.top),
            left: self.left.min(other.left),
            bottom: self.bottom.max(other.bottom),
            right: self.right.max(other.right),
        }
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let (top, left) = (self.top.max(other.top), self.left.max(other.left));
        let (bottom, right) = (self.bottom.min(other.bottom), self.right.min(other.right));
        (top <= bottom && left <= right).then_some(Self { top, left, bottom, right })
    }

    pub fn contains(self, at: Address) -> bool {
        self.rows().contains(&at.row) && self.columns().contains(&at.column)
    }

    pub fn first(self) -> Address {
        Address { row: self.top, column: self.left }
    }

    pub fn rows(self) -> RangeInclusive<u32> {
        self.top..=self.bottom
    }

    pub fn columns(self) -> RangeInclusive<u32> {
        self.left..=self.right
    }

    pub fn size(self) -> usize {
        ((self.bottom - self.top + 1) as usize).saturating_mul((self.right - self.left + 1) as usize)
    }

    pub fn addresses(self) -> impl Iterator<Item = Address> {
        self.rows().flat_map(move |row| self.columns().map(move |column| Address { row, column }))
    }
}

impl From<Address> for Area {
    fn from(at: Address) -> Self {
        Self { top: at.row, left: at.column, bottom: at.row, right: at.column }
    }
}
