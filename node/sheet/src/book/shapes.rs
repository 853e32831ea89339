//! Reads a shape or a text box: its outline, paint and text.

use roxmltree::Node;

use super::colours::{Colour, Colours};
use super::drawing::pixels;
use super::styles::Font;
use super::xml::Element;

pub struct Shape {
    /// None for one that is not drawn. Its text still is.
    pub outline: Option<Outline>,
    /// With its opacity.
    pub fill: Option<(Colour, f64)>,
    pub stroke: Option<Stroke>,
    pub paragraphs: Vec<Paragraph>,
    /// Pixels between the edge and the text: top, right, bottom, left.
    pub insets: [f64; 4],
    /// Where the text stands from top to bottom: `start`, `center` or `end`.
    pub anchor: &'static str,
    pub vertical: bool,
    pub wraps: bool,
}

#[derive(Clone, Copy)]
pub enum Outline {
    /// With the radius of its corners, as a share of the shorter side.
    Box(f64),
    Ellipse,
    /// Corners, in hundredths of the width and height.
    Closed(&'static [[u8; 2]]),
    Open(&'static [[u8; 2]]),
}

pub struct Stroke {
    pub colour: Colour,
    pub pixels: f64,
    pub dashed: bool,
    /// At the start and at the end.
    pub arrows: [bool; 2],
}

pub struct Paragraph {
    pub align: &'static str,
    pub runs: Vec<(String, Font)>,
}

impl Shape {
    /// `report` is told of what will be missing from the page.
    pub(super) fn read(node: Node, colours: &Colours, mut report: impl FnMut(String)) -> Self {
        let properties = node.child("spPr").unwrap_or(node);
        // What the shape does not set comes from its style, where 0 means none.
        let styled = |name| node.list("style", name).find(|entry| entry.attr("idx") != Some("0"));
        let painted = |own: Option<Node>, name| match own.and_then(|own| paint(own, colours)) {
            Some(paint) => paint,
            None => colours.drawn(styled(name)?),
        };
        let geometry = properties.child("prstGeom");
        let name = geometry.and_then(|geometry| geometry.attr("prst")).unwrap_or("freeform");
        let outline = outline(name, geometry);
        if outline.is_none() {
            report(format!("a shape of the kind {name} is not drawn, though its text is"));
        }
        if node.attr("textlink").is_some_and(|link| !link.is_empty()) {
            report("the text of a shape that is linked to a cell is not drawn".into());
        }
        let text: String = node.descendants().filter(Node::is_text).filter_map(|text| text.text()).collect();
        if text.contains("{{") {
            report("a placeholder in a shape is not filled: put it in a cell".into());
        }
        let line = properties.child("ln");
        let setting = |name, attribute| line?.child(name)?.attr(attribute);
        let stroke = painted(line, "lnRef").map(|(colour, _)| Stroke {
            colour,
            pixels: pixels(line.and_then(|line| line.parsed("w")).unwrap_or(9525)).max(0.75),
            dashed: setting("prstDash", "val").is_some_and(|dash| dash != "solid"),
            arrows: ["headEnd", "tailEnd"].map(|end| setting(end, "type").is_some_and(|kind| kind != "none")),
        });
        let body = node.list("txBody", "bodyPr").next().unwrap_or(node);
        let ink = styled("fontRef").and_then(|entry| colours.drawn(entry)).map(|(colour, _)| colour);
        // The saved text of a link would be stale.
        let paragraphs = node.list("txBody", "p").filter(|_| node.attr("textlink").is_none_or(str::is_empty));
        Self {
            outline,
            fill: painted(Some(properties), "fillRef"),
            stroke,
            paragraphs: paragraphs.map(|node| paragraph(node, ink, colours)).collect(),
            insets: [("tIns", 45_720), ("rIns", 91_440), ("bIns", 45_720), ("lIns", 91_440)]
                .map(|(name, usual)| pixels(body.parsed(name).unwrap_or(usual))),
            anchor: match body.attr("anchor") {
                Some("ctr") => "center",
                Some("b") => "end",
                _ => "start",
            },
            vertical: body.attr("vert").is_some_and(|direction| direction != "horz"),
            wraps: body.attr("wrap") != Some("none"),
        }
    }
}

/// The paint that an element sets, which may be none. A gradient gives its middle colour.
fn paint(node: Node, colours: &Colours) -> Option<Option<(Colour, f64)>> {
    let stops: Vec<_> = node.list("gradFill", "gsLst").flat_map(|list| list.all("gs")).collect();
    let holder = node.child("solidFill").or(stops.get(stops.len() / 2).copied()).or(node.child("noFill"))?;
    Some(colours.drawn(holder))
}

fn paragraph(node: Node, ink: Option<Colour>, colours: &Colours) -> Paragraph {
    let run = |run: Node| {
        let text = match run.tag_name().name() {
            "r" | "fld" => run.child("t")?.text()?,
            "br" => "\n",
            _ => return None,
        };
        let look = run.child("rPr").unwrap_or(run);
        let face = |script| look.child(script)?.attr("typeface").filter(|name| !name.starts_with('+'));
        let font = Font {
            name: face("ea").or(face("latin")).map(Font::name),
            points: f64::from(look.parsed::<u16>("sz").unwrap_or(1100)) / 100.0,
            bold: look.flag("b"),
            italic: look.flag("i"),
            underline: look.attr("u").is_some_and(|kind| kind != "none"),
            strike: look.attr("strike").is_some_and(|kind| kind != "noStrike"),
            colour: paint(look, colours).flatten().map(|(colour, _)| colour).or(ink),
            ..Font::default()
        };
        Some((text.into(), font))
    };
    let align = match node.child("pPr").and_then(|settings| settings.attr("algn")) {
        Some("ctr" | "dist") => "center",
        Some("r") => "end",
        _ => "start",
    };
    Paragraph { align, runs: node.children().filter_map(run).collect() }
}

fn outline(name: &str, geometry: Option<Node>) -> Option<Outline> {
    use Outline::{Box, Closed, Ellipse, Open};
    let radius = || geometry?.list("avLst", "gd").next()?.attr("fmla")?.strip_prefix("val ")?.parse::<u16>().ok();
    Some(match name {
        "rect" | "flowChartProcess" => Box(0.0),
        "roundRect" | "flowChartAlternateProcess" => Box(f64::from(radius().unwrap_or(16_667)) / 1e5),
        "flowChartTerminator" => Box(0.5),
        "ellipse" | "flowChartConnector" => Ellipse,
        "line" | "straightConnector1" => Open(&[[0, 0], [100, 100]]),
        "bentConnector2" => Open(&[[0, 0], [100, 0], [100, 100]]),
        "bentConnector3" => Open(&[[0, 0], [50, 0], [50, 100], [100, 100]]),
        "leftBracket" => Open(&[[100, 0], [0, 0], [0, 100], [100, 100]]),
        "rightBracket" => Open(&[[0, 0], [100, 0], [100, 100], [0, 100]]),
        "triangle" => Closed(&[[50, 0], [100, 100], [0, 100]]),
        "rtTriangle" => Closed(&[[0, 0], [100, 100], [0, 100]]),
        "diamond" | "flowChartDecision" => Closed(&[[50, 0], [100, 50], [50, 100], [0, 50]]),
        "rightArrow" => Closed(&[[0, 25], [70, 25], [70, 0], [100, 50], [70, 100], [70, 75], [0, 75]]),
        "leftArrow" => Closed(&[[100, 25], [30, 25], [30, 0], [0, 50], [30, 100], [30, 75], [100, 75]]),
        "downArrow" => Closed(&[[25, 0], [25, 70], [0, 70], [50, 100], [100, 70], [75, 70], [75, 0]]),
        "upArrow" => Closed(&[[25, 100], [25, 30], [0, 30], [50, 0], [100, 30], [75, 30], [75, 100]]),
        _ => return None,
    })
}
