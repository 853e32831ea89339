//! Short ways to walk SpreadsheetML. Namespaces are ignored, so strict and transitional files read alike.

use std::str::FromStr;

use roxmltree::{Document, Node, ParsingOptions};

use crate::Error;
use crate::limits::MAX_XML_NODES;

/// Levels of elements. The parser takes stack for each, and Excel's own files stay under 30.
const MAX_XML_DEPTH: usize = 100;

pub fn parse<'a>(text: &'a str, part: &str) -> Result<Document<'a>, Error> {
    if is_too_deep(text) {
        return Err(Error::limit("levels of XML", MAX_XML_DEPTH).at(part));
    }
    let options = ParsingOptions { nodes_limit: MAX_XML_NODES as u32, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|error| match error {
        roxmltree::Error::NodesLimitReached => Error::limit("XML nodes", MAX_XML_NODES).at(part),
        error => Error::invalid(format!("the workbook is damaged: {error}")).at(part),
    })
}

/// Counts open tags as the parser will. Whatever is malformed is left for the parser to report.
fn is_too_deep(mut rest: &str) -> bool {
    let mut depth = 0_usize;
    while let Some((_, tag)) = rest.split_once('<') {
        let opaque = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
        if let Some((inside, end)) = opaque.iter().find_map(|(start, end)| Some((tag.strip_prefix(start)?, end))) {
            rest = inside.split_once(end).map_or("", |(_, after)| after);
            continue;
        }
        let mut quote = None;
        let closes = |byte: u8| {
            match quote {
                None if matches!(byte, b'"' | b'\'') => quote = Some(byte),
                Some(open) if open == byte => quote = None,
                _ => {}
            }
            quote.is_none() && byte == b'>'
        };
        let Some(end) = tag.bytes().position(closes) else { break };
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag[..end].ends_with('/') {
            depth += 1;
        }
        if depth > MAX_XML_DEPTH {
            return true;
        }
        rest = &tag[end..];
    }
    false
}

pub trait Element<'a>: Copy {
    fn all(self, name: &'static str) -> impl Iterator<Item = Self>;
    fn attr(self, name: &str) -> Option<&'a str>;

    fn child(self, name: &'static str) -> Option<Self> {
        self.all(name).next()
    }

    /// The items of a list such as `<fonts><font/>…</fonts>`.
    fn list(self, list: &'static str, item: &'static str) -> impl Iterator<Item = Self> {
        self.all(list).flat_map(move |list| list.all(item))
    }

    fn parsed<T: FromStr>(self, name: &str) -> Option<T> {
        self.attr(name)?.trim().parse().ok()
    }

    /// A length, which no sound file makes negative or larger than this.
    fn size(self, name: &str) -> Option<f64> {
        self.parsed(name).filter(|size| (0.0..=1000.0).contains(size))
    }

    fn flag(self, name: &str) -> bool {
        matches!(self.attr(name), Some("1" | "true"))
    }

    /// For a flag that is on unless it says otherwise.
    fn is_off(self, name: &str) -> bool {
        matches!(self.attr(name), Some("0" | "false"))
    }
}

impl<'a> Element<'a> for Node<'a, '_> {
    fn all(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.tag_name().name() == name)
    }

    fn attr(self, name: &str) -> Option<&'a str> {
        self.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
    }
}

/// Undoes the `_x000D_` spelling of characters that XML cannot hold.
pub fn unescape(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once("_x") {
        out.push_str(before);
        let code = rest.get(..5).and_then(|code| u32::from_str_radix(code.strip_suffix('_')?, 16).ok());
        text = match code.and_then(char::from_u32) {
            Some(c) => {
                out.push(c);
                &rest[5..]
            }
            None => {
                out.push_str("_x");
                rest
            }
        };
    }
    out + text
}
