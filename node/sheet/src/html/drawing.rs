//! Draws pictures and shapes inside the cell that they are anchored to, so that they move with its row.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use base64::Engine;

use super::cell::write_span;
use super::css::StyleSheet;
use super::{check_size, escaped};
use crate::Error;
use crate::address::Address;
use crate::book::drawing::{Content, Corner, Drawing, Figure, Image};
use crate::book::shapes::{Outline, Shape};
use crate::plan::Plan;
use crate::view::View;

/// The markup that each cell holds.
pub type Hosts = HashMap<Address, Vec<u8>>;

/// A drawing that is shown: the cell that holds it, and its left, top, width and height from that cell's corner.
struct Placed<'a> {
    host: Address,
    frame: [f64; 4],
    figures: &'a [Figure],
}

struct Painter<'a> {
    css: &'a mut StyleSheet,
    /// The class of each image that a page may show more than once. It is None until it is needed.
    shared: HashMap<*const Image, Option<String>>,
}

pub fn draw(plan: &Plan, view: &View<'_>, css: &mut StyleSheet) -> Result<Hosts, Error> {
    let placed: Vec<_> = view.sheet.looks.drawings.iter().filter_map(|drawing| place(view, drawing)).collect();
    let (mut painter, mut seen) = (Painter { css, shared: HashMap::new() }, std::collections::HashSet::new());
    for Placed { host, figures, .. } in &placed {
        let repeats = plan.band_at(host.row).is_some() || !plan.is_rigid(view.extent(*host).0);
        for figure in *figures {
            if let Content::Picture(image, _) = &figure.content
                && (!seen.insert(Arc::as_ptr(image)) || repeats)
            {
                painter.shared.insert(Arc::as_ptr(image), None);
            }
        }
    }
    let (mut hosts, mut size) = (Hosts::new(), 0);
    for Placed { host, frame: [left, top, width, height], figures } in placed {
        for figure in figures {
            let [x, y, across, down] = figure.frame;
            let markup = painter.figure(figure, [left + x * width, top + y * height, across * width, down * height]);
            size += markup.len();
            check_size(size)?;
            hosts.entry(host).or_default().extend(markup);
        }
    }
    Ok(hosts)
}

fn place<'a>(view: &View<'_>, drawing: &'a Drawing) -> Option<Placed<'a>> {
    let visible = view.first_shown(drawing.area())?;
    let host = view.extent(visible).0.first();
    let point = |corner: Corner| {
        let (at, from) = (view.position(corner.at), view.position(host));
        [0, 1].map(|axis| at[axis] - from[axis] + corner.offset[axis])
    };
    let start = point(drawing.from);
    let between = drawing.to.map(point).map(|end| [0, 1].map(|axis| (end[axis] - start[axis]).abs()));
    // Our columns are not Excel's to the pixel. A shape must meet its cells, but a picture must keep its proportions.
    let mut size = match &drawing.figures[..] {
        [Figure { content: Content::Picture(..), .. }] if drawing.size.is_some() => drawing.size?,
        _ => between.or(drawing.size)?,
    };
    let mut start = start;
    // The anchors of a figure that is nearer to upright than to level are those of its box turned by a right angle.
    if let ([figure], Some(anchored)) = (&drawing.figures[..], between)
        && figure.frame == [0.0, 0.0, 1.0, 1.0]
        && (45.0..135.0).contains(&figure.rotation.rem_euclid(180.0))
    {
        size = [anchored[1], anchored[0]];
        start = [0, 1].map(|axis| start[axis] + (anchored[axis] - size[axis]) / 2.0);
    }
    Some(Placed { host, frame: [start[0], start[1], size[0], size[1]], figures: &drawing.figures })
}

