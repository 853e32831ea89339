//! An XML element that can be changed and written again, with one fixed prefix for each namespace.

use roxmltree::Node;

use crate::Error;
use crate::address::Area;
use crate::book::package::Package;

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n";
pub const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
/// The prefix of every namespace that is not listed here.
const FOREIGN: &str = "other:";
/// Each prefix, how its namespace ends in a strict file, and its usual namespace.
const SPACES: [(&str, &str, &str); 7] = [
    ("", "spreadsheetml/main", "http://schemas.openxmlformats.org/spreadsheetml/2006/main"),
    ("r:", "officeDocument/relationships", RELATIONSHIPS),
    ("a:", "drawingml/main", "http://schemas.openxmlformats.org/drawingml/2006/main"),
    ("xdr:", "drawingml/spreadsheetDrawing", "http://schemas.openxmlformats.org/drawingml/2006/spreadsheetDrawing"),
    ("x14:", "2009/9/main", "http://schemas.microsoft.com/office/spreadsheetml/2009/9/main"),
    ("xm:", "excel/2006/main", "http://schemas.microsoft.com/office/excel/2006/main"),
    (FOREIGN, "urn:other", "urn:other"),
];

/// No part of a workbook mixes text and elements, so it has one or the other.
#[derive(Clone, Default)]
pub struct Tag {
    pub prefix: &'static str,
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Tag>,
    pub text: String,
}

fn prefix(namespace: Option<&str>) -> &'static str {
    let Some(namespace) = namespace else { return "" };
    let known = SPACES.iter().find(|(_, strict, usual)| namespace == *usual || namespace.ends_with(strict));
    known.map_or(FOREIGN, |space| space.0)
}

impl Tag {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// An element that counts its children, unless there are none.
    pub fn list(name: &str, items: Vec<Self>) -> Option<Self> {
        (!items.is_empty()).then(|| Self::new(name).with("count", items.len()).holding(items))
    }

