//! Finds where a cell's `HYPERLINK` leads. The function's own value is only the text that is shown.

use std::fmt::Write;

use crate::book::{BUTTON, safe_link};
use crate::{Phrase, Settings};

/// Excel nests functions no deeper.
const MAX_DEPTH: usize = 64;

/// Where a link or a button leads. Only the template's own words can make a button, add a parameter or ask for a save.
pub fn address(phrase: &Phrase, settings: &Settings) -> Option<String> {
    let shape = phrase.shape.trim_start();
    let is_button = shape.starts_with(BUTTON);
    let text = phrase.spell(|value, text| {
        let (_, pair) = text.rsplit_once(['?', '&', ';', ':']).unwrap_or_default();
        let is_parameter = is_button || pair.contains('=') && text.contains('?');
        for letter in value.chars() {
            // A percent sign stays, so that a value may have been encoded already.
            let is_reserved = is_parameter && (letter.is_ascii_control() || "&;#+= ".contains(letter));
            let _ = if is_reserved { write!(text, "%{:02X}", letter as u8) } else { text.write_char(letter) };
        }
    });
    if saves(&text) && !saves(shape) {
        return None;
    }
    let text = if is_button { text.trim() } else { safe_link(&text)? };
    let Some(query) = text.strip_prefix('?') else { return Some(text.into()) };
    let has = |name: &str| {
        query.split('&').any(|pair| pair.split('=').next().is_some_and(|it| it.eq_ignore_ascii_case(name)))
    };
    let project = settings.project.as_ref().filter(|_| !has("P")).map(|pair| format!("{pair}&"));
    // The browser encodes it as the page is, whatever the site's own Charset.
    let charset = (!query.is_ascii() && !has("_charset_")).then_some("_charset_=UTF-8&");
    Some(format!("?{}{}{query}", project.unwrap_or_default(), charset.unwrap_or_default()))
}

pub fn saves(address: &str) -> bool {
    const VERB: &[u8] = b"readreport";
    let has_verb = |bytes: &[u8]| bytes.windows(VERB.len()).any(|word| word.eq_ignore_ascii_case(VERB));
    has_verb(&std::borrow::Cow::from(percent_encoding::percent_decode_str(address)))
}

/// A formula for the address that this one links to, which gives empty text where it links nowhere.
pub fn target_formula(formula: &str) -> Option<String> {
    target(formula.trim_start_matches(['=', '+']), 0)
}

fn target(formula: &str, depth: usize) -> Option<String> {
    let (name, rest) = formula.trim().split_once('(').filter(|_| depth < MAX_DEPTH)?;
    let name = name.trim_start_matches("_xlfn.").to_ascii_uppercase();
    let is_result: fn(usize, usize) -> bool = match name.as_str() {
        "" | "IFERROR" | "IFNA" => |_, _| true,
        "IF" | "CHOOSE" => |index, _| index > 0,
        "IFS" => |index, _| index % 2 == 1,
        "SWITCH" => |index, count| index > 0 && (index % 2 == 0 || index + 1 == count),
        "HYPERLINK" => return arguments(rest)?.first().map(|address| format!("({address})")),
        _ => return None,
    };
    let given = arguments(rest)?;
    let mut links = false;
    let mut part = |(index, text): (usize, &&str)| {
        if !is_result(index, given.len()) {
            return text.to_string();
        }
        target(text, depth + 1).inspect(|_| links = true).unwrap_or_else(|| "\"\"".into())
    };
    let parts: Vec<_> = given.iter().enumerate().map(&mut part).collect();
    links.then(|| match (name.strip_prefix("IF"), &parts[..]) {
        // The error may be in the text alone, so the test stays on the whole argument.
        (Some(kind @ ("ERROR" | "NA")), [sound, failed]) => format!("IF(IS{kind}({}),{failed},{sound})", given[0]),
        _ => format!("{name}({})", parts.join(",")),
    })
}

/// The arguments in what follows an opening bracket, if its partner ends the text.
fn arguments(text: &str) -> Option<Vec<&str>> {
    let (mut found, mut start, mut depth, mut quote) = (Vec::new(), 0, 0_usize, None);
    let inside = text.strip_suffix(')')?;
    for (index, letter) in inside.char_indices() {
        match (quote, letter) {
            (Some(open), _) => quote = (letter != open).then_some(open),
            (_, '"' | '\'') => quote = Some(letter),
            (_, '(' | '{' | '[') => depth += 1,
            (_, ')' | '}' | ']') => depth = depth.checked_sub(1)?,
            (_, ',') if depth == 0 => found.push(&inside[std::mem::replace(&mut start, index + 1)..index]),
            _ => {}
        }
    }
    found.push(&inside[start..]);
    Some(found)
}
