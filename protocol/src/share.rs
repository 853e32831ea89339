//! File names in XCute's shared folder. We write the letter in lower case and read any case.

use crate::{Letter, ProjectName, RequestNumber};
use serde::{Deserialize, Serialize};

/// Holds the `.alv` files.
pub const ALIVE: &str = "alive";
/// Holds the files of requests.
pub const TEMP: &str = "temp";

/// `<Project>_<letter>`: one project on one machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Station {
    pub project: ProjectName,
    pub letter: Letter,
}

impl Station {
    pub fn alive_file(&self) -> String {
        format!("{}_{}.alv", self.project, self.letter.lowercase())
    }

    pub fn from_alive_file(name: &str) -> Option<Self> {
        let (stem, extension) = name.rsplit_once('.')?;
        extension.eq_ignore_ascii_case("alv").then(|| Self::parse(stem))?
    }

    fn parse(stem: &str) -> Option<Self> {
        let (project, letter) = stem.rsplit_once('_')?;
        Some(Self { project: project.parse().ok()?, letter: letter.parse().ok()? })
    }
}

/// What a file in `temp` is to its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Start,
    Html,
    End,
    AbnormalEnd,
    /// Ours alone: says that a coordinator has taken the start file.
    Claim,
}

impl Part {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Start => "srt",
            Self::Html => "htmp",
            Self::End => "end",
            Self::AbnormalEnd => "ABND",
            Self::Claim => "a2z",
        }
    }
}

/// `<Project>_<letter><13 digits>`: what the files of one request have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stem {
    pub station: Station,
    pub number: RequestNumber,
}

impl Stem {
    pub fn file(&self, part: Part) -> String {
        let Station { project, letter } = &self.station;
        format!("{project}_{}{}.{}", letter.lowercase(), self.number, part.extension())
    }

    pub fn from_file(name: &str) -> Option<(Self, Part)> {
        let (stem, extension) = name.rsplit_once('.')?;
        let parts = [Part::Start, Part::Html, Part::End, Part::AbnormalEnd, Part::Claim];
        let part = parts.into_iter().find(|part| part.extension().eq_ignore_ascii_case(extension))?;
        let (station, number) = stem.split_at_checked(stem.len().checked_sub(RequestNumber::DIGITS)?)?;
        Some((Self { station: Station::parse(station)?, number: number.parse().ok()? }, part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manuals_names_are_read_in_any_case() {
        assert_eq!(Station::from_alive_file("Log_in_X.ALV").unwrap().alive_file(), "Log_in_x.alv");
        let (stem, part) = Stem::from_file("Login_X1234567890123.SRT").unwrap();
        assert_eq!((stem.file(Part::Html), part), ("Login_x1234567890123.htmp".into(), Part::Start));
    }

    #[test]
    fn odd_names_are_not_requests() {
        for name in ["Login_x123.srt", "_x1234567890123.srt", "Login_x1234567890123.tmp", "あいうえおか.srt", "srt"]
        {
            assert_eq!(Stem::from_file(name), None, "{name}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn names_come_back(project in "[A-Za-z_0-9あ-ん][A-Za-z_0-9あ-ん. ]{0,20}", letter in "[a-z]", index: u32) {
            let station = Station { project: project.parse().unwrap(), letter: letter.parse().unwrap() };
            assert_eq!(Station::from_alive_file(&station.alive_file()).as_ref(), Some(&station));
            let stem = Stem { station, number: RequestNumber::nth(index.into()) };
            assert_eq!(Stem::from_file(&stem.file(Part::End)), Some((stem, Part::End)));
        }
    }
}