    pub fn holding(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// A copy with no children, and of its attributes only these, which have spaces between them.
    pub fn only(&self, names: &str) -> Self {
        let kept = self.attributes.iter().filter(|(name, _)| names.split(' ').any(|known| known == name));
        Self { prefix: self.prefix, attributes: kept.cloned().collect(), ..Self::new(&self.name) }
    }

    /// Removes such elements at any depth.
    pub fn prune(&mut self, is_dropped: &dyn Fn(&Self) -> bool) {
        self.visit(&mut |tag| tag.children.retain(|child| !is_dropped(child)));
    }

    /// Changes this element, and then all inside it.
    pub fn visit(&mut self, change: &mut dyn FnMut(&mut Self)) {
        change(self);
        self.children.iter_mut().for_each(|child| child.visit(change));
    }

    pub fn read(package: &mut Package, part: &str) -> Result<Self, Error> {
        package.with(part, Self::copy)
    }

    /// It recurses, as deep as `book::xml` lets a part nest.
    pub fn copy(node: Node) -> Self {
        let own = prefix(node.tag_name().namespace());
        let attribute = |attribute: roxmltree::Attribute| {
            let prefix = match attribute.namespace() {
                Some(roxmltree::NS_XML_URI) => "xml:",
                other => Some(prefix(other)).filter(|prefix| *prefix != FOREIGN)?,
            };
            // A strict drawing says `50%` where the usual kind counts thousandths of a percent.
            let percent = attribute.value().strip_suffix('%').filter(|_| own == "a:");
            let share =
                percent.and_then(|number| number.parse::<f64>().ok()).map(|it| (it * 1000.0).round().to_string());
            Some((format!("{prefix}{}", attribute.name()), share.unwrap_or_else(|| attribute.value().into())))
        };
        let children: Vec<_> = node.children().filter(Node::is_element).map(Self::copy).collect();
        Self {
            prefix: own,
            name: node.tag_name().name().into(),
            attributes: node.attributes().filter_map(attribute).collect(),
            text: node.text().filter(|_| children.is_empty()).unwrap_or_default().into(),
            children,
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.trim().parse().ok()
    }

    pub fn area(&self, name: &str) -> Option<Area> {
        Area::parse(self.get(name)?)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.unset(&[name]);
        self.attributes.push((name.into(), value.to_string()));
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.set(name, value);
        self
    }

    pub fn unset(&mut self, names: &[&str]) {
        self.attributes.retain(|(name, _)| !names.contains(&name.as_str()));
    }

    pub fn all<'t>(&'t self, name: &'t str) -> impl Iterator<Item = &'t Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn child_mut(&mut self, name: &str) -> Option<&mut Self> {
        self.children.iter_mut().find(|child| child.name == name)
    }

    /// This element and all inside it.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || waiting.pop().inspect(|tag| waiting.extend(tag.children.iter().rev())))
    }

    /// The cells that a conditional format or a validation covers, in the old spelling or the extended one.
    pub fn covered(&self) -> Vec<Area> {
        let list = self.get("sqref").or_else(|| Some(&self.child("sqref")?.text));
        list.unwrap_or_default().split_whitespace().filter_map(Area::parse).collect()
    }

    /// The text of each formula in a conditional format or a validation.
    pub fn formulas(&mut self) -> Vec<&mut String> {
        match self.name.as_str() {
            "formula" | "formula1" | "formula2" | "f" if self.children.is_empty() => vec![&mut self.text],
            "cfvo" if self.children.is_empty() => {
                self.attributes.iter_mut().filter(|(name, _)| name == "val").map(|(_, value)| value).collect()
            }
            _ => self.children.iter_mut().flat_map(Self::formulas).collect(),
        }
    }

    /// This element as a whole part.
    pub fn document(&self) -> Vec<u8> {
        let mut root = self.clone();
        let uses = |prefix| {
            let has = |tag: &Self| tag.attributes.iter().any(|(name, _)| name.starts_with("r:"));
            self.descendants().any(|tag| tag.prefix == prefix || prefix == "r:" && has(tag))
        };
        for (prefix, _, namespace) in SPACES.iter().filter(|space| self.get("xmlns").is_none() && uses(space.0)) {
            root.set(format!("xmlns:{prefix}").trim_end_matches(':'), namespace);
        }
        let mut out = DECLARATION.as_bytes().to_vec();
        root.write(&mut out);
        out
    }

    /// The start of a part that is too large to be held as a tree.
    pub fn opening(name: &str) -> Vec<u8> {
        format!("{DECLARATION}<{name} xmlns=\"{}\" xmlns:r=\"{RELATIONSHIPS}\">", SPACES[0].2).into_bytes()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        put(out, ["<", self.prefix, &self.name]);
        for (name, value) in &self.attributes {
            put(out, [" ", name, "=\""]);
            escape(value, out);
            out.push(b'"');
        }
        if self.children.is_empty() && self.text.is_empty() {
            return put(out, ["/>"]);
        }
        out.push(b'>');
        escape(&self.text, out);
        self.children.iter().for_each(|child| child.write(out));
        put(out, ["</", self.prefix, &self.name, ">"]);
    }
}

#[inline]
pub fn put<const N: usize>(out: &mut Vec<u8>, texts: [&str; N]) {
    texts.iter().for_each(|text| out.extend_from_slice(text.as_bytes()));
}

/// Writes text that XML can hold, as content or in a quoted attribute.
#[inline]
pub fn escape(text: impl AsRef<[u8]>, out: &mut Vec<u8>) {
    let mut rest = text.as_ref();
    while let Some(index) = rest.iter().position(|byte| matches!(byte, b'<' | b'>' | b'&' | b'"' | ..0x20)) {
        out.extend_from_slice(&rest[..index]);
        match rest[index] {
            b'<' => put(out, ["&lt;"]),
            b'>' => put(out, ["&gt;"]),
            b'&' => put(out, ["&amp;"]),
            b'"' => put(out, ["&quot;"]),
            byte => put(out, ["&#", itoa::Buffer::new().format(byte), ";"]),
        }
        rest = &rest[index + 1..];
    }
    out.extend_from_slice(rest);
}
