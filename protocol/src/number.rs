//! The 13-digit request number: seconds since 1970 × 1000, plus a counter.

use crate::Invalid;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestNumber(u64);

impl RequestNumber {
    pub const DIGITS: usize = 13;
    /// The old procgi.exe counts from 000 to 500, so ours run from 501 to 999 and never meet its numbers.
    const FIRST_COUNTER: u64 = 501;
    pub const PER_SECOND: u64 = 1000 - Self::FIRST_COUNTER;

    /// The number at this place in the sequence of all our numbers.
    pub fn nth(index: u64) -> Self {
        Self(index / Self::PER_SECOND * 1000 + Self::FIRST_COUNTER + index % Self::PER_SECOND)
    }

    /// False for every number of the old procgi.exe. A script may use any.
    pub fn is_in_our_range(self) -> bool {
        self.0 % 1000 >= Self::FIRST_COUNTER
    }

    pub fn get(self) -> u64 {
        self.0
    }

    pub fn digits(self) -> [u8; Self::DIGITS] {
        let (mut digits, mut rest) = ([0; Self::DIGITS], self.0);
        for digit in digits.iter_mut().rev() {
            *digit = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
        digits
    }
}

impl FromStr for RequestNumber {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits = text.len() == Self::DIGITS && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse().ok().filter(|_| digits).map(Self).ok_or(Invalid("a request number has 13 digits"))
    }
}

impl fmt::Display for RequestNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:013}", self.0)
    }
}

impl fmt::Debug for RequestNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn numbers_rise_and_stay_out_of_the_old_range(index in 0..9_999_999_999 * RequestNumber::PER_SECOND) {
            let number = RequestNumber::nth(index);
            assert!(number < RequestNumber::nth(index + 1));
            assert!(number.get() % 1000 > 500);
            assert_eq!(number.to_string().as_bytes(), number.digits());
            assert_eq!(number.to_string().parse::<RequestNumber>().unwrap(), number);
        }
    }
}
