//! A second copy of the number reservation, in a plain file beside the store. It shows when the store has lost data,
//! keeps numbers from repeating if the store is replaced, and is locked so that one coordinator uses the folder.

use anyhow::{Context, Result, bail};
use std::fs::{File, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::Path;

pub struct Mark(File);

impl Mark {
    pub fn open(data: &Path) -> Result<(Self, u64)> {
        let path = data.join("reserved-numbers");
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another coordinator is using this data folder");
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let reserved = if bytes.is_empty() { Ok(0) } else { String::from_utf8_lossy(&bytes).trim().parse() };
        let damaged = || format!("{} is damaged. Delete it, and it is made again from the store", path.display());
        Ok((Self(file), reserved.with_context(damaged)?))
    }

    /// One write of a fixed length, inside one sector, so that it cannot be torn.
    pub fn set(&mut self, reserved: u64) -> Result<()> {
        self.0.rewind()?;
        self.0.write_all(format!("{reserved:020}\n").as_bytes())?;
        Ok(self.0.sync_all()?)
    }
}
