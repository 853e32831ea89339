//! Where on this page a number was last written. Dates, quantities and prices come again and again down a column, and
//! copying one is quicker than formatting it.

use std::ops::Range;

use super::cell::Look;
use crate::value::Value;

const PLACE_BITS: u32 = 9;

/// By a hash of the look and the number. A newer number takes an older one's place.
pub struct Recent(Vec<((usize, u64), Range<usize>)>);

impl Default for Recent {
    fn default() -> Self {
        Self(vec![Default::default(); 1 << PLACE_BITS])
    }
}

impl Recent {
    /// `None` for what is no number. The error is the place to note where it gets written.
    #[inline(always)]
    pub fn find(&mut self, look: &Look, value: Value<'_>) -> Option<Result<Range<usize>, &mut Range<usize>>> {
        let (kind, bits) = match value {
            Value::Number(number) => (0, number.to_bits()),
            Value::Integer(number) => (1, number as u64),
            Value::Date(days) => (2, days.to_bits()),
            _ => return None,
        };
        let key = (std::ptr::from_ref(look).addr() + kind, bits);
        let hash = (bits ^ (bits >> 32) ^ ((key.0 as u64) << 16)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let (known, written) = &mut self.0[(hash >> (64 - PLACE_BITS)) as usize];
        Some(if std::mem::replace(known, key) == key { Ok(written.clone()) } else { Err(written) })
    }
}
