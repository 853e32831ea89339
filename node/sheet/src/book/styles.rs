//! Reads cell styles, each resolved to its own font, fill, borders, alignment and compiled number format.

use std::collections::HashMap;
use std::sync::Arc;

use roxmltree::Node;

use super::colours::{Colour, Colours};
use super::table_styles::{self, TableStyle};
use super::xml::Element;
use crate::Settings;
use crate::format::Format;

/// Excel allows no more.
const MAX_STYLES: usize = 65_536;
/// Stands in the text of [`Style::padded`] where the cell is filled with spaces.
pub const GAP: char = '\u{1}';

#[derive(Clone, Default)]
pub struct Style {
    pub font: Font,
    pub fill: Option<Colour>,
    /// Top, right, bottom, left.
    pub borders: [Option<Border>; 4],
    pub horizontal: Horizontal,
    pub vertical: Option<&'static str>,
    pub wrap: bool,
    pub shrink: bool,
    pub indent: u8,
    /// Characters stand one under another.
    pub stacked: bool,
    pub format: Arc<Format>,
    /// The format again, for an accounting format, whose sign stands at the cell's left edge.
    pub padded: Option<Arc<Format>>,
    /// Degrees anticlockwise, from -90 to 90.
    pub rotation: i16,
    /// Text is spread from the top of the cell to its bottom.
    pub spread: bool,
    /// What `fill` is the average of.
    pub texture: Option<Arc<Texture>>,
    /// Falling and rising.
    pub diagonals: [Option<Border>; 2],
    /// A request may set the cell.
    pub unlocked: bool,
}

pub enum Texture {
    /// Colours at shares of the way: along an angle clockwise from rightwards, or else outwards.
    Gradient { degrees: Option<f64>, stops: Vec<(f64, Colour)> },
    /// Lines that cross each of these directions, in degrees clockwise from upwards.
    Lines { angles: &'static [u16], pixels: u8, ink: Colour, paper: Colour },
}

/// What a conditional format or a table style changes in a cell.
#[derive(Clone, Default)]
pub struct Overlay {
    pub bold: Option<bool>,
    pub italic: Option<bool>,
    pub underline: Option<bool>,
    pub strike: Option<bool>,
    pub colour: Option<Colour>,
    pub fill: Option<Colour>,
    pub borders: [Option<Border>; 4],
    /// Between rows, and between columns.
    pub inside: [Option<Border>; 2],
    pub format: Option<Arc<Format>>,
}

/// The parts of the styles that sheets refer to while they are read.
pub(super) struct Styles<'a> {
    pub colours: Colours,
    pub overlays: Vec<Arc<Overlay>>,
    tables: HashMap<String, TableStyle>,
    settings: &'a Settings,
}

#[derive(Clone)]
pub struct Font {
    pub name: Option<Arc<str>>,
    pub points: f64,
    pub bold: bool,
    pub italic: bool,
    pub underline: bool,
    pub double_underline: bool,
    pub strike: bool,
    pub colour: Option<Colour>,
    /// `super` or `sub`.
    pub script: Option<&'static str>,
}

impl Font {
    pub(super) fn name(name: &str) -> Arc<str> {
        name.chars().take(64).collect::<String>().into()
    }
}

