//! The letter that names a machine and ranks it: Z is asked first.

use crate::Invalid;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// A to Z, ordered by priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "char", into = "char")]
pub struct Letter(u8);

const RULE: Invalid = Invalid("a node's letter is one of A to Z");

impl Letter {
    pub const COUNT: usize = 26;

    /// Every letter, highest priority first.
    pub fn all() -> impl Iterator<Item = Letter> {
        (0..Self::COUNT as u8).rev().map(Letter)
    }

    /// 0 for A, 25 for Z.
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn as_str(self) -> &'static str {
        &"ABCDEFGHIJKLMNOPQRSTUVWXYZ"[self.index()..=self.index()]
    }

    /// As file names in the shared folder spell it.
    pub fn lowercase(self) -> char {
        (b'a' + self.0).into()
    }
}

impl TryFrom<char> for Letter {
    type Error = Invalid;

    fn try_from(letter: char) -> Result<Self, Invalid> {
        match crate::text::half_width(letter).to_ascii_uppercase() {
            letter @ 'A'..='Z' => Ok(Letter(letter as u8 - b'A')),
            _ => Err(RULE),
        }
    }
}

impl From<Letter> for char {
    fn from(letter: Letter) -> char {
        (b'A' + letter.0).into()
    }
}

impl FromStr for Letter {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.parse::<char>().map_err(|_| RULE)?.try_into()
    }
}

impl fmt::Display for Letter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Letter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A set of letters in one word, so that choosing among 26 nodes costs no more than choosing among two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Letters(u32);

impl Letters {
    pub fn set(&mut self, letter: Letter, present: bool) {
        self.0 = self.0 & !(1 << letter.0) | u32::from(present) << letter.0;
    }

    pub fn contains(self, letter: Letter) -> bool {
        self.0 & 1 << letter.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn without(self, other: Letters) -> Letters {
        Self(self.0 & !other.0)
    }

    /// The highest letter that is in both sets.
    pub fn highest_in(self, other: Letters) -> Option<Letter> {
        (self.0 & other.0).checked_ilog2().map(|index| Letter(index as u8))
    }
}

impl FromIterator<Letter> for Letters {
    fn from_iter<I: IntoIterator<Item = Letter>>(letters: I) -> Self {
        Self(letters.into_iter().fold(0, |set, letter| set | 1 << letter.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_case_and_width_is_one_letter() {
        for text in ["Z", "z", "Ｚ", "ｚ"] {
            assert_eq!(text.parse::<Letter>().unwrap().as_str(), "Z");
        }
        for text in ["", "ZZ", "1", "ん"] {
            assert!(text.parse::<Letter>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_highest_shared_letter_wins() {
        let set = |letters: &str| letters.chars().map(|letter| letter.try_into().unwrap()).collect::<Letters>();
        assert_eq!(set("AMZ").highest_in(set("AMY")), "M".parse().ok());
        assert_eq!(set("A").highest_in(set("Z")), None);
    }
}
