//! Whether a number format keeps a value from the reader, found by trying it on other values.

use crate::dates::Calendar;
use crate::format::{Format, UNSHOWABLE};
use crate::value::Value;

/// Only a literal reads the same for both of these. They lie past any bound that a section is likely to have.
const FAR: [f64; 2] = [1.234e14, 9.876e15];

pub fn formatted(format: &Format, calendar: Calendar, value: Value<'_>) -> String {
    let mut text = String::new();
    format.write(value, calendar, &mut text);
    text
}

/// Whether it is worth asking [`stand_in`] about each value.
pub fn may_disguise(format: &Format, calendar: Calendar) -> bool {
    let numbers = [1.0, 1e6, FAR[0]].into_iter().flat_map(|number| [number, -number]).map(Value::Number);
    numbers.chain([Value::Text("a")]).any(|value| stand_in(format, calendar, value).is_some())
}

/// What is shown in the place of a value that is kept back: nothing for `;;;`, and `***` for `"***"`.
pub fn stand_in(format: &Format, calendar: Calendar, value: Value<'_>) -> Option<String> {
    let text = |value: Value<'_>| formatted(format, calendar, value).trim().to_string();
    let shown = text(value);
    let is_kept_back = match (value, value.as_number()) {
        (_, Some(number)) => {
            // A zero that `#,###` leaves out is no secret, and totals should still reach it.
            let positive = if number == 0.0 { 1.0 } else { number.abs() };
            let of_number = |number| text(Value::Number(number));
            if shown.is_empty() {
                number != 0.0 || of_number(positive).is_empty()
            } else {
                // Nor is a word that stands only for zero or for negatives.
                is_literal(&shown, of_number) && (number > 0.0 || is_literal(&of_number(positive), of_number))
            }
        }
        (Value::Text(own), _) if own.trim().is_empty() => false,
        (Value::Text(_) | Value::Bool(_), _) => text(Value::Text("a")) == text(Value::Text("b")),
        _ => false,
    };
    is_kept_back.then_some(shown)
}

/// Whether a number's text is only signs, or is also that of every number far above it or far below.
fn is_literal(shown: &str, of_number: impl Fn(f64) -> String) -> bool {
    let is_alike = |number| of_number(number).trim_start_matches('-') == shown.trim_start_matches('-');
    let is_constant = |sign: f64| FAR.iter().all(|far| is_alike(sign * far));
    shown != UNSHOWABLE && (!shown.contains(char::is_alphanumeric) || is_constant(1.0) || is_constant(-1.0))
}