impl Painter<'_> {
    fn figure(&mut self, figure: &Figure, [left, top, width, height]: [f64; 4]) -> Vec<u8> {
        let mut open = format!("<div class=\"d\" style=\"left:{left:.1}px;top:{top:.1}px;");
        let _ = write!(open, "width:{width:.1}px;height:{height:.1}px;");
        if figure.rotation != 0.0 {
            let _ = write!(open, "rotate:{:.1}deg;", figure.rotation);
        }
        let [across, down] = figure.flips.map(|flipped| if flipped { -1 } else { 1 });
        let flip = if figure.flips == [false; 2] { String::new() } else { format!("scale:{across} {down};") };
        let mut out = open.into_bytes();
        match &figure.content {
            Content::Picture(image, cuts) => {
                out.extend(format!("{flip}overflow:hidden\">{}", self.picture(image, *cuts, figure)).bytes());
            }
            Content::Shape(shape) => {
                let [top, right, bottom, left] = shape.insets;
                let wrap = if shape.wraps { "pre-wrap" } else { "pre" };
                let vertical = if shape.vertical { "writing-mode:vertical-rl;" } else { "" };
                out.extend(format!("\">{}", outline(shape, [width, height], &flip).unwrap_or_default()).bytes());
                let inset = format!("position:absolute;inset:{top:.1}px {right:.1}px {bottom:.1}px {left:.1}px");
                let flow = format!("display:flex;flex-direction:column;justify-content:{}", shape.anchor);
                let class = format!("{inset};{flow};{vertical}white-space:{wrap};line-height:1.2;text-align-last:auto");
                self.text(shape, &class, &mut out);
            }
        }
        out.extend_from_slice(b"</div>");
        out
    }

    fn picture(&mut self, image: &Arc<Image>, [left, top, right, bottom]: [f64; 4], figure: &Figure) -> String {
        let (width, height) = (100.0 / (1.0 - left - right).max(0.01), 100.0 / (1.0 - top - bottom).max(0.01));
        let (left, top) = (0.0 - left * width, 0.0 - top * height);
        let style = format!("style=\"left:{left:.1}%;top:{top:.1}%;width:{width:.1}%;height:{height:.1}%\"");
        let description = escaped(&figure.description);
        let data =
            || format!("data:image/{};base64,{}", image.kind, base64::prelude::BASE64_STANDARD.encode(&image.bytes));
        match self.shared.get_mut(&Arc::as_ptr(image)) {
            Some(class) => {
                let class =
                    class.get_or_insert_with(|| self.css.class(&format!("background:url({}) 0/100% 100%", data())));
                format!("<i class=\"{class}\" role=\"img\" aria-label=\"{description}\" {style}></i>")
            }
            None => format!("<img alt=\"{description}\" {style} src=\"{}\">", data()),
        }
    }

    fn text(&mut self, shape: &Shape, declarations: &str, out: &mut Vec<u8>) {
        if shape.paragraphs.iter().all(|paragraph| paragraph.runs.is_empty()) {
            return;
        }
        out.extend(format!("<div class=\"{}\">", self.css.class(declarations)).bytes());
        for paragraph in &shape.paragraphs {
            let points = paragraph.runs.first().map_or(11.0, |(_, font)| font.points);
            out.extend(format!("<div style=\"text-align:{};font-size:{points}pt\">", paragraph.align).bytes());
            for (text, font) in &paragraph.runs {
                write_span(&self.css.run(font), text, out);
            }
            out.extend_from_slice(if paragraph.runs.is_empty() { b"<br></div>" } else { b"</div>" });
        }
        out.extend_from_slice(b"</div>");
    }
}

fn outline(shape: &Shape, [width, height]: [f64; 2], flip: &str) -> Option<String> {
    let scaled = |[x, y]: &[u8; 2]| [f64::from(*x) * width / 100.0, f64::from(*y) * height / 100.0];
    let points = |corners: &[[f64; 2]]| corners.iter().map(|[x, y]| format!("{x:.1},{y:.1} ")).collect::<String>();
    let boxed =
        |rx: f64, ry: f64| format!("<rect width=\"{width:.1}\" height=\"{height:.1}\" rx=\"{rx:.1}\" ry=\"{ry:.1}\"/>");
    let body = match shape.outline.filter(|_| shape.fill.is_some() || shape.stroke.is_some())? {
        Outline::Box(share) => boxed(share * width.min(height), share * width.min(height)),
        Outline::Ellipse => boxed(width / 2.0, height / 2.0),
        Outline::Closed(corners) => {
            format!("<polygon points=\"{}\"/>", points(&Vec::from_iter(corners.iter().map(scaled))))
        }
        Outline::Open(corners) => {
            let (stroke, line) = (shape.stroke.as_ref()?, Vec::from_iter(corners.iter().map(scaled)));
            let mut body = format!("<polyline fill=\"none\" points=\"{}\"/>", points(&line));
            let ends = [(line[0], line[1]), (line[line.len() - 1], line[line.len() - 2])];
            for ((tip, next), _) in ends.into_iter().zip(stroke.arrows).filter(|(_, wanted)| *wanted) {
                let (angle, length) = ((next[1] - tip[1]).atan2(next[0] - tip[0]), 6.0 + 2.0 * stroke.pixels);
                let barb = |turn: f64| [tip[0] + length * (angle + turn).cos(), tip[1] + length * (angle + turn).sin()];
                let head = points(&[tip, barb(0.45), barb(-0.45)]);
                let _ = write!(body, "<polygon fill=\"{}\" fill-opacity=\"1\" points=\"{head}\"/>", stroke.colour);
            }
            body
        }
    };
    let mut paint = match shape.fill {
        Some((colour, opacity)) => format!("fill:{colour};fill-opacity:{opacity:.2};"),
        None => "fill:none;".into(),
    };
    if let Some(stroke) = &shape.stroke {
        let dashes = if stroke.dashed { 3.0 * stroke.pixels } else { 0.0 };
        let _ =
            write!(paint, "stroke:{};stroke-width:{:.1};stroke-dasharray:{dashes:.1};", stroke.colour, stroke.pixels);
    }
    // A browser skips a picture that has no width or no height, as a level line would.
    let size = format!("left:0;top:0;width:{:.1}px;height:{:.1}px", width.max(1.0), height.max(1.0));
    Some(format!("<svg aria-hidden=\"true\" style=\"{paint}{flip}{size}\">{body}</svg>"))
}
