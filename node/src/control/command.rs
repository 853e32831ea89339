//! Reads XCute's commands from a phrase. A value of the phrase can stand only where a command takes a value.

use crate::db::Select;
use crate::filter::{FILTER, Filter, after};
use a2z_protocol::query::{Command, Verb};
use a2z_protocol::text::half_width;
use a2z_sheet::{Address, Area, Datum, Phrase};

const VALUE: char = Phrase::VALUE;

pub enum Step {
    Page(Command),
    /// For the next page.
    Parameter(String, String),
    Filter(Filter),
    Message(String),
    Goto(Address),
    SkipNext,
    OverWrite(String, Address),
    OverRead(String, Address),
    Sql {
        report: String,
        table: String,
        at: Address,
        statement: Select,
        values: Vec<Datum>,
    },
}

impl Step {
    pub fn writes(&self) -> bool {
        matches!(self, Self::OverRead(..)) || matches!(self, Self::Sql { statement, .. } if !statement.is_query())
    }
}

/// Something from the request, for a cell.
pub enum Import {
    ClientAddress,
    User,
    Node,
    Header(String),
    Cookie(String),
}

pub struct Cookie {
    /// Its number and the words of its key.
    pub name: String,
    pub key: String,
    pub area: Area,
}

type Parsed<T> = Result<T, String>;

/// The phrase's values, taken in the order that they stand.
struct Values<'a>(std::slice::Iter<'a, Datum>);

impl Values<'_> {
    fn next(&mut self) -> Datum {
        self.0.next().cloned().unwrap_or_default()
    }

    fn spell(&mut self, shape: &str) -> String {
        let values = shape.matches(VALUE).map(|_| self.next()).collect();
        Phrase { shape: shape.into(), values }.spell(|value, text| *text += &value)
    }
}

fn fixed<'a>(text: &'a str, what: &str) -> Parsed<&'a str> {
    match text.contains(VALUE) {
        true => Err(format!(
            "{what} must be written out in the template, and joined only by & and IF: a calculated or typed text never becomes one"
        )),
        false => Ok(text.trim()),
    }
}

fn address(text: &str) -> Parsed<Address> {
    Address::parse_r1c1(fixed(text, "an address")?)
        .ok_or_else(|| format!("{} is not an address such as R5C3", text.trim()))
}

/// A name, and what follows its equals sign.
fn assignment(text: &str) -> Option<(String, &str)> {
    text.split_once(['=', '＝']).map(|(name, value)| (name.trim().chars().map(half_width).collect(), value))
}

fn is_blank(phrase: &Phrase) -> bool {
    phrase.spell(|value, text| *text += &value).trim().is_empty()
        && (!phrase.values.is_empty() || !phrase.shape.contains(VALUE))
}

/// Commands are joined by `&` or `;`. `Message` and `EXT_SQL` take the rest of the cell.
pub fn steps(phrase: &Phrase) -> Parsed<Vec<Step>> {
    let (mut rest, mut values, mut steps) = (&*phrase.shape, Values(phrase.values.iter()), Vec::new());
    while !is_blank(phrase) && !rest.trim().is_empty() {
        match assignment(rest) {
            Some((name, text)) if name.eq_ignore_ascii_case("Message") => {
                steps.push(Step::Message(values.spell(text)));
                break;
            }
            Some((name, text)) if name.eq_ignore_ascii_case("EXT_SQL") => {
                steps.push(sql(text, &mut values)?);
                break;
            }
            _ => {}
        }
        let (command, later) = rest.split_once(['&', ';']).unwrap_or((rest, ""));
        steps.extend(Some(command.trim()).filter(|it| !it.is_empty()).map(|it| step(it, &mut values)).transpose()?);
        rest = later;
    }
    Ok(steps)
}

