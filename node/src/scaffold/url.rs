//! Turns the `--database` that was typed into the one for `project.toml`: no password, and paths from the new folder.

use super::Folder;
use anyhow::Result;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

/// Also gives the environment variable that now stands for the password.
pub fn for_project(url: &str, folder: &Folder) -> Result<(String, Option<String>)> {
    let url = url.trim();
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    if scheme.eq_ignore_ascii_case("sqlite") {
        return Ok((format!("sqlite:{}", moved(rest.trim_start_matches("//"), folder)?), None));
    }
    let letters: String = folder.name.chars().filter(char::is_ascii_alphanumeric).collect();
    let prefix = letters.trim_start_matches(|c: char| c.is_ascii_digit()).to_ascii_uppercase();
    let variable = format!("{prefix}_DB_PASSWORD").trim_start_matches('_').to_owned();
    let hidden = without_password(url, &variable);
    let variable = (hidden != url).then_some(variable);
    let Some((before, after)) = hidden.split_once("sslrootcert=").filter(|_| rest.starts_with("//")) else {
        return Ok((hidden, variable));
    };
    let (file, later) = after.split_at(after.find('&').unwrap_or(after.len()));
    Ok((format!("{before}sslrootcert={}{later}", moved(file, folder)?), variable))
}

fn without_password(url: &str, variable: &str) -> String {
    let places = match url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("odbc:")) {
        true => odbc_passwords(url),
        false => url_password(url).into_iter().collect(),
    };
    let mut hidden = url.to_owned();
    for place in places.into_iter().rev() {
        let password = url[place.clone()].trim();
        let is_variable = password.starts_with("${") && password.find('}') == Some(password.len() - 1);
        if !password.is_empty() && !is_variable {
            hidden.replace_range(place, &format!("${{{variable}}}"));
        }
    }
    hidden
}

fn url_password(url: &str) -> Option<Range<usize>> {
    let (start, end) = (url.find("://")? + 3, url.rfind('@')?);
    Some(start + url.get(start..end)?.find(':')? + 1..end)
}

/// A value in braces may hold semicolons, and doubles its closing braces.
fn odbc_passwords(url: &str) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), "odbc:".len());
    while let Some(equals) = url[at..].find('=') {
        let (name, start) = (url[at..at + equals].to_ascii_lowercase(), at + equals + 1);
        at = start;
        if url[start..].trim_start().starts_with('{') {
            at += url[start..].replace("}}", "  ").find('}').unwrap_or(url.len() - start);
        }
        at += url[at..].find(';').unwrap_or(url.len() - at);
        if ["pwd", "password", "secret", "token"].iter().any(|word| name.trim_end().ends_with(word)) {
            found.push(start..at);
        }
    }
    found
}

/// A path from the working folder, as one from the project's.
fn moved(path: &str, folder: &Folder) -> Result<String> {
    if Path::new(path).is_absolute() || path.contains("${") {
        return Ok(path.into());
    }
    // `..` leads out of where a folder really is, so links must be followed first.
    std::fs::create_dir_all(folder.parent())?;
    let (from, to) = (folder.parent().canonicalize()?.join(&folder.name), Path::new(path).canonicalize()?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(to.components().skip(shared)).collect();
    // Forward slashes let the project be copied between Windows and Linux.
    Ok(if shared == 0 {
        to.display().to_string()
    } else {
        way.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_password_is_replaced() {
        for (typed, written) in [
            ("postgres://u:p@s:s/w@h:1/d", "postgres://u:${V}@h:1/d"),
            ("mysql://u@h:1/d", "mysql://u@h:1/d"),
            ("mysql://u:${MINE}@h/d", "mysql://u:${MINE}@h/d"),
            ("mysql://u:${A}b@h/d", "mysql://u:${V}@h/d"),
            ("${URL}", "${URL}"),
            ("ODBC:Driver={a;b};PWD={x;}}=y};Uid=u", "ODBC:Driver={a;b};PWD=${V};Uid=u"),
            ("odbc:DSN=売上; Password = x", "odbc:DSN=売上; Password =${V}"),
            ("odbc:Pwd=${MINE};DSN=a", "odbc:Pwd=${MINE};DSN=a"),
        ] {
            assert_eq!(super::without_password(typed, "V"), written);
        }
    }
}
