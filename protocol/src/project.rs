//! A project's name, which is also part of file names in the shared folder.

use crate::Invalid;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::{fmt, str::FromStr, sync::Arc};
use unicase::UniCase;

/// Compared without regard to letter case, and always safe inside one path component on Windows and Linux.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ProjectName(Arc<str>);

impl ProjectName {
    /// Leaves room for a letter, a number and an extension in a 255-byte file name.
    const MAX_BYTES: usize = 192;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ProjectName {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let forbidden = |c: char| c.is_control() || matches!(c, '/' | '\\' | ':' | '*' | '?' | '"' | '<' | '>' | '|');
        if name.is_empty() || name.len() > Self::MAX_BYTES || name.starts_with('.') || name.contains(forbidden) {
            return Err(Invalid(
                r#"a project's name has 1 to 192 bytes, no leading dot and none of / \ : * ? " < > |"#,
            ));
        }
        Ok(Self(name.into()))
    }
}

impl TryFrom<String> for ProjectName {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        name.parse()
    }
}

impl PartialEq for ProjectName {
    fn eq(&self, other: &Self) -> bool {
        unicase::eq(self.as_str(), other.as_str())
    }
}

impl Eq for ProjectName {}

impl Hash for ProjectName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        UniCase::new(self.as_str()).hash(state);
    }
}

impl fmt::Display for ProjectName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for ProjectName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_case_is_ignored() {
        let names: std::collections::HashSet<ProjectName> =
            ["Sales", "SALES", "販売Ａ", "販売ａ"].iter().map(|name| name.parse().unwrap()).collect();
        assert_eq!(names.len(), 2);
    }

    #[test]
    fn no_name_leaves_its_folder() {
        for name in ["", "..", "../x", "a/b", r"a\b", "c:x", "a\0", "a\n", &"長".repeat(65)] {
            assert!(name.parse::<ProjectName>().is_err(), "{name:?}");
        }
    }
}
