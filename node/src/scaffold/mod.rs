//! `a2z new`: writes a project for a database's table, or drafts one from an XCute template.

mod sheets;
mod sql;
mod table;
mod url;
mod xcute;

pub use table::from_table;
pub use xcute::from_xcute;

use crate::manifest;
use a2z_protocol::ProjectName;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

/// A project's folder that is not there yet.
struct Folder {
    path: PathBuf,
    name: String,
}

impl Folder {
    fn new(path: &Path) -> Result<Self> {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.parse::<ProjectName>()?;
        ensure!(path.symlink_metadata().is_err(), "{} already exists, and is left as it is", path.display());
        Ok(Self { path: path.into(), name: name.into() })
    }

    fn parent(&self) -> &Path {
        self.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
    }

    /// Returns the first lines of what the user is told.
    fn write(&self, extension: &str, workbook: &[u8], manifest: &str) -> Result<String> {
        let cannot = || format!("cannot write {}", self.path.display());
        fs::create_dir_all(self.parent()).and_then(|()| fs::create_dir(&self.path)).with_context(cannot)?;
        let files = [format!("{}.{extension}", self.name), manifest::FILE.into()].map(|name| self.path.join(name));
        let written = fs::write(&files[0], workbook).and_then(|()| fs::write(&files[1], manifest));
        // Half a project would be in the way of the next try.
        written.inspect_err(|_| drop(fs::remove_dir_all(&self.path))).with_context(cannot)?;
        Ok(format!("Wrote {} and {}.\n", files[0].display(), files[1].display()))
    }

    /// As it is typed in a command.
    fn argument(&self) -> String {
        let path = self.path.display().to_string();
        if path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) { path } else { format!("\"{path}\"") }
    }
}

fn section(heading: &str, lines: &[String]) -> String {
    let list: String = lines.iter().map(|line| format!("  - {line}\n")).collect();
    if list.is_empty() { list } else { format!("\n{heading}:\n{list}") }
}

/// A TOML string, in the form that is easiest to edit.
fn string(text: &str) -> String {
    if text.contains('\n') && !text.contains("'''") && !text.contains(|c: char| c.is_control() && c != '\n') {
        return format!("'''\n{text}\n'''");
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", c as u32),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.into() } else { string(&name.replace('\n', " ")) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_comes_back_from_toml(text in "['\"\\\\\n\r\t\u{7f}a表 ]{0,12}") {
            let read: HashMap<String, String> = toml::from_str(&format!("v = {}", super::string(&text))).unwrap();
            assert!(read["v"] == text || read["v"] == text + "\n");
        }
    }
}
