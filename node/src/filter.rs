//! XCute's `Filter<table>!<field><test><value>`. The field is looked up and the value is bound, so neither is SQL text.

use crate::db::Test;
use a2z_protocol::text::half_width;
use serde::{Deserialize, Serialize};

pub const FILTER: &str = "Filter";

/// Longer signs first.
const TESTS: [(&str, Test); 7] = [
    ("<>", Test::NotEqual),
    ("<=", Test::LessOrEqual),
    (">=", Test::GreaterOrEqual),
    ("<", Test::Less),
    (">", Test::Greater),
    ("=", Test::Equal),
    ("Like", Test::Like),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    pub table: Option<String>,
    pub field: String,
    /// Its place in [`TESTS`].
    test: usize,
    pub value: String,
}

/// The rest of a text that starts with a word, in any letter case.
pub fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word)).map(|(_, rest)| rest)
}

impl Filter {
    /// Reads what follows `Filter`.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.trim_start().chars().next().map(half_width) == Some('(') {
            return Err("Filter(<sql>) is not supported: put the condition in the report's SQL, with :parameters");
        }
        let test_at = |start: usize| {
            let rest = &text[start..];
            let signs: String = rest.chars().take(4).map(half_width).collect();
            let test = TESTS.iter().position(|(sign, _)| after(&signs, sign).is_some())?;
            let value: String = rest.chars().skip(TESTS[test].0.len()).collect();
            // `Likes=3` is about a field named so.
            let is_in_name = TESTS[test].1 == Test::Like
                && value.find(['=', '<', '>']).is_some_and(|sign| value[..sign].chars().all(char::is_alphanumeric));
            (!is_in_name).then_some((start, test, value))
        };
        let (end, test, value) = text
            .char_indices()
            .skip(1)
            .take(LONGEST_NAME)
            .find_map(|(start, _)| test_at(start))
            .ok_or("write a filter as Filter<field>=<value>, or with <, <=, >, >=, <> or Like")?;
        let (table, field) = text[..end].split_once('!').map_or((None, &text[..end]), |(table, it)| (Some(table), it));
        Ok(Self { table: table.map(|table| table.trim().into()), field: field.trim().into(), test, value })
    }

    /// Reads a request's parameter, which was split at its first equals sign.
    pub fn of_parameter(name: &str, value: &str) -> Result<Self, &'static str> {
        // A form's field can be named `Filter名前Like`, and then has the pattern for its value.
        if let Some(field) =
            name.len().checked_sub(4).filter(|at| name.get(*at..).is_some_and(|it| it.eq_ignore_ascii_case("like")))
        {
            return Ok(Self { value: value.into(), ..Self::parse(&format!("{}Like*", &name[..field]))? });
        }
        let whole = Self::parse(name).ok().filter(|filter| value.is_empty() && !filter.value.is_empty());
        match whole {
            Some(filter) => Ok(filter),
            None if name.ends_with("<>") => Self::parse(&format!("{name}{value}")),
            None if Self::parse(name).is_ok_and(|it| !it.value.is_empty()) => Self::parse(&format!("{name}={value}")),
            None => Ok(Self { value: value.into(), ..Self::parse(&format!("{name}="))? }),
        }
    }

    pub fn test(&self) -> Test {
        TESTS[self.test].1
    }

    pub fn is_about(&self, table: &str) -> bool {
        self.table.as_deref().is_none_or(|named| unicase::eq(named, table))
    }
}

/// Characters of a table's and a field's name together.
const LONGEST_NAME: usize = 256;

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(filter: Filter) -> (Option<String>, String, Test, String) {
        (filter.table.clone(), filter.field.clone(), filter.test(), filter.value)
    }

    #[test]
    fn each_spelling_is_read() {
        for (name, value, field, test, read) in [
            ("本数", "2", "本数", Test::Equal, "2"),
            ("本数>", "2", "本数", Test::GreaterOrEqual, "2"),
            ("本数＜２", "", "本数", Test::Less, "２"),
            ("本数<>2", "", "本数", Test::NotEqual, "2"),
            ("お名前Like*本*", "", "お名前", Test::Like, "*本*"),
            ("お名前Like*a", "b*", "お名前", Test::Like, "*a=b*"),
            ("お名前like", "山*", "お名前", Test::Like, "山*"),
            ("dislikes", "3", "dislikes", Test::Equal, "3"),
            ("a", "<b", "a", Test::Equal, "<b"),
        ] {
            let filter = parts(Filter::of_parameter(name, value).unwrap());
            assert_eq!(filter, (None, field.into(), test, read.into()), "{name}");
        }
        assert_eq!(Filter::parse("受注!数量<=5").unwrap().table.as_deref(), Some("受注"));
        assert!(Filter::parse("(1=1)").unwrap_err().contains("not supported"));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_value_stays_a_value(value: String, noise: String) {
            let _ = Filter::of_parameter(&noise, &value);
            assert_eq!(parts(Filter::of_parameter("数量", &value).unwrap()), (None, "数量".into(), Test::Equal, value));
        }
    }
}