fn step(text: &str, values: &mut Values) -> Parsed<Step> {
    if let Some(target) = after(text, "GOTO").filter(|rest| rest.starts_with(char::is_whitespace)) {
        return if target.trim().eq_ignore_ascii_case("NEXT") {
            Ok(Step::SkipNext)
        } else {
            address(target).map(Step::Goto)
        };
    } else if let Some(condition) = after(text, FILTER) {
        let mut filter = Filter::parse(condition)?;
        filter.table.iter().chain([&filter.field]).try_for_each(|name| fixed(name, "a field's name").map(drop))?;
        filter.value = values.spell(&filter.value);
        return Ok(Step::Filter(filter));
    }
    let unknown = || fixed(text, "a command").and_then(|text| Err(format!("{text} is not supported")));
    let Some((name, value)) = assignment(text) else { return unknown() };
    let report_and_cell = || {
        let (report, cell) = value.split_once(',').ok_or(format!("write {name}=<report>,R5C3"))?;
        Parsed::Ok((fixed(report, "a report's name")?.into(), address(cell)?))
    };
    let page = |verb| Ok(Step::Page(Command::new(verb, fixed(value, "a page's name")?)));
    match fixed(&name, "a command")?.to_ascii_lowercase().as_str() {
        "writereport" => page(Verb::WriteReport),
        "writesheet" => page(Verb::WriteSheet),
        "readreport" => Err("ReadReport is not supported here: use OverRead".into()),
        "overwrite" => report_and_cell().map(|(report, at)| Step::OverWrite(report, at)),
        "overread" => report_and_cell().map(|(report, at)| Step::OverRead(report, at)),
        _ => Ok(Step::Parameter(name, values.spell(value))),
    }
}

/// `<report>!<table>,RyCx,<sql>`. Each value becomes a parameter, together with any quoted text around it.
fn sql(text: &str, values: &mut Values) -> Parsed<Step> {
    const FORM: &str = "write EXT_SQL=<report>!<table>,R5C3,<sql>";
    let (names, rest) = text.split_once(',').ok_or(FORM)?;
    let ((report, table), (cell, shape)) =
        (fixed(names, "a table's name")?.split_once('!').ok_or(FORM)?, rest.split_once(',').ok_or(FORM)?);
    let (mut sql, mut bound, mut rest) = (String::new(), Vec::new(), shape);
    while let Some(start) = rest.find(['\'', VALUE]) {
        let (before, from) = rest.split_at(start);
        sql += before;
        let is_in_word =
            |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || "_\"`[].".contains(c) || c == VALUE);
        let value;
        if let Some(later) = from.strip_prefix(VALUE) {
            if sql.trim().is_empty() || is_in_word(sql.chars().next_back()) || is_in_word(later.chars().next()) {
                fixed(from, "SQL other than a value")?;
            }
            (value, rest) = (values.next(), later);
        } else {
            let mut end = 1;
            loop {
                end += from[end..].find('\'').ok_or("the SQL has a quote that is never closed")? + 1;
                let Some(b'\'') = from.as_bytes().get(end) else { break };
                end += 1;
            }
            rest = &from[end..];
            if !from[..end].contains(VALUE) {
                sql += &from[..end];
                continue;
            }
            // SQL Server's mark of a Unicode text.
            if sql.ends_with('N') && !is_in_word(sql.chars().rev().nth(1)) {
                sql.pop();
            }
            value = Datum::Text(values.spell(&from[1..end - 1].replace("''", "'")));
        }
        sql += &format!(" :{} ", parameter(bound.len()));
        bound.push(value);
    }
    let statement = Select::new(table.trim(), &(sql + rest), true);
    Ok(Step::Sql {
        report: report.trim().into(),
        table: table.trim().into(),
        at: address(cell)?,
        statement,
        values: bound,
    })
}

pub fn parameter(index: usize) -> String {
    format!("a2z_value_{index}")
}

