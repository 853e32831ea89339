//! Numbers as Excel sees them: 15 decimal digits, so that 1.005 rounds up and 4.35*100 is 435.

use std::cmp::Ordering;
use std::fmt::Write;

/// The powers of ten that a float holds exactly.
const POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10.0;
        index += 1;
    }
    powers
};

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    TowardZero,
    AwayFromZero,
}

/// `digits` × 10^`exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    pub negative: bool,
    pub digits: u64,
    pub exponent: i32,
}

impl From<i64> for Decimal {
    fn from(number: i64) -> Self {
        Self { negative: number < 0, digits: number.unsigned_abs(), exponent: 0 }
    }
}

impl From<f64> for Decimal {
    #[inline]
    fn from(number: f64) -> Self {
        if is_whole(number) { Self::from(number as i64) } else { Self::nearest(number) }
    }
}

impl Decimal {
    fn nearest(number: f64) -> Self {
        let (size, negative) = (number.abs(), number < 0.0);
        if (1e-7..1e14).contains(&size) {
            let shift = 14 - size.log10().floor() as i32;
            let scaled = size * POWERS[shift as usize];
            let digits = (scaled + 0.5) as u64;
            // The product is off by 0.07 at most, which decides the last digit only near a half.
            if (scaled - digits as f64).abs() < 0.4 && scaled >= 1e14 {
                return Self { negative, digits, exponent: -shift };
            }
        }
        let text = format!("{size:.14e}");
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        let digits = digits.replace('.', "").parse().unwrap_or(0);
        Self { negative, digits, exponent: exponent.parse().unwrap_or(0) - 14 }
    }

    #[inline]
    pub fn round(self, places: i32, rounding: Rounding) -> Self {
        let dropped = -places - self.exponent;
        if dropped <= 0 {
            return self;
        }
        let unit = 10u64.checked_pow(dropped as u32).unwrap_or(u64::MAX);
        let rest = self.digits % unit;
        let up = match rounding {
            Rounding::Nearest => rest >= unit / 2,
            Rounding::TowardZero => false,
            Rounding::AwayFromZero => rest > 0,
        };
        Self { digits: self.digits / unit + u64::from(up), exponent: -places, ..self }
    }

    #[inline]
    pub fn to_float(self) -> f64 {
        let size = match POWERS.get(self.exponent.unsigned_abs() as usize) {
            Some(power) if self.exponent < 0 => self.digits as f64 / power,
            Some(power) => self.digits as f64 * power,
            None => format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::NAN),
        };
        if self.negative && size != 0.0 { -size } else { size }
    }

    /// How many digits stand before the point. Zero or less for a number under one.
    pub fn magnitude(self) -> i32 {
        self.digits.checked_ilog10().map_or(0, |log| log as i32 + 1 + self.exponent)
    }

    /// Writes the size of the number, without its sign or trailing zeros.
    pub fn write_plain(mut self, out: &mut String) {
        while self.exponent < 0 && self.digits.is_multiple_of(10) {
            self.digits /= 10;
            self.exponent += 1;
        }
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.digits);
        let zeros = |count: i32| std::iter::repeat_n('0', count.max(0) as usize);
        if self.exponent >= 0 {
            out.push_str(digits);
            out.extend(zeros(if self.digits == 0 { 0 } else { self.exponent }));
        } else {
            let (whole, fraction) = digits.split_at(self.magnitude().max(0) as usize);
            out.push_str(if whole.is_empty() { "0" } else { whole });
            out.push('.');
            out.extend(zeros(-self.magnitude()));
            out.push_str(fraction);
        }
    }

    /// Writes the size of the number as `1.23457E+11`.
    pub fn write_scientific(self, significant: i32, out: &mut String) {
        let rounded = self.round(significant - self.magnitude(), Rounding::Nearest);
        let power = rounded.magnitude() - 1;
        Self { exponent: rounded.exponent - power, ..rounded }.write_plain(out);
        let _ = write!(out, "E{power:+03}");
    }

    /// Writes the number as `&` does: every digit, in scientific notation only past 20 characters.
    pub fn write_full(self, out: &mut String) {
        if self.negative {
            out.push('-');
        }
        let start = out.len();
        self.write_plain(out);
        if out.len() - start > 20 + usize::from(self.exponent >= 0 && self.magnitude() < 21) {
            out.truncate(start);
            self.write_scientific(15, out);
        }
    }
}

pub fn round(number: f64, places: i32, rounding: Rounding) -> f64 {
    Decimal::from(number).round(places.clamp(-400, 400), rounding).to_float()
}

/// The number without the binary noise past its 15th digit.
#[inline]
pub fn snap(number: f64) -> f64 {
    if is_whole(number) || !number.is_finite() { number + 0.0 } else { Decimal::nearest(number).to_float() }
}

/// And short enough for every digit to count.
fn is_whole(number: f64) -> bool {
    number.abs() < 1e15 && (number as i64) as f64 == number
}

pub fn compare(left: f64, right: f64) -> Ordering {
    let close = left != right && (left - right).abs() <= left.abs() * 1e-14;
    if close { snap(left).partial_cmp(&snap(right)) } else { left.partial_cmp(&right) }.unwrap_or(Ordering::Equal)
}

/// A sum that cancels to within the noise of its terms is zero, as in Excel.
pub fn add(left: f64, right: f64) -> f64 {
    let sum = left + right;
    if sum.abs() < left.abs() * 5e-16 { 0.0 } else { sum }
}
