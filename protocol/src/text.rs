//! Text files as people save them.

use std::{fs, io, path::Path};

/// Decodes UTF-8, Shift_JIS or anything with a byte order mark.
pub fn decode(bytes: &[u8]) -> String {
    detect(bytes).decode(bytes).0.into_owned()
}

/// Only these two are in use, and a general detector takes Shift_JIS that begins with half-width kana for another.
pub fn detect(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    if str::from_utf8(bytes).is_ok() { encoding_rs::UTF_8 } else { encoding_rs::SHIFT_JIS }
}

/// An error names the file.
pub fn read(path: &Path) -> io::Result<String> {
    let named = |error: io::Error| io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()));
    Ok(decode(&fs::read(path).map_err(named)?))
}

/// Turns a full-width letter, digit or sign, as a Japanese keyboard types it, into ASCII.
pub fn half_width(c: char) -> char {
    match c {
        '！'..='～' => ((c as u32 - '！' as u32) as u8 + b'!').into(),
        _ => c,
    }
}

/// A number as it was typed, ready to be parsed.
pub fn plain_number(typed: &str) -> String {
    typed.trim().chars().map(half_width).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        let text = "sheet = \"ｻﾞｲｺ一覧表\"\r\n";
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let shift_jis = encoding_rs::SHIFT_JIS.encode(text).0.into_owned();
        for bytes in [text.into(), format!("\u{feff}{text}").into(), utf16, shift_jis] {
            assert_eq!(super::decode(&bytes), text);
        }
    }
}