/// `REMOTE_ADDR=R6C5|Cookie=R12C5,TEST`.
pub fn imports(phrase: &Phrase) -> Parsed<Vec<(Import, Address)>> {
    let import = |text: &str| {
        let (name, rest) =
            assignment(text).ok_or_else(|| format!("write an import as REMOTE_ADDR=R6C5, not {text}"))?;
        let (cell, cookie) = rest.split_once(',').map_or((rest, ""), |(cell, cookie)| (cell, cookie.trim()));
        let header = after(&name, "HTTP_").map(|header| header.to_ascii_lowercase().replace('_', "-"));
        // These hold what proves a login.
        let is_open =
            |header: &String| !["cookie", "authorization"].contains(&&**header) && !header.starts_with("x-a2z");
        let import = match (name.to_ascii_uppercase().as_str(), header.filter(is_open)) {
            ("REMOTE_ADDR", _) => Import::ClientAddress,
            ("REMOTE_USER", _) => Import::User,
            ("PROWEBNO", _) => Import::Node,
            ("COOKIE", _) if !cookie.is_empty() && after(cookie, "a2z").is_none() => Import::Cookie(cookie.into()),
            (_, Some(header)) => Import::Header(header),
            _ => return Err(format!("the import {} is not supported", text.trim())),
        };
        Ok((import, address(cell)?))
    };
    let shape = if is_blank(phrase) { "" } else { fixed(&phrase.shape, "an import")? };
    shape.split(['|', '｜']).filter(|text| !text.trim().is_empty()).map(import).collect()
}

/// `MyCookie0_R5C2:R6C4=<key>`.
pub fn cookie(phrase: &Phrase) -> Parsed<Option<Cookie>> {
    const FORM: &str = "write MyCookie0_R5C2:R6C4=<key>";
    /// A cookie holds 4 KB.
    const MOST_CELLS: usize = 500;
    if is_blank(phrase) {
        return Ok(None);
    }
    let (name, key) = assignment(&phrase.shape).ok_or(FORM)?;
    let (number, cells) =
        after(fixed(&name, "a command")?, "MyCookie").and_then(|rest| rest.split_once('_')).ok_or(FORM)?;
    let area = Area::parse_r1c1(cells).filter(|area| area.size() <= MOST_CELLS).ok_or(FORM)?;
    let name = format!("{number} {}", key.trim().replace(VALUE, ""));
    Ok(Some(Cookie { name, key: Values(phrase.values.iter()).spell(key.trim()), area }))
}

/// `ValidationErr=RyCx`.
pub fn validation_error(phrase: &Phrase) -> Parsed<Option<Address>> {
    match assignment(&phrase.shape) {
        _ if is_blank(phrase) => Ok(None),
        Some((name, cell)) if name.eq_ignore_ascii_case("ValidationErr") => address(cell).map(Some),
        _ => Err("write ValidationErr=R5C3".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `¤` stands for the value.
    fn phrase(shape: &str, value: &str) -> Phrase {
        let values = shape.matches('¤').map(|_| Datum::Text(value.into())).collect();
        Phrase { shape: shape.replace('¤', &VALUE.to_string()), values }
    }

    #[test]
    fn a_value_cannot_stand_for_a_command_a_name_or_sql() {
        for shape in [
            "¤",
            "WriteReport=¤",
            "¤=1",
            "Filter¤=1",
            "GOTO ¤",
            "OverRead=¤,R5C1",
            "EXT_SQL=A!t,R5C1,¤",
            "EXT_SQL=A!t,R5C1,DELETE FROM t_¤",
            "EXT_SQL=A!t,R5C1,DELETE FROM \"¤\"",
        ] {
            let error = steps(&phrase(shape, "x")).err().unwrap_or_else(|| panic!("{shape}"));
            assert!(error.contains("never becomes one"), "{shape}: {error}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_value_is_never_read_as_words(value in "[a&;='*,|:! ¥あ]{0,12}", noise in "(GOTO |Filter|EXT_SQL=|MyCookie)?[a&;='*,|:!¤あRC1_]{0,20}") {
            let noise = phrase(&noise, &value);
            let _ = (steps(&noise), imports(&noise), cookie(&noise), validation_error(&noise));
            let read = steps(&phrase("Filter名Like*¤*&id=¤;EXT_SQL=A!t,R5C1,UPDATE t SET a='it''s ¤', b=¤ WHERE c='x'", &value)).unwrap();
            let [Step::Filter(filter), Step::Parameter(_, id), Step::Sql { statement, values, .. }] = &read[..] else { panic!() };
            assert_eq!((&filter.value, id), (&format!("*{value}*"), &value));
            assert_eq!(statement.parameters(), [parameter(0), parameter(1)]);
            assert_eq!(values, &[Datum::Text(format!("it's {value}")), Datum::Text(value)]);
        }
    }
}
