//! Reads a sheet's page set-up: paper, margins, scale, breaks, header and footer.

use roxmltree::Node;

use super::xml::{Element, unescape};

const A4: [f64; 2] = [210.0, 297.0];

#[derive(Clone)]
pub struct PageSetup {
    /// Width and height in millimetres, as the paper is turned.
    pub paper: [f64; 2],
    /// Top, right, bottom and left, in inches.
    pub margins: [f64; 4],
    pub scale: Scale,
    pub centred: bool,
    pub gridlines: bool,
    /// The rows that begin a page, in order.
    pub breaks: Vec<u32>,
    /// The header and the footer in Excel's `&` codes, each with its distance in inches from the paper's edge.
    pub captions: [(String, f64); 2],
    /// Those of the first page, where it has its own.
    pub first_captions: Option<[String; 2]>,
}

#[derive(Clone, Copy)]
pub enum Scale {
    Fixed(f64),
    /// As many pages tall, or any number for 0.
    Fit(u32),
}

impl Default for PageSetup {
    fn default() -> Self {
        Self {
            paper: A4,
            margins: [0.75, 0.7, 0.75, 0.7],
            scale: Scale::Fixed(1.0),
            centred: false,
            gridlines: false,
            breaks: Vec::new(),
            captions: [(String::new(), 0.3), (String::new(), 0.3)],
            first_captions: None,
        }
    }
}

impl PageSetup {
    pub(super) fn read(root: Node) -> Self {
        let mut page = Self::default();
        let setting = |name| root.child("pageSetup")?.parsed::<u32>(name);
        page.paper = paper(setting("paperSize").unwrap_or(0));
        if root.child("pageSetup").and_then(|setup| setup.attr("orientation")) == Some("landscape") {
            page.paper.reverse();
        }
        let margin = |name| root.child("pageMargins")?.size(name);
        for (slot, name) in page.margins.iter_mut().zip(["top", "right", "bottom", "left"]) {
            *slot = margin(name).unwrap_or(*slot);
        }
        page.scale = match root.list("sheetPr", "pageSetUpPr").any(|node| node.flag("fitToPage")) {
            true => Scale::Fit(setting("fitToHeight").unwrap_or(1)),
            false => {
                Scale::Fixed(f64::from(setting("scale").filter(|s| (10..=400).contains(s)).unwrap_or(100)) / 100.0)
            }
        };
        [page.centred, page.gridlines] = ["horizontalCentered", "gridLines"]
            .map(|name| root.child("printOptions").is_some_and(|options| options.flag(name)));
        page.breaks = root.list("rowBreaks", "brk").filter_map(|node| node.parsed("id")).collect();
        page.breaks.sort_unstable();
        if let Some(node) = root.child("headerFooter") {
            let text = |name| unescape(node.child(name).and_then(|caption| caption.text()).unwrap_or_default());
            page.captions = [("oddHeader", "header"), ("oddFooter", "footer")]
                .map(|(name, edge)| (text(name), margin(edge).unwrap_or(0.3)));
            page.first_captions = node.flag("differentFirst").then(|| ["firstHeader", "firstFooter"].map(text));
        }
        page
    }
}

/// By Windows' paper number. The B sizes are JIS.
fn paper(number: u32) -> [f64; 2] {
    match number {
        1 | 2 => [215.9, 279.4],
        3 | 17 => [279.4, 431.8],
        5 => [215.9, 355.6],
        7 => [184.2, 266.7],
        8 => [297.0, 420.0],
        11 => [148.0, 210.0],
        12 => [257.0, 364.0],
        13 => [182.0, 257.0],
        43 => [100.0, 148.0],
        66 => [420.0, 594.0],
        70 => [105.0, 148.0],
        71 => [240.0, 332.0],
        73 => [120.0, 235.0],
        74 => [90.0, 205.0],
        88 => [128.0, 182.0],
        _ => A4,
    }
}
