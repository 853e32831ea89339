//! Names a file so that two nodes can tell whether they mean the same one.

use ring::digest::{SHA256, digest};
use std::{fs, path::Path};

/// Words for the machine and the file, such as `/srv/Sales/data.db on web1 (3fa9c2d1)`. The file need not exist yet.
pub fn place_of(file: &Path) -> String {
    let in_folder = || Some(fs::canonicalize(file.parent()?).ok()?.join(file.file_name()?));
    let path = fs::canonicalize(file).ok().or_else(in_folder).unwrap_or_else(|| file.into());
    // Two machines may both be "localhost". The id itself is confidential, so only a digest of it is shown.
    let id = ["/etc/machine-id", "/var/lib/dbus/machine-id"].into_iter().find_map(|file| fs::read(file).ok());
    let id = id.map(|id| format!(" ({})", hex::encode(&digest(&SHA256, &[b"a2z", &id[..]].concat()).as_ref()[..4])));
    format!("{} on {}{}", path.display(), gethostname::gethostname().to_string_lossy(), id.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_spellings_of_a_file_are_one_place() {
        let place = |path: &str| place_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join(path));
        assert_eq!(place("src/../Cargo.toml"), place("Cargo.toml"));
        assert_eq!(place("src/../not-yet.db"), place("not-yet.db"));
        assert_ne!(place("src/not-yet.db"), place("not-yet.db"));
    }
}
