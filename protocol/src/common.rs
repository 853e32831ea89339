//! The values of `proles.ini` that XCute wants the same on every machine. Here the coordinator's rule, and a node's
//! are only compared with them.

use crate::ini::Ini;
use crate::query::Charset;
use crate::{Invalid, limits, text};
use serde::{Deserialize, Serialize};
use std::{io, time::Duration};

/// `None` is a value that was not given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Common {
    /// As the file spells it.
    pub cgi_path: Option<String>,
    pub timeout: Option<Duration>,
    pub scalable: Option<bool>,
    pub max_request: Option<usize>,
    pub deny_conti_request: Option<bool>,
    pub charset: Option<Charset>,
    pub debug: Option<bool>,
}

impl Common {
    pub fn read(ini: &Ini) -> io::Result<Self> {
        Ok(Self {
            cgi_path: ini.get("CGI_PATH", str::parse)?,
            timeout: ini.get("TimeOut", |value| seconds(before_comment(value)))?,
            scalable: ini.get("Scalable", whole)?.map(|value| value == 1),
            // 0 is taken to mean "no cap", and every queue of ours has one: the default.
            max_request: ini.get("MaxRequest", whole)?.filter(|&value| value > 0).map(|value| value as usize),
            deny_conti_request: ini.get("DenyContiRequest", whole)?.map(|value| value == 1),
            charset: ini.get("Charset", str::parse)?,
            debug: ini.get("Debug", whole)?.map(|value| value > 0),
        })
    }

    /// The keys that both give, with different values.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        fn differ<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
            ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs)
        }
        let path =
            |common: &Self| Some(common.cgi_path.as_ref()?.replace('\\', "/").trim_end_matches('/').to_lowercase());
        let keys = [
            ("CGI_PATH", differ(path(self), path(other))),
            ("TimeOut", differ(self.timeout, other.timeout)),
            ("Scalable", differ(self.scalable, other.scalable)),
            ("MaxRequest", differ(self.max_request, other.max_request)),
            ("DenyContiRequest", differ(self.deny_conti_request, other.deny_conti_request)),
            ("Charset", differ(self.charset, other.charset)),
            ("Debug", differ(self.debug, other.debug)),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}

/// A length of time that a request may take.
pub fn seconds(typed: &str) -> Result<Duration, Invalid> {
    let duration = text::plain_number(typed).parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let allowed = duration.filter(|&duration| !duration.is_zero() && duration <= limits::LONGEST_TIMEOUT);
    allowed.ok_or(Invalid("write a number of seconds, above 0 and up to 3600"))
}

/// No number has a semicolon in it, so one needs no space before it to begin a comment.
fn before_comment(value: &str) -> &str {
    value.split(';').next().unwrap_or_default()
}

fn whole(typed: &str) -> Result<i32, Invalid> {
    text::plain_number(before_comment(typed)).parse().map_err(|_| Invalid("write a whole number"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_that_both_give_can_differ() {
        let ours = Common { cgi_path: Some(r"\\Web\procgi".into()), scalable: Some(true), ..Common::default() };
        let same = Common { cgi_path: Some(r"\\web\PROCGI\".into()), debug: Some(true), ..Common::default() };
        assert!(ours.differences(&same).is_empty());
        assert_eq!(ours.differences(&Common { scalable: Some(false), ..same }), ["Scalable"]);
    }
}
