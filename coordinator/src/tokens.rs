//! The token files in the data folder. Each token opens only its own door.

use a2z_protocol::Token;
use anyhow::{Context, Result, ensure};
use std::{io::Write, path::Path};

/// Keys are derived from a token, so a short one could be guessed from recorded traffic.
const SHORTEST: usize = 16;

pub struct Tokens {
    pub node: Token,
    pub cgi: Token,
    pub admin: Token,
    pub metrics: Token,
}

impl Tokens {
    /// Creates those that are missing.
    pub fn open(data: &Path) -> Result<Self> {
        let open = |name| {
            let path = data.join(name);
            if !path.exists() {
                create(data, &path).with_context(|| format!("cannot create {}", path.display()))?;
            }
            let token = Token::read(&path)?;
            ensure!(token.expose().len() >= SHORTEST, "{} needs {SHORTEST} characters or more", path.display());
            Ok(token)
        };
        let (node, cgi) = (open("node-token")?, open("cgi-token")?);
        Ok(Self { node, cgi, admin: open("admin-token")?, metrics: open("metrics-token")? })
    }
}

/// The file appears whole, and readable by its owner alone.
fn create(data: &Path, path: &Path) -> Result<()> {
    // On Unix a temporary file is made with mode 600.
    let mut file = tempfile::NamedTempFile::new_in(data)?;
    #[cfg(windows)]
    {
        // S-1-3-4 is the file's owner, whatever the language of Windows. S-1-5-32-544 is the administrators, who
        // must copy out the tokens that a service makes.
        let rights = ["/inheritance:r", "/grant:r", "*S-1-3-4:F", "*S-1-5-32-544:F"];
        let output = std::process::Command::new("icacls").arg(file.path()).args(rights).output()?;
        ensure!(output.status.success(), "icacls could not restrict the file to its owner");
    }
    writeln!(file, "{}", Token::generate().expose())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(())
}
