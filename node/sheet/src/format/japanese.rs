//! What is Japanese about formats: typed codes, and kanji and full-width numerals.

use crate::value::widen;

/// A typed code as a file would store it. In Japanese Excel `!` escapes a character, and the backslash is the yen sign.
/// That is taken so only where it leads a number, which leaves codes from English workbooks as they are.
pub fn stored_code(typed: &str) -> String {
    let (mut stored, mut chars) = (String::new(), typed.chars());
    let (mut quoted, mut in_number) = (false, false);
    while let Some(c) = chars.next() {
        let leads_number = || chars.as_str().trim_start_matches(['-', ' ', '*']).starts_with(['#', '0', '?']);
        match c {
            _ if quoted => stored.push(c),
            '\\' if !in_number && leads_number() => stored.push('¥'),
            '\\' | '!' if !chars.as_str().is_empty() => stored.extend(['\\'].into_iter().chain(chars.next())),
            _ => {
                in_number = c != ';' && (in_number || matches!(c, '#' | '0' | '?'));
                stored.push(c);
            }
        }
        quoted ^= c == '"';
    }
    stored
}

/// `[DBNum1]` to `[DBNum3]`.
#[derive(Clone, Copy, PartialEq)]
pub enum Numerals {
    Kanji,
    /// The forms that cannot be altered with a pen, used on receipts.
    Formal,
    FullWidth,
}

impl Numerals {
    pub fn numbered(number: &str) -> Option<Self> {
        match number {
            "1" => Some(Self::Kanji),
            "2" => Some(Self::Formal),
            "3" => Some(Self::FullWidth),
            _ => None,
        }
    }

    fn digit(self, digit: u8) -> char {
        let index = usize::from(digit - b'0');
        match self {
            Self::Kanji => ['〇', '一', '二', '三', '四', '五', '六', '七', '八', '九'][index],
            Self::Formal => ['〇', '壱', '弐', '参', '四', '伍', '六', '七', '八', '九'][index],
            Self::FullWidth => widen(char::from(digit)),
        }
    }

    /// Rewrites the digits in `text`: one by one, or `with_units` as 百二十三. In a date, a year has no units.
    pub fn write(self, mut text: &str, with_units: bool, date: bool, out: &mut String) {
        while let Some(start) = text.find(|c: char| c.is_ascii_digit()) {
            let (before, rest) = text.split_at(start);
            let digits;
            (digits, text) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            out.push_str(before);
            let one_by_one = match date {
                true => digits.len() > 2 || self == Self::FullWidth,
                false => before.ends_with('.') || digits.len() > 20,
            };
            if with_units && !one_by_one && !digits.starts_with('0') {
                self.write_with_units(digits.as_bytes(), out);
            } else {
                out.extend(digits.bytes().map(|digit| self.digit(digit)));
            }
        }
        out.push_str(text);
    }

    fn write_with_units(self, digits: &[u8], out: &mut String) {
        let formal = self == Self::Formal;
        let units = if formal { ["", "拾", "百", "阡"] } else { ["", "十", "百", "千"] };
        let myriads = ["", if formal { "萬" } else { "万" }, "億", "兆", "京"];
        for (myriad, group) in digits.rchunks(4).enumerate().rev().filter(|(_, group)| *group != b"0000") {
            for (unit, &digit) in group.iter().rev().enumerate().rev().filter(|(_, digit)| **digit != b'0') {
                if digit != b'1' || unit == 0 || formal {
                    out.push(self.digit(digit));
                }
                out.push_str(units[unit]);
            }
            out.push_str(myriads[myriad]);
        }
    }
}
