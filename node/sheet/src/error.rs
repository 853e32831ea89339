//! What went wrong, and in which cell.

use std::fmt::Display;

/// Why a workbook could not be read, compiled or rendered. The text names the sheet and cell where there is one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{message}", place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default())]
pub struct Error {
    kind: Kind,
    place: Option<String>,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Invalid,
    Limit,
    Cancelled,
}

impl Error {
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self { kind: Kind::Invalid, place: None, message: message.to_string() }
    }

    pub(crate) fn limit(what: &str, limit: usize) -> Self {
        Self { kind: Kind::Limit, place: None, message: format!("past the limit of {limit} {what}") }
    }

    pub(crate) fn cancelled() -> Self {
        Self { kind: Kind::Cancelled, place: None, message: "cancelled".into() }
    }

    /// The first place given stays, since the innermost cell is the one to mend.
    pub(crate) fn at(mut self, place: impl Display) -> Self {
        self.place.get_or_insert_with(|| place.to_string());
        self
    }

    /// The caller's cancel flag stopped the work.
    pub fn is_cancelled(&self) -> bool {
        self.kind == Kind::Cancelled
    }

    /// The work went past one of the [`limits`](crate::limits).
    pub fn is_limit(&self) -> bool {
        self.kind == Kind::Limit
    }
}