impl Default for Font {
    fn default() -> Self {
        let (bold, italic, underline, double_underline, strike) = Default::default();
        Self { name: None, points: 11.0, bold, italic, underline, double_underline, strike, colour: None, script: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Border {
    pub pixels: u8,
    pub line: &'static str,
    pub colour: Colour,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Horizontal {
    #[default]
    General,
    Left,
    Centre,
    /// Centred over the empty cells to its right that have the same setting.
    CentreAcross,
    Right,
    Justify,
    Distributed,
}

impl Style {
    /// Whether an empty cell of this style shows anything.
    pub fn is_visible(&self) -> bool {
        self.fill.is_some() || self.borders.iter().chain(&self.diagonals).any(Option::is_some)
    }
}

impl<'a> Styles<'a> {
    pub fn new(colours: Colours, settings: &'a Settings) -> Self {
        Self { colours, overlays: Vec::new(), tables: HashMap::new(), settings }
    }

    /// Gives the styles of cells, and keeps the rest.
    pub fn read(&mut self, root: Node) -> Vec<Style> {
        self.colours.read_palette(root);
        self.overlays = root.list("dxfs", "dxf").take(MAX_STYLES).map(|node| Arc::new(self.overlay(node))).collect();
        self.tables = table_styles::custom(root, &self.overlays);
        let colours = &self.colours;
        let fonts: Vec<_> = root.list("fonts", "font").map(|node| font(node, colours)).collect();
        let fills: Vec<_> = root.list("fills", "fill").map(|node| fill(node, colours).unzip()).collect();
        let lines = |node: Node| {
            let diagonal = |way| border(node.child("diagonal").filter(|_| node.flag(way))?, colours);
            (sides(node, colours), ["diagonalDown", "diagonalUp"].map(diagonal))
        };
        let borders: Vec<_> = root.list("borders", "border").map(lines).collect();
        let codes: HashMap<u32, &str> = root
            .list("numFmts", "numFmt")
            .filter_map(|node| node.parsed("numFmtId").zip(node.attr("formatCode")))
            .collect();
        let mut formats = HashMap::new();
        let style = |node: Node| {
            let index = |name| node.parsed::<usize>(name).unwrap_or(0);
            let (format, padded) = formats.entry(node.parsed("numFmtId").unwrap_or(0)).or_insert_with_key(|id| {
                let (code, format) = (codes.get(id).copied(), |code: Option<&str>| self.format(*id, code));
                (format(code), code.and_then(with_gaps).map(|code| format(Some(&code))))
            });
            let (fill, texture) = fills.get(index("fillId")).cloned().unwrap_or_default();
            let (borders, diagonals) = borders.get(index("borderId")).copied().unwrap_or_default();
            Style {
                font: fonts.get(index("fontId")).cloned().unwrap_or_default(),
                fill,
                texture: texture.flatten(),
                borders,
                diagonals,
                format: Arc::clone(format),
                padded: padded.clone(),
                unlocked: node.child("protection").is_some_and(|it| it.attr("locked").is_some() && !it.flag("locked")),
                ..node.child("alignment").map(alignment).unwrap_or_default()
            }
        };
        root.list("cellXfs", "xf").take(MAX_STYLES).map(style).collect()
    }

    fn format(&self, id: u32, code: Option<&str>) -> Arc<Format> {
        Arc::new(Format::of_cell(id, code, self.settings))
    }

    pub fn overlay(&self, node: Node) -> Overlay {
        let colours = &self.colours;
        let (letters, lines) = (node.child("font"), node.child("border"));
        let on = |name| switch(letters?, name);
        let paint = |node: Node| match node.child("patternFill") {
            // Unlike a cell's, a solid fill here is the background colour.
            Some(solid) if matches!(solid.attr("patternType"), None | Some("solid")) => {
                colours.read(solid, "bgColor").or(colours.read(solid, "fgColor"))
            }
            _ => fill(node, colours).map(|(colour, _)| colour),
        };
        let format = |node: Node| self.format(node.parsed("numFmtId").unwrap_or(0), node.attr("formatCode"));
        Overlay {
            bold: on("b"),
            italic: on("i"),
            underline: on("u"),
            strike: on("strike"),
            colour: letters.and_then(|font| colours.read(font, "color")),
            fill: node.child("fill").and_then(paint),
            borders: lines.map(|lines| sides(lines, colours)).unwrap_or_default(),
            inside: ["horizontal", "vertical"].map(|name| border(lines?.child(name)?, colours)),
            format: node.child("numFmt").map(format),
        }
    }

    pub fn table_style(&self, name: &str) -> Option<TableStyle> {
        self.tables.get(name).cloned().or_else(|| table_styles::built_in(name, &self.colours))
    }
}

/// A format code with [`GAP`] for each `* `, if it has any.
fn with_gaps(code: &str) -> Option<String> {
    let (mut marked, mut quoted, mut letters) = (String::new(), false, code.chars());
    while let Some(letter) = letters.next() {
        quoted ^= letter == '"';
        match (letter, if !quoted && "\\_*".contains(letter) { letters.next() } else { None }) {
            ('*', Some(' ')) => marked.extend(['\\', GAP]),
            (_, next) => marked.extend([letter].into_iter().chain(next)),
        }
    }
    (marked != code).then_some(marked)
}

fn switch(font: Node, name: &'static str) -> Option<bool> {
    font.child(name).map(|child| !matches!(child.attr("val"), Some("0" | "false" | "none")))
}

pub(super) fn font(node: Node, colours: &Colours) -> Font {
    let setting = |name| node.child(name)?.attr("val");
    let on = |name| switch(node, name) == Some(true);
    Font {
        name: setting("name").or(setting("rFont")).map(Font::name),
        points: node.child("sz").and_then(|size| size.size("val")).unwrap_or(11.0).max(1.0),
        bold: on("b"),
        italic: on("i"),
        underline: on("u"),
        double_underline: setting("u").is_some_and(|kind| kind.starts_with("double")),
        strike: on("strike"),
        colour: colours.read(node, "color"),
        script: ["super", "sub"].into_iter().find(|way| setting("vertAlign").is_some_and(|it| it.starts_with(way))),
    }
}

/// The colour that a fill averages to, and its texture. A pattern of dots is too fine to have one.
fn fill(node: Node, colours: &Colours) -> Option<(Colour, Option<Arc<Texture>>)> {
    /// Excel makes two or three.
    const MAX_STOPS: usize = 16;
    if let Some(gradient) = node.child("gradientFill") {
        let stop = |stop: Node| stop.size("position").zip(colours.read(stop, "color"));
        let stops: Vec<_> = gradient.all("stop").filter_map(stop).take(MAX_STOPS).collect();
        let degrees = (gradient.attr("type") != Some("path")).then(|| gradient.size("degree").unwrap_or(0.0));
        let average = stops.iter().map(|(_, colour)| *colour).reduce(|a, b| a.mixed(b, 0.5))?;
        return Some((average, Some(Arc::new(Texture::Gradient { degrees, stops }))));
    }
    let pattern = node.child("patternFill")?;
    let (kind, ink) = (pattern.attr("patternType")?, colours.read(pattern, "fgColor"));
    let share = match kind {
        "none" => return None,
        "solid" => return Some((ink?, None)),
        "gray0625" => 0.0625,
        "gray125" => 0.125,
        "darkGray" => 0.75,
        light if light.starts_with("light") => 0.25,
        _ => 0.5,
    };
    let angles: &[u16] = match kind.trim_start_matches("light").trim_start_matches("dark") {
        "Horizontal" => &[0],
        "Vertical" => &[90],
        "Down" => &[45],
        "Up" => &[135],
        "Grid" => &[0, 90],
        "Trellis" => &[45, 135],
        _ => &[],
    };
    let (ink, paper) = (ink.unwrap_or(Colour(0)), colours.read(pattern, "bgColor").unwrap_or(Colour(0xFF_FFFF)));
    let lines = Texture::Lines { angles, pixels: (share * 4.0) as u8, ink, paper };
    Some((paper.mixed(ink, share), (!angles.is_empty()).then(|| Arc::new(lines))))
}

fn sides(node: Node, colours: &Colours) -> [Option<Border>; 4] {
    [["top"; 2], ["right", "end"], ["bottom"; 2], ["left", "start"]]
        .map(|[name, strict]| border(node.child(name).or(node.child(strict))?, colours))
}

fn border(node: Node, colours: &Colours) -> Option<Border> {
    let (pixels, line) = match node.attr("style")? {
        "none" => return None,
        "thin" => (1, "solid"),
        "medium" => (2, "solid"),
        "thick" => (3, "solid"),
        "double" => (3, "double"),
        "hair" | "dotted" => (1, "dotted"),
        dashed => (1 + u8::from(dashed.starts_with("medium")), "dashed"),
    };
    Some(Border { pixels, line, colour: colours.read(node, "color").unwrap_or(Colour(0)) })
}

fn alignment(node: Node) -> Style {
    let horizontal = match node.attr("horizontal") {
        Some("left" | "fill") => Horizontal::Left,
        Some("center") => Horizontal::Centre,
        Some("centerContinuous") => Horizontal::CentreAcross,
        Some("right") => Horizontal::Right,
        Some("justify") => Horizontal::Justify,
        Some("distributed") => Horizontal::Distributed,
        _ => Horizontal::General,
    };
    Style {
        horizontal,
        vertical: match node.attr("vertical") {
            Some("top" | "justify") => Some("top"),
            Some("center" | "distributed") => Some("middle"),
            _ => None,
        },
        wrap: node.flag("wrapText") || matches!(horizontal, Horizontal::Justify | Horizontal::Distributed),
        shrink: node.flag("shrinkToFit"),
        indent: node.parsed("indent").unwrap_or(0),
        stacked: node.attr("textRotation") == Some("255"),
        rotation: match node.parsed("textRotation") {
            Some(up @ 1..=90) => up,
            Some(down @ 91..=180) => 90 - down,
            _ => 0,
        },
        spread: node.attr("vertical") == Some("distributed"),
        ..Style::default()
    }
}
