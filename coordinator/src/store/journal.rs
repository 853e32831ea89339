//! The writes that have been sent since the last group was stored, in a plain file beside the store. An append outlasts
//! a kill just as sled's flush does, but does not wait for the disk.

use crate::cluster::RequestView;
use a2z_protocol::codec;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

pub struct Journal {
    file: File,
    is_empty: bool,
}

impl Journal {
    /// An entry that was cut short ends the list. Its request was never sent.
    pub fn open(data: &Path) -> io::Result<(Self, Vec<RequestView>)> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(data.join("recent-writes"))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut rest = &bytes[..];
        let entries = std::iter::from_fn(|| {
            let (length, after) = rest.split_first_chunk()?;
            let entry;
            (entry, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            codec::decode::<Vec<RequestView>>(entry).ok()
        });
        Ok((Self { file, is_empty: bytes.is_empty() }, entries.flatten().collect()))
    }

    pub fn append(&mut self, requests: &[RequestView]) -> io::Result<()> {
        let entry = codec::encode(&requests);
        self.is_empty = false;
        self.file.write_all(&[&(entry.len() as u32).to_le_bytes(), &entry[..]].concat())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_empty, true) {
            self.file.set_len(0)?;
            self.file.rewind()?;
        }
        Ok(())
    }
}
