//! Finds the references in a formula's text, and spells them again once they have moved.

use crate::address::{Address, Area, SHEET_COLUMNS, SHEET_ROWS};

/// The row or the column of one corner, counted from zero.
#[derive(Clone, Copy, PartialEq)]
pub struct End {
    pub line: u32,
    /// Written with `$`.
    pub fixed: bool,
}

/// A reference as it is written. `A:C` has no rows and `1:3` no columns.
#[derive(Clone, Copy)]
pub struct Cells {
    pub rows: Option<[End; 2]>,
    pub columns: Option<[End; 2]>,
    /// It has no colon.
    pub single: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Cells(Cells),
    Name,
    /// A function's name, without its bracket.
    Function,
    /// A reference to a table, to another workbook, across sheets or to a spilt range.
    Foreign,
    /// An operator, a bracket, a space or a constant.
    Other,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Such as `'Price list'!`, or nothing.
    pub prefix: &'a str,
    pub text: &'a str,
    /// The function of which this is one whole argument, and which argument. Plain brackets have no name.
    pub argument: Option<(&'a str, usize)>,
}

impl Token<'_> {
    pub fn sheet(&self) -> Option<String> {
        let name = self.prefix.strip_suffix('!')?;
        let quoted = name.strip_prefix('\'').and_then(|name| name.strip_suffix('\''));
        Some(quoted.map_or_else(|| name.into(), |name| name.replace("''", "'")))
    }
}

/// The tokens, which together are the whole text.
pub fn split(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while !rest.is_empty() {
        let (prefix, body) = rest.split_at(prefix_length(rest));
        let (kind, length) = first_token(body);
        let kind = if prefix.contains(['[', ':']) { Kind::Foreign } else { kind };
        tokens.push(Token { kind, prefix, text: &body[..length], argument: None });
        rest = &body[length..];
    }
    let solid: Vec<_> = (0..tokens.len()).filter(|&index| !tokens[index].text.trim().is_empty()).collect();
    // Each open bracket: its function, and the argument reached.
    let mut open: Vec<(&str, usize)> = Vec::new();
    for (place, &index) in solid.iter().enumerate() {
        let beside = |place: usize| solid.get(place).map(|&index| tokens[index]);
        let (before, after) = (beside(place.wrapping_sub(1)), beside(place + 1));
        match tokens[index].text {
            "(" | "{" => {
                open.push(before.filter(|it| matches!(it.kind, Kind::Function)).map_or(("", 0), |it| (it.text, 0)))
            }
            ")" | "}" => drop(open.pop()),
            "," => open.last_mut().into_iter().for_each(|(_, argument)| *argument += 1),
            _ if matches!((before.map(|it| it.text), after.map(|it| it.text)), (Some("(" | ","), Some(")" | ","))) => {
                tokens[index].argument = open.last().copied();
            }
            _ => {}
        }
    }
    tokens
}

fn word_length(text: &str) -> usize {
    let is_part = |c: char| c.is_alphanumeric() || "_.$\\?".contains(c) || !c.is_ascii();
    text.find(|c| !is_part(c)).unwrap_or(text.len())
}

/// Of text in quotes, where a doubled quote stands for one.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut length = 0;
    while text[length..].starts_with(quote) {
        length = text[length + 1..].find(quote).map_or(text.len(), |inside| length + inside + 2);
    }
    length
}

/// Of `[…]`, which nests, and in which `'` escapes.
fn bracket_length(text: &str) -> usize {
    let (mut depth, mut bytes) = (0, text.bytes().enumerate());
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'[' => depth += 1,
            _ if depth == 0 => return 0,
            b']' if depth == 1 => return index + 1,
            b']' => depth -= 1,
            b'\'' => drop(bytes.next()),
            _ => {}
        }
    }
    text.len()
}

fn prefix_length(text: &str) -> usize {
    let mut length = quoted_length(text, '\'');
    if length == 0 {
        length = bracket_length(text);
        length += word_length(&text[length..]);
        // In `A1:Sheet!B2` the colon is an operator, and not part of a run of sheets.
        if length > 0 && text[length..].starts_with(':') && Address::parse(&text[..length]).is_none() {
            length += 1 + word_length(&text[length + 1..]);
        }
    }
    if length > 0 && text[length..].starts_with('!') { length + 1 } else { 0 }
}

