//! Every operation on the shared folder. Names come from listings or from a `ProjectName`, so none leaves it.
//!
//! An error from here means that the share is lost. Trouble with one file, such as another program holding it open,
//! is `None` or `false`, and the next pass tries again.

use super::Health;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Begins the files that say they are ours. It has no `=`, so no ProWeb can read it as a command.
pub const OURS: &str = "# a2z";
/// Begins the name of a file that we are still writing.
const DRAFT: &str = ".a2z-draft-";

pub fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT.as_bytes()))
}

pub struct Folder<'a>(&'a Health);

/// A whole file that nobody else looks for yet.
pub struct Draft<'a> {
    health: &'a Health,
    file: tempfile::TempPath,
}

impl<'a> Folder<'a> {
    pub fn new(health: &'a Health) -> Self {
        Self(health)
    }

    fn path(&self, folder: &str, name: &str) -> io::Result<PathBuf> {
        self.0.progress()?;
        Ok(self.0.root.join(folder).join(name))
    }

    /// The plain files whose names are text. An unreadable folder is an error, never an empty list.
    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("cannot list {folder}: {error}"));
        let mut names = Vec::new();
        for entry in fs::read_dir(self.path(folder, "")?).map_err(named)? {
            let entry = entry.map_err(named)?;
            if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                names.extend(entry.file_name().into_string());
            }
            self.0.progress()?;
        }
        Ok(names)
    }

    pub fn has_folder(&self, folder: &str) -> io::Result<bool> {
        Ok(self.path(folder, "")?.is_dir())
    }

    /// Never makes the root, which may be a share that has gone.
    pub fn make_folder(&self, folder: &str) -> io::Result<()> {
        let _ = fs::create_dir(self.path(folder, "")?);
        Ok(())
    }

    /// Up to `most` bytes of a plain file. On Windows, not while another program has it open for writing.
    pub fn read(&self, folder: &str, name: &str, most: usize) -> io::Result<Option<Vec<u8>>> {
        let path = self.path(folder, name)?;
        let mut options = File::options();
        #[cfg(windows)]
        {
            const SHARE_READ_AND_DELETE: u32 = 0x1 | 0x4;
            std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, SHARE_READ_AND_DELETE);
        }
        let mut bytes = Vec::new();
        // A link could lead out of the folder, and a pipe would never open.
        let is_plain = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        let read = is_plain.then(|| options.read(true).open(path)?.take(most as u64).read_to_end(&mut bytes));
        Ok(matches!(read, Some(Ok(_))).then_some(bytes))
    }

    /// `None` if it cannot be read.
    pub fn is_ours(&self, folder: &str, name: &str) -> io::Result<Option<bool>> {
        Ok(self.read(folder, name, OURS.len())?.map(|start| start == OURS.as_bytes()))
    }

    /// How long ago the file was written, by the share's clock against ours.
    pub fn age(&self, folder: &str, name: &str) -> io::Result<Option<Duration>> {
        Ok(written(&self.path(folder, name)?).map(|time| time.elapsed().unwrap_or_default()))
    }

    /// The same by the share's clock alone, which a new file tells. Zero where that keeps only whole seconds.
    pub fn exact_age(&self, folder: &str, name: &str) -> io::Result<Duration> {
        let is_fine =
            |now: &SystemTime| now.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() > 0);
        let now = written(&self.draft(folder, b"")?.file).filter(is_fine);
        let times = now.zip(written(&self.path(folder, name)?));
        Ok(times.and_then(|(now, then)| now.duration_since(then).ok()).unwrap_or_default())
    }

    /// Returns whether the file is now gone.
    pub fn remove(&self, folder: &str, name: &str) -> io::Result<bool> {
        let removed = fs::remove_file(self.path(folder, name)?);
        self.is_gone(folder, removed)
    }

    /// Returns whether the file is now gone from its old place. It is removed if it cannot go to the new one.
    pub fn move_to(&self, folder: &str, name: &str, to_folder: &str, to_name: &str) -> io::Result<bool> {
        let moved = fs::rename(self.path(folder, name)?, self.path(to_folder, to_name)?);
        Ok(moved.is_ok() || self.remove(folder, name)?)
    }

    /// A file that is not found may only be out of reach, along with its folder.
    fn is_gone(&self, folder: &str, removed: io::Result<()>) -> io::Result<bool> {
        match removed {
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.path(folder, "")?.metadata().map(|_| true),
            removed => Ok(removed.is_ok()),
        }
    }

    /// Those that a crash left.
    pub fn remove_drafts(&self, folder: &str, names: &[String]) -> io::Result<()> {
        names.iter().filter(|name| name.starts_with(DRAFT)).try_for_each(|name| self.remove(folder, name).map(drop))
    }

    pub fn draft(&self, folder: &str, bytes: &[u8]) -> io::Result<Draft<'a>> {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("cannot write in {folder}: {error}"));
        // Opened the plain way, so that other accounts get the folder's usual rights to it.
        let create = |path: &Path| File::create_new(path);
        let mut file = tempfile::Builder::new().prefix(DRAFT).make_in(self.path(folder, "")?, create).map_err(named)?;
        for piece in bytes.chunks(1 << 20) {
            self.0.progress()?;
            file.write_all(piece).map_err(named)?;
        }
        Ok(Draft { health: self.0, file: file.into_temp_path() })
    }

    pub fn publish(&self, folder: &str, name: &str, bytes: &[u8]) -> io::Result<bool> {
        self.draft(folder, bytes)?.publish(name)
    }
}

impl Draft<'_> {
    /// Makes the file appear whole, in one step. Returns `false`, and changes nothing, if the name is taken.
    pub fn publish(self, name: &str) -> io::Result<bool> {
        self.health.progress()?;
        let path = self.file.with_file_name(name);
        match self.file.persist_noclobber(path) {
            Ok(()) => Ok(true),
            Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(refused) => Err(refused.error),
        }
    }
}

fn written(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
