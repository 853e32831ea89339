//! Relationships between the parts of a download, and the hyperlinks that are safe to keep.

use std::collections::HashMap;

use super::source::Source;
use crate::Error;
use crate::address::Area;
use crate::book::package::Package;
use crate::book::xml::Element;
use crate::download::filled::Filled;
use crate::download::shown::Shown;
use crate::download::tag::{RELATIONSHIPS, Tag};
use crate::download::tokens::spell_areas;

/// Excel's own limits on the hyperlinks of a sheet, and on the address of one.
const MAX_HYPERLINKS: usize = 65_530;
const MAX_ADDRESS_BYTES: usize = 2079;

/// A link that the page would have, unless it is relative, which from a download would open a local file.
pub fn is_safe(address: &str) -> bool {
    let has_scheme = address.split(['/', '?', '#']).next().is_some_and(|start| start.contains(':'));
    has_scheme && crate::book::safe_link(address) == Some(address) && address.len() <= MAX_ADDRESS_BYTES
}

pub fn relationship(id: &str, kind: &str, target: &str) -> Tag {
    Tag::new("Relationship").with("Id", id).with("Type", format!("{RELATIONSHIPS}/{kind}")).with("Target", target)
}

pub fn relationships(entries: impl IntoIterator<Item = Tag>) -> Vec<u8> {
    let root = Tag::new("Relationships").with("xmlns", "http://schemas.openxmlformats.org/package/2006/relationships");
    root.holding(entries).document()
}

/// Each link's cells and address.
pub struct Hyperlinks(Vec<(Area, String)>);

impl Hyperlinks {
    pub fn new(shown: &Shown, source: &Source, package: &mut Package) -> Self {
        // The package reads a target as the path of a part, which would spoil an address.
        let (folder, file) = source.part.rsplit_once('/').unwrap_or(("", &source.part));
        let targets = package.with(&format!("{folder}/_rels/{file}.rels"), |root| {
            let entries = root.all("Relationship");
            entries.filter_map(|node| Some((node.attr("Id")?.into(), node.attr("Target")?.into()))).collect()
        });
        let targets: HashMap<String, String> = targets.unwrap_or_default();
        let link = |tag: &Tag| {
            let area = shown.clip(tag.area("ref")?)?;
            let mut address = targets.get(tag.get("r:id")?)?.replace(' ', "%20");
            address.extend(tag.get("location").map(|place| format!("#{place}")));
            let rows = shown.rows[shown.between(area.top, area.bottom)].iter();
            let is_shown = rows
                .flat_map(|row| &row.spots)
                .any(|spot| spot.content.is_some() && area.columns().contains(&spot.column));
            (is_shown && is_safe(&address)).then_some((area, address))
        };
        Self(source.sheet.all("hyperlinks").flat_map(|list| &list.children).filter_map(link).collect())
    }

    /// Adds to the sheet's relationships only the addresses that this request shows.
    pub fn fill(&self, filled: &Filled, related: &mut Vec<Tag>) -> Result<Option<Tag>, Error> {
        let mut links = Vec::new();
        for (area, address) in &self.0 {
            for area in filled.repeats(*area) {
                let id = format!("link{}", links.len());
                related.push(relationship(&id, "hyperlink", address).with("TargetMode", "External"));
                links.push(Tag::new("hyperlink").with("ref", spell_areas([area])).with("r:id", id));
                if links.len() > MAX_HYPERLINKS {
                    return Err(Error::limit("hyperlinks in a download", MAX_HYPERLINKS));
                }
            }
        }
        Ok((!links.is_empty()).then(|| Tag::new("hyperlinks").holding(links)))
    }
}
