//! The styles of Excel tables. A file holds only its custom ones, so the built-in ones are made from the theme.

use std::collections::HashMap;
use std::sync::Arc;

use roxmltree::Node;

use super::colours::{Colour, Colours};
use super::styles::{Border, Overlay};
use super::xml::Element;

#[derive(Clone, Default)]
pub struct TableStyle {
    pub whole: Overlay,
    pub header: Overlay,
    pub totals: Overlay,
    pub first_column: Overlay,
    pub last_column: Overlay,
    pub row_stripes: Stripes,
    pub column_stripes: Stripes,
}

/// Two looks that take turns, each for a number of rows or columns.
#[derive(Clone)]
pub struct Stripes {
    pub looks: [Overlay; 2],
    pub sizes: [u32; 2],
}

impl Default for Stripes {
    fn default() -> Self {
        Self { looks: Default::default(), sizes: [1, 1] }
    }
}

/// Which of two stripes of these sizes a row or column is in, counting from the table's first.
pub fn stripe(sizes: [u32; 2], index: u32) -> usize {
    usize::from(index % (sizes[0] + sizes[1]) >= sizes[0])
}

pub(super) fn custom(root: Node, overlays: &[Arc<Overlay>]) -> HashMap<String, TableStyle> {
    let read = |node: Node| {
        let element = |kind| node.all("tableStyleElement").find(|element| element.attr("type") == Some(kind));
        let look = |kind| {
            let found = element(kind).and_then(|element| overlays.get(element.parsed::<usize>("dxfId")?));
            found.map(|overlay| Overlay::clone(overlay)).unwrap_or_default()
        };
        let size = |kind| element(kind).and_then(|element| element.parsed("size")).unwrap_or(1).clamp(1, 9);
        let stripes = |kinds: [&'static str; 2]| Stripes { looks: kinds.map(look), sizes: kinds.map(size) };
        let style = TableStyle {
            whole: look("wholeTable"),
            header: look("headerRow"),
            totals: look("totalRow"),
            first_column: look("firstColumn"),
            last_column: look("lastColumn"),
            row_stripes: stripes(["firstRowStripe", "secondRowStripe"]),
            column_stripes: stripes(["firstColumnStripe", "secondColumnStripe"]),
        };
        Some((node.attr("name")?.into(), style))
    };
    root.list("tableStyles", "tableStyle").filter_map(read).collect()
}

/// The gallery has rows of seven: one design in the text colour, then in each of the six accents.
pub(super) fn built_in(name: &str, colours: &Colours) -> Option<TableStyle> {
    let name = name.strip_prefix("TableStyle")?;
    let (family, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let number = number.parse::<usize>().ok()?.checked_sub(1)?;
    let (design, mut accent) = (number / 7, number % 7);
    let (white, black) = (colours.theme(0), colours.theme(1));
    let hue = |accent| if accent == 0 { black } else { colours.theme(3 + accent) };
    let second_hue = hue((accent * 2).min(6));
    if (family, design) == ("Dark", 1) {
        accent = (accent * 2).saturating_sub(1).min(5);
    }
    let main = hue(accent);
    let shade = |grey, tint| main.tinted(if accent == 0 { grey } else { tint });
    let (pale, light, soft) = (shade(0.85, 0.8), shade(0.65, 0.6), shade(0.0, 0.4));

    let line = |pixels, colour| Some(Border { pixels, line: "solid", colour });
    let double = |colour| Some(Border { pixels: 3, line: "double", colour });
    let filled = |fill: Colour| Overlay { fill: Some(fill), ..Overlay::default() };
    let bold = Overlay { bold: Some(true), ..Overlay::default() };
    let reversed = |fill| Overlay { bold: Some(true), colour: Some(white), ..filled(fill) };
    let ruled = |borders, inside| Overlay { borders, inside, ..Overlay::default() };
    let grid = |colour| ruled([line(1, colour); 4], [line(1, colour); 2]);
    let over = |border, look: &Overlay| Overlay { borders: [border, None, None, None], ..look.clone() };
    let under = |border, look: &Overlay| Overlay { borders: [None, None, border, None], ..look.clone() };

    let (whole, header, totals, edge, band) = match (family, design) {
        ("Light", 0) => (
            Overlay { colour: Some(shade(0.0, -0.25)), ..ruled([line(1, main), None, line(1, main), None], [None; 2]) },
            under(line(1, main), &bold),
            over(line(1, main), &bold),
            bold,
            Some(pale),
        ),
        ("Light", 1) => {
            (ruled([line(1, main); 4], [line(1, main), None]), reversed(main), over(double(main), &bold), bold, None)
        }
        ("Light", 2) => (grid(main), under(line(2, main), &bold), over(double(main), &bold), bold, Some(pale)),
        ("Medium", 0) => {
            let whole = ruled([line(1, soft); 4], [line(1, soft), None]);
            (whole, reversed(main), over(double(main), &bold), bold, Some(pale))
        }
        ("Medium", 1) => (
            Overlay { inside: [line(1, white); 2], ..filled(pale) },
            under(line(3, white), &reversed(main)),
            over(line(3, white), &reversed(main)),
            reversed(main),
            Some(light),
        ),
        ("Medium", 2) => (
            ruled([line(2, black), None, line(2, black), None], [None; 2]),
            under(line(2, black), &reversed(main)),
            over(double(black), &Overlay::default()),
            reversed(main),
            Some(white.tinted(-0.15)),
        ),
        ("Medium", 3) => {
            (Overlay { fill: Some(pale), ..grid(soft) }, bold.clone(), over(line(2, main), &bold), bold, Some(light))
        }
        ("Dark", 0) => (
            Overlay { colour: Some(white), ..filled(shade(0.45, 0.0)) },
            under(line(2, white), &reversed(black)),
            over(line(2, white), &reversed(shade(0.15, -0.5))),
            reversed(shade(0.25, -0.25)),
            Some(shade(0.25, -0.25)),
        ),
        ("Dark", 1) => {
            let header = Overlay { colour: Some(white), ..filled(second_hue) };
            (filled(pale), header, over(double(black), &bold), bold, Some(light))
        }
        _ => return None,
    };
    let stripes = Stripes { looks: [band.map(filled).unwrap_or_default(), Overlay::default()], sizes: [1, 1] };
    let (first_column, row_stripes) = (edge.clone(), stripes.clone());
    Some(TableStyle { whole, header, totals, first_column, last_column: edge, row_stripes, column_stripes: stripes })
}
