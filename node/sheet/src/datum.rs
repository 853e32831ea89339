//! A value on its way to or from a database, kept exactly.

use serde::{Deserialize, Serialize};

use crate::Field;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Datum {
    #[default]
    Null,
    Integer(i64),
    Real(f64),
    /// Plain digits, with any sign and point.
    Decimal(String),
    Text(String),
    /// From a sheet: `2026-04-01`, `13:30:00` or `2026-04-01 13:30:00`. From a database: as [`Field::DateText`].
    Date(String),
    Bool(bool),
    Bytes(Vec<u8>),
}

/// What a database column or an SQL parameter holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    /// Unknown, or a type that only the database can read from text.
    #[default]
    Any,
    Text,
    Integer,
    Number,
    Date,
    Time,
    DateTime,
    Bool,
    Bytes,
}

impl Datum {
    /// A sheet cannot show bytes.
    pub fn field(&self) -> Option<Field<'_>> {
        Some(match self {
            Self::Null => Field::Null,
            Self::Integer(number) => Field::Integer(*number),
            Self::Real(number) => Field::Real(*number),
            Self::Decimal(digits) => Field::decimal(digits),
            Self::Text(text) => Field::Text(text),
            Self::Date(text) => Field::DateText(text),
            Self::Bool(truth) => Field::Integer((*truth).into()),
            Self::Bytes(_) => return None,
        })
    }

    /// As a request parameter would spell it. Nothing for NULL and bytes.
    pub fn spelling(&self) -> String {
        match self {
            Self::Null | Self::Bytes(_) => String::new(),
            Self::Integer(number) => number.to_string(),
            Self::Real(number) => number.to_string(),
            Self::Decimal(text) | Self::Text(text) | Self::Date(text) => text.clone(),
            Self::Bool(truth) => u8::from(*truth).to_string(),
        }
    }
}
