//! Reads from the template's own file what a download copies and the renderer's model does not keep.

use std::collections::HashMap;

use roxmltree::Node;

use crate::Error;
use crate::address::Address;
use crate::book::package::{Package, part_of};
use crate::book::xml::Element;
use crate::download::tag::Tag;
use crate::plan::Plan;

#[derive(Default)]
pub struct Source {
    pub part: String,
    /// The worksheet without its cells.
    pub sheet: Tag,
    /// The rows that have a height, and whether the author set it.
    pub heights: HashMap<u32, bool>,
    /// The XML of each text in several fonts, without its furigana.
    pub runs: HashMap<Address, Vec<u8>>,
    pub styles: Tag,
    pub theme: Option<Tag>,
}

fn runs(text: Node) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    for node in text.all("t").chain(text.all("r")).filter(|_| text.child("r").is_some()) {
        let tag = Tag::copy(node);
        if tag.name == "t" { Tag::new("r").holding([tag]) } else { tag }.write(&mut out);
    }
    Some(out).filter(|out| !out.is_empty())
}

impl Source {
    pub fn read(plan: &Plan, package: &mut Package) -> Result<Self, Error> {
        let roots = package.relationships("")?;
        let parts = package.relationships(part_of(&roots, "officeDocument").unwrap_or_default())?;
        let mut source = Self::default();
        if let Some(part) = part_of(&parts, "styles") {
            source.styles = Tag::read(package, part)?;
        }
        source.theme = part_of(&parts, "theme").and_then(|part| Tag::read(package, part).ok()).map(plain_theme);
        let strings: Vec<_> = match part_of(&parts, "sharedStrings") {
            Some(part) => package.with(part, |root| root.all("si").map(runs).collect())?,
            None => Vec::new(),
        };
        if let Some(part) = &plan.book.sheets[plan.sheet].part {
            source.part = part.clone();
            package.with(part, |root| source.worksheet(root, &strings))??;
        }
        Ok(source)
    }

    fn worksheet(&mut self, root: Node, strings: &[Option<Vec<u8>>]) -> Result<(), Error> {
        for node in root.children().filter(|node| node.is_element() && node.tag_name().name() != "sheetData") {
            self.sheet.children.push(Tag::copy(node));
        }
        let mut number = 0u32;
        for row in root.list("sheetData", "row") {
            number = row.parsed("r").unwrap_or(number + 1);
            let mut next = Address { row: number.saturating_sub(1), column: 0 };
            self.heights.extend(row.attr("ht").map(|_| (next.row, row.flag("customHeight"))));
            for cell in row.all("c") {
                let at = cell.attr("r").and_then(Address::parse).unwrap_or(next);
                next.column = at.column + 1;
                let shared = || strings.get(cell.child("v")?.text()?.trim().parse::<usize>().ok()?)?.clone();
                match cell.child("is").map_or_else(|| shared().filter(|_| cell.attr("t") == Some("s")), runs) {
                    Some(runs) => self.runs.insert(at, runs),
                    None => self.runs.remove(&at),
                };
            }
        }
        Ok(())
    }
}

/// The colours, fonts and effects, without the pictures that some themes fill shapes with.
fn plain_theme(mut theme: Tag) -> Tag {
    theme.children.retain(|child| child.name == "themeElements");
    theme.prune(&|tag| tag.name == "extLst");
    theme.visit(&mut |tag| {
        if tag.name == "blipFill" {
            *tag = Tag { prefix: "a:", ..Tag::new("noFill") };
        }
    });
    theme.with("name", "Theme")
}
