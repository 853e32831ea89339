//! Turns a sheet's page set-up into rules for the browser's printing.

use std::fmt::Write;

use super::css::{self, StyleSheet};
use crate::book::print::{PageSetup, Scale};
use crate::calc::Calc;

/// Browsers do not always repeat heights exactly, and one pixel too many takes another page.
const SAFETY: f64 = 0.98;
/// Excel shrinks no further.
const SMALLEST_ZOOM: f64 = 0.1;

/// What is left for a request to decide.
pub struct Printing {
    zoom: f64,
    /// The pixels that the sheet's height must shrink into.
    height: Option<f64>,
    /// A header or footer shows the date or the time.
    has_clock: bool,
}

impl Printing {
    /// `width` is the table's, in pixels.
    pub fn new(page: &PageSetup, sheet: &str, width: u32, css: &mut StyleSheet) -> Self {
        let ([across, down], [top, right, bottom, left]) = (page.paper, page.margins);
        let inside = |millimetres: f64, margins: f64| ((millimetres / 25.4 - margins) * 96.0).max(1.0);
        let boxes = |texts: [&String; 2]| {
            let edges = ["top", "bottom"].into_iter().zip(texts).zip(&page.captions);
            edges.map(|((edge, text), (_, distance))| caption(text, edge, *distance, sheet)).collect::<String>()
        };
        let mut rules = format!("@page{{size:{across}mm {down}mm;margin:{top}in {right}in {bottom}in {left}in;");
        let _ = write!(rules, "{}}}", boxes([&page.captions[0].0, &page.captions[1].0]));
        if let Some([header, footer]) = &page.first_captions {
            let _ = write!(rules, "@page :first{{{}}}", boxes([header, footer]));
        }
        if page.centred {
            rules += "@media print{table{margin:0 auto}}";
        }
        if page.gridlines {
            // Where two borders meet, a dotted one gives way.
            rules += "@media print{td{border:1px dotted #999}}";
        }
        css.add(&rules);
        // A browser cannot carry columns over to another page, so a sheet always shrinks to the paper's width.
        let widest = inside(across, left + right) / f64::from(width.saturating_add(4));
        let (zoom, height) = match page.scale {
            Scale::Fixed(scale) => (scale, None),
            Scale::Fit(0) => (1.0, None),
            Scale::Fit(pages) => (1.0, Some(f64::from(pages) * inside(down, top + bottom) * SAFETY)),
        };
        Self { zoom: zoom.min(widest), height, has_clock: rules.contains("var(--") }
    }

    pub fn fits_height(&self) -> bool {
        self.height.is_some()
    }

    /// The last rules of the style sheet. `tallest` measures the longest part that no page break divides.
    pub fn rules(&self, calc: &Calc<'_>, tallest: impl FnOnce() -> f64) -> String {
        let zoom = self.height.map_or(self.zoom, |room| self.zoom.min((room / tallest()).max(SMALLEST_ZOOM)));
        let mut rules = String::new();
        if zoom != 1.0 {
            let _ = writeln!(rules, "@media print{{table{{zoom:{}}}}}", (zoom * 1000.0).floor() / 1000.0);
        }
        if self.has_clock {
            let now = jiff::Timestamp::now().to_zoned(calc.book.settings.time_zone.clone());
            let _ = writeln!(rules, ":root{{{}}}", now.strftime("--date:\"%Y/%-m/%-d\";--time:\"%-H:%M\""));
        }
        rules
    }
}

/// One of the three parts of a header or footer. A margin box has one font, so the last one set applies.
#[derive(Default)]
struct Part {
    content: String,
    text: String,
    style: String,
}

impl Part {
    fn add(&mut self, term: &str) {
        let _ = write!(self.content, "{} {term} ", css::string(&std::mem::take(&mut self.text)));
    }
}

/// The margin boxes along one edge, from Excel's `&` codes.
fn caption(mut codes: &str, edge: &str, distance: f64, sheet: &str) -> String {
    let (mut parts, mut current) = (<[Part; 3]>::default(), 1);
    while let Some((text, rest)) = codes.split_once('&') {
        let part = &mut parts[current];
        part.text += text;
        let mut letters = rest.chars();
        let code = letters.next().unwrap_or('&');
        codes = letters.as_str();
        match code {
            'L' | 'C' | 'R' => current = "LCR".find(code).unwrap_or(1),
            'P' => part.add("counter(page)"),
            'N' => part.add("counter(pages)"),
            'D' => part.add("var(--date)"),
            'T' => part.add("var(--time)"),
            'A' => part.text += sheet,
            '&' => part.text.push('&'),
            'B' => part.style += "font-weight:700;",
            'I' => part.style += "font-style:italic;",
            'U' => part.style += "text-decoration:underline;",
            'K' => codes = codes.get(6..).unwrap_or_default(),
            '"' => {
                let font;
                (font, codes) = codes.split_once('"').unwrap_or_default();
                if font.contains("Bold") || font.contains("太字") {
                    part.style += "font-weight:700;";
                }
            }
            '0'..='9' => {
                let size;
                (size, codes) = rest.split_at(rest.bytes().take(2).take_while(u8::is_ascii_digit).count());
                let _ = write!(part.style, "font-size:{size}pt;");
            }
            _ => {}
        }
    }
    parts[current].text += codes;
    let margin_box = |(side, mut part): (&str, Part)| {
        if part.content.is_empty() && part.text.is_empty() {
            return format!("@{edge}-{side}{{content:none}}");
        }
        part.add("");
        let place = format!("vertical-align:{edge};padding-{edge}:{distance}in;white-space:pre");
        format!("@{edge}-{side}{{content:{};{place};font:10pt sans-serif;{}}}", part.content, part.style)
    };
    ["left", "center", "right"].into_iter().zip(parts).map(margin_box).collect()
}