fn first_token(text: &str) -> (Kind, usize) {
    let word = word_length(text);
    let after = &text[word..];
    match text.chars().next() {
        None => return (Kind::Other, 0),
        Some('"') => return (Kind::Other, quoted_length(text, '"')),
        Some('#') => {
            let name = text[1..].find(|c: char| !c.is_ascii_alphanumeric() && !"/_!?".contains(c));
            let name = &text[..name.map_or(text.len(), |length| length + 1)];
            let length = if name.starts_with("#N/A") { 4 } else { name.find(['!', '?']).map_or(1, |end| end + 1) };
            return (if length == 1 { Kind::Foreign } else { Kind::Other }, length);
        }
        _ if after.starts_with('[') => return (Kind::Foreign, word + bracket_length(after)),
        Some(other) if word == 0 => return (Kind::Other, other.len_utf8()),
        _ if after.starts_with('(') => return (Kind::Function, word),
        _ => {}
    }
    let pair = after.strip_prefix(':').map(|second| word + 1 + word_length(second));
    let pair = pair.filter(|length| !text[*length..].starts_with(['(', '!']));
    if let Some(found) = pair.into_iter().chain([word]).find_map(|end| Some((Cells::parse(&text[..end])?, end))) {
        return (Kind::Cells(found.0), found.1);
    }
    let is_constant =
        text.starts_with(|c: char| c.is_ascii_digit() || c == '.') || crate::value::parse_bool(&text[..word]).is_some();
    (if is_constant { Kind::Other } else { Kind::Name }, word)
}

/// The row and the column of `$B$3`, `B` or `3`.
fn corner(text: &str) -> Option<(Option<End>, Option<End>)> {
    let area = Area::parse(&format!("{text}:{text}"))?;
    let digits = text.find(|c: char| c.is_ascii_digit());
    let row = digits.map(|start| End { line: area.top, fixed: text[..start].ends_with('$') });
    let has_column = text.contains(|c: char| c.is_ascii_alphabetic());
    Some((row, has_column.then_some(End { line: area.left, fixed: text.starts_with('$') })))
}

fn ordered(mut ends: [End; 2]) -> [End; 2] {
    ends.sort_by_key(|end| end.line);
    ends
}

impl Cells {
    pub fn over(area: Area, fixed: bool) -> Self {
        let ends = |first, last| Some([first, last].map(|line| End { line, fixed }));
        Self { rows: ends(area.top, area.bottom), columns: ends(area.left, area.right), single: area.size() == 1 }
    }

    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(':').unwrap_or((text, text));
        let ((top, left), (bottom, right)) = (corner(first)?, corner(last)?);
        let both = |first: Option<End>, last| Some(ordered([first?, last?]));
        let cells = Self { rows: both(top, bottom), columns: both(left, right), single: !text.contains(':') };
        let is_whole = top.is_some() == bottom.is_some() && left.is_some() == right.is_some();
        (is_whole && !(cells.single && (top.is_none() || left.is_none()))).then_some(cells)
    }

    /// As it reads when a formula is copied from one cell to another. It wraps round the sheet's edges.
    pub fn copied(self, from: Address, to: Address) -> Self {
        let shift = |ends: [End; 2], from: u32, to: u32, size: u32| {
            ordered(
                ends.map(|end| if end.fixed { end } else { End { line: (end.line + size + to - from) % size, ..end } }),
            )
        };
        Self {
            rows: self.rows.map(|ends| shift(ends, from.row, to.row, SHEET_ROWS)),
            columns: self.columns.map(|ends| shift(ends, from.column, to.column, SHEET_COLUMNS)),
            ..self
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        for side in 0..if self.single { 1 } else { 2 } {
            out.extend((side == 1).then_some(b':'));
            if let Some(ends) = self.columns {
                out.extend(ends[side].fixed.then_some(b'$'));
                write_column(ends[side].line, out);
            }
            if let Some(ends) = self.rows {
                out.extend(ends[side].fixed.then_some(b'$'));
                out.extend_from_slice(itoa::Buffer::new().format(ends[side].line + 1).as_bytes());
            }
        }
    }

    pub fn spelt(&self) -> String {
        let mut out = Vec::new();
        self.write(&mut out);
        out.into_iter().map(char::from).collect()
    }
}

pub fn write_column(column: u32, out: &mut Vec<u8>) {
    if column >= 26 {
        write_column(column / 26 - 1, out);
    }
    out.push(b'A' + (column % 26) as u8);
}

/// Such as `A1:B2 D4`.
pub fn spell_areas(areas: impl IntoIterator<Item = Area>) -> String {
    areas.into_iter().map(|area| Cells::over(area, false).spelt()).collect::<Vec<_>>().join(" ")
}
