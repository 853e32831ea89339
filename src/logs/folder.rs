//! Log files that rotate by day and by size, within a total. tracing-appender's own know nothing of size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tracing_subscriber::fmt::{format::Writer, time::FormatTime};

/// A file takes at most this share of the total, so that making room loses little.
const FILES: u64 = 16;
/// What follows the part in a file's name, with 0 for any digit. Other files are never touched.
const ENDING: &str = ".0000-00-00T000000.000000Z.log";

pub struct Folder {
    path: PathBuf,
    part: String,
    longest_age: Duration,
    total_bytes: u64,
    current: Option<Current>,
}

struct Current {
    file: File,
    path: PathBuf,
    day: u64,
    bytes: u64,
}

impl Folder {
    /// Goes on with the latest file, or a service that keeps failing would leave thousands.
    pub fn open(path: &Path, part: &str, longest_age: Duration, total_bytes: u64) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        let mut folder = Self { path: path.into(), part: part.into(), longest_age, total_bytes, current: None };
        folder.prune();
        folder.current = folder.files().first().and_then(|latest| Current::open(latest).ok());
        match folder.with_room(0) {
            // Space may come back, and serving needs none here.
            Err(error) if error.kind() != io::ErrorKind::StorageFull => Err(error),
            _ => Ok(folder),
        }
    }

    fn with_room(&mut self, bytes: u64) -> io::Result<&mut Current> {
        let (today, limit) = (day(SystemTime::now()), self.file_bytes());
        let fits = |file: &Current| file.day == today && file.bytes + bytes <= limit;
        let current = match self.current.take().filter(fits) {
            Some(current) => current,
            None => {
                fs::create_dir_all(&self.path)?;
                self.prune();
                let mut now = String::new();
                tracing_subscriber::fmt::time().format_time(&mut Writer::new(&mut now)).map_err(io::Error::other)?;
                Current::open(&self.path.join(format!("{}.{}.log", self.part, now.replace(':', ""))))?
            }
        };
        Ok(self.current.insert(current))
    }

    fn file_bytes(&self) -> u64 {
        self.total_bytes / FILES
    }

    /// Newest first.
    fn files(&self) -> Vec<PathBuf> {
        let shape = |ending: &str| ending.replace(|c: char| c.is_ascii_digit(), "0");
        let is_ours = |name: &str| name.strip_prefix(&self.part).is_some_and(|ending| shape(ending) == ENDING);
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let ours = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        let mut files: Vec<_> = ours.map(|entry| entry.path()).collect();
        files.sort_by(|a, b| b.cmp(a));
        files
    }

    /// Leaves room for one more full file. One that cannot be deleted now is tried again next time.
    fn prune(&self) {
        let mut bytes = self.file_bytes();
        for (metadata, path) in self.files().into_iter().filter_map(|path| Some((path.metadata().ok()?, path))) {
            bytes += metadata.len();
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            if bytes > self.total_bytes || age > Some(self.longest_age) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl Current {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        let metadata = file.metadata()?;
        Ok(Self { file, path: path.into(), day: day(metadata.modified()?), bytes: metadata.len() })
    }
}

fn day(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / (24 * 3600)
}

/// Each write is one line, so no line is split between files.
impl Write for Folder {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let current = self.with_room(line.len() as u64)?;
        if let Err(error) = current.file.write_all(line) {
            // Half a line, left by a full disk, would spoil the next one.
            File::options().write(true).open(&current.path)?.set_len(current.bytes)?;
            return Err(error);
        }
        current.bytes += line.len() as u64;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 3600);

    #[test]
    fn the_newest_lines_stay_within_the_total_across_restarts() {
        let place = tempfile::tempdir().unwrap();
        let open = || Folder::open(place.path(), "node", DAY, 1600).unwrap();
        for start in 0..100 {
            let mut folder = open();
            (0..7).for_each(|line| folder.write_all(format!("{:09}\n", start * 7 + line).as_bytes()).unwrap());
        }
        let files = open().files();
        let text: String = files.iter().rev().map(|file| fs::read_to_string(file).unwrap()).collect();
        assert!(files.len() <= 16 && (1400..=1600).contains(&text.len()), "{}", text.len());
        assert!(text.lines().map(|line| line.parse::<usize>().unwrap()).eq(700 - text.len() / 10..700));
    }

    #[test]
    fn a_new_day_starts_a_file_and_only_our_old_files_go() {
        let place = tempfile::tempdir().unwrap();
        let [old, recent] = ["node.2020-01-01T000000.000000Z.log", "node.2020-01-02T000000.000000Z.log"];
        let files = [(old, 4), (recent, 2), ("node.log", 9), ("node-Z.2020-01-01T000000.000000Z.log", 9)];
        for (name, days) in files {
            File::create(place.path().join(name)).unwrap().set_modified(SystemTime::now() - days * DAY).unwrap();
        }
        Folder::open(place.path(), "node", 3 * DAY, 1600).unwrap().write_all(b"line\n").unwrap();
        assert_eq!(
            files.map(|(name, _)| fs::read(place.path().join(name)).is_ok_and(|it| it.is_empty())),
            [false, true, true, true]
        );
    }
}
