//! A style sheet of only the styles that shown cells use, since even a number format or a style's name can tell.

use std::collections::HashMap;

use crate::Error;
use crate::book::Workbook;
use crate::download::disguise::formatted;
use crate::download::tag::Tag;
use crate::value::Value;

/// Excel's own limit on cell styles.
const MAX_STYLES: usize = 65_490;
/// The first number format that is not built in.
const FIRST_CUSTOM: usize = 164;

/// A cell's style, and its twins for values that the page shows in a way of their own.
#[derive(Clone, Copy)]
pub struct Variants {
    pub plain: u32,
    /// For a database date in a cell with no format: the day, the time, and both.
    pub dates: [u32; 3],
    /// For an integer that General would show with an exponent.
    pub digits: u32,
    /// For text that must stay text even when the cell is edited.
    pub quoted: u32,
}

/// Distinct elements, in the order of their first use.
#[derive(Default)]
struct List {
    items: Vec<Tag>,
    places: HashMap<Vec<u8>, usize>,
}

impl List {
    fn place(&mut self, item: Tag) -> usize {
        let mut key = Vec::new();
        item.write(&mut key);
        *self.places.entry(key).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}

pub struct Styles<'a> {
    book: &'a Workbook,
    source: Tag,
    codes: List,
    /// Fonts, fills and borders.
    parts: [List; 3],
    cells: List,
    differences: List,
    known: HashMap<(usize, bool), Variants>,
}

const PARTS: [(&str, &str); 3] = [("fonts", "fontId"), ("fills", "fillId"), ("borders", "borderId")];

/// Other programs leave out a colour's opacity and put a font's settings in any order. Strict files rename the sides.
fn standardise(tag: &mut Tag) {
    const ORDER: &str = "b i strike condense extend outline shadow u vertAlign sz color name family charset scheme";
    if let Some(colour) = tag.get("rgb").filter(|colour| colour.len() == 6) {
        tag.set("rgb", format!("FF{colour}"));
    }
    match tag.name.as_str() {
        "font" => tag.children.sort_by_key(|child| ORDER.split(' ').position(|name| name == child.name)),
        "start" => tag.name = "left".into(),
        "end" => tag.name = "right".into(),
        _ => {}
    }
}

impl<'a> Styles<'a> {
    pub fn new(book: &'a Workbook, mut source: Tag) -> Self {
        source.prune(&|tag| tag.name == "extLst");
        source.visit(&mut standardise);
        let (codes, parts, cells, differences, known) = Default::default();
        let mut styles = Self { book, source, codes, parts, cells, differences, known };
        // Excel takes the first two fills to be these, whatever the file says.
        for pattern in ["none", "gray125"] {
            styles.parts[1].place(Tag::new("fill").holding([Tag::new("patternFill").with("patternType", pattern)]));
        }
        // Column widths are counted in the first font.
        styles.parts[0].place(styles.item("fonts", 0).unwrap_or_else(|| Tag::new("font")));
        styles.parts[2].place(Tag::new("border"));
        styles.variants(0, false);
        styles
    }

    fn item(&self, list: &str, index: usize) -> Option<Tag> {
        self.source.child(list)?.children.get(index).cloned()
    }

    fn code(&mut self, code: &str) -> usize {
        FIRST_CUSTOM + self.codes.place(Tag::new("numFmt").with("formatCode", code))
    }

    pub fn plain(&mut self, style: usize) -> u32 {
        self.variants(style, false).plain
    }

    /// Twins are made only for a cell whose value `varies`.
    pub fn variants(&mut self, style: usize, varies: bool) -> Variants {
        if let Some(known) = self.known.get(&(style, varies)) {
            return *known;
        }
        let (own, book) = (self.cell_style(style), self.book);
        let plain = self.cells.place(own.clone()) as u32;
        let mut variants = Variants { plain, dates: [plain; 3], digits: plain, quoted: plain };
        if varies {
            let shown = |value| formatted(&book.style(style).format, book.calendar, value);
            if shown(Value::Date(1.5)) != shown(Value::Number(1.5)) {
                let codes = ["yyyy/m/d", "h:mm:ss", "yyyy/m/d h:mm:ss"].map(|code| self.code(code));
                variants.dates = codes.map(|id| self.cells.place(own.clone().with("numFmtId", id)) as u32);
            }
            if shown(Value::Integer(100_000_000_000)) == "100000000000" {
                variants.digits = self.cells.place(own.clone().with("numFmtId", 1)) as u32;
            }
            variants.quoted = self.cells.place(own.with("quotePrefix", 1)) as u32;
        }
        self.known.insert((style, varies), variants);
        variants
    }

    fn cell_style(&mut self, style: usize) -> Tag {
        let old = self.item("cellXfs", style).or_else(|| self.item("cellXfs", 0)).unwrap_or_default();
        let id = old.number("numFmtId").unwrap_or(0);
        let codes = self.source.child("numFmts").map_or(&[][..], |list| &list.children);
        let code =
            codes.iter().find(|code| code.number("numFmtId") == Some(id)).and_then(|code| code.get("formatCode"));
        let built_in = Some(id as usize).filter(|id| *id < FIRST_CUSTOM).unwrap_or(0);
        let id = code.map(String::from).map_or(built_in, |code| self.code(&code));
        let mut new = Tag::new("xf").with("numFmtId", id).with("xfId", 0);
        for (index, (list, attribute)) in PARTS.into_iter().enumerate() {
            let part = self.item(list, old.number(attribute).unwrap_or(0) as usize);
            new.set(attribute, part.map_or(0, |part| self.parts[index].place(part)));
        }
        for aspect in ["NumberFormat", "Font", "Fill", "Border", "Alignment"] {
            new.set(&format!("apply{aspect}"), 1);
        }
        new.holding(old.child("alignment").cloned())
    }

    /// The new number of a conditional format's style, which an extended rule holds itself.
    pub fn difference(&mut self, rule: &Tag) -> Option<usize> {
        let mut style = rule.child("dxf").cloned().or_else(|| self.item("dxfs", rule.number("dxfId")? as usize))?;
        style.prefix = "";
        if let Some(format) = style.child_mut("numFmt") {
            let id = self.code(format.get("formatCode").unwrap_or("General"));
            format.set("numFmtId", id);
        }
        Some(self.differences.place(style))
    }

    pub fn finish(mut self) -> Result<Tag, Error> {
        if self.cells.items.len() > MAX_STYLES {
            return Err(Error::limit("cell styles in a download", MAX_STYLES));
        }
        self.codes.items.iter_mut().zip(FIRST_CUSTOM..).for_each(|(code, id)| code.set("numFmtId", id));
        let base = ["numFmtId", "fontId", "fillId", "borderId"].iter().fold(Tag::new("xf"), |tag, id| tag.with(id, 0));
        let normal = Tag::new("cellStyle").with("name", "Normal").with("xfId", 0).with("builtinId", 0);
        let mut lists = vec![("numFmts", self.codes.items)];
        lists.extend(PARTS.iter().zip(self.parts).map(|(names, list)| (names.0, list.items)));
        lists.extend([("cellStyleXfs", vec![base]), ("cellXfs", self.cells.items), ("cellStyles", vec![normal])]);
        lists.push(("dxfs", self.differences.items));
        let palette = self.source.child("colors").and_then(|colours| colours.child("indexedColors")).cloned();
        let lists = lists.into_iter().filter_map(|(name, items)| Tag::list(name, items));
        Ok(Tag::new("styleSheet").holding(lists).holding(palette.map(|palette| Tag::new("colors").holding([palette]))))
    }
}
