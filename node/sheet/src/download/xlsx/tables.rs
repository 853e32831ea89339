//! Excel tables over their filled rows, so that they keep their style and their filter buttons.

use std::collections::HashSet;

use super::source::Source;
use crate::address::Area;
use crate::book::package::Package;
use crate::download::filled::Filled;
use crate::download::shown::Shown;
use crate::download::tag::Tag;
use crate::download::tokens::spell_areas;
use crate::plan::Plan;
use crate::value::Value;

/// Excel's own limit on the heading of a table's column.
const MAX_HEADING_CHARS: usize = 255;

pub struct Table {
    /// Without its totals row, whose cells Excel would check against settings that hold formulas.
    area: Area,
    has_filter: bool,
    headings: Vec<String>,
    style: Option<Tag>,
}

/// Excel calls a file damaged unless each heading is the text of its cell, so any other table is left as plain cells.
pub fn read(plan: &Plan, shown: &Shown, source: &Source, package: &mut Package) -> Vec<Table> {
    let links = package.relationships(&source.part).unwrap_or_default();
    let table = |root: Tag| {
        let mut area = root.area("ref").filter(|_| root.number("headerRowCount") != Some(0))?;
        area.bottom = area.bottom.checked_sub(root.number("totalsRowCount").unwrap_or(0))?;
        let spots = &shown.rows[shown.between(area.top, area.top)].first()?.spots;
        let heading = |column| {
            let spot = spots.iter().find(|spot| spot.column == column && !spot.may_hide)?;
            let Value::Text(text) = plan.constant(spot.content?)? else { return None };
            let is_plain = !text.contains(char::is_control) && !text.contains("_x");
            (is_plain && (1..=MAX_HEADING_CHARS).contains(&text.chars().count())).then(|| text.to_string())
        };
        let headings: Vec<_> = area.columns().map(heading).collect::<Option<_>>()?;
        let distinct: HashSet<_> = headings.iter().map(|text| text.to_lowercase()).collect();
        let is_sound = distinct.len() == headings.len()
            && area.top < area.bottom
            && plan.band_at(area.top).is_none()
            && !plan.merges.iter().any(|merge| merge.overlap(area).is_some());
        let is_built_in = |style: &&Tag| style.get("name").is_some_and(|name| name.starts_with("TableStyle"));
        let style = root.child("tableStyleInfo").filter(is_built_in).cloned();
        is_sound.then(|| Table { area, has_filter: root.child("autoFilter").is_some(), headings, style })
    };
    let parts = links.iter().filter(|link| link.kind == "table");
    parts.filter_map(|link| table(Tag::read(package, &link.part).ok()?)).collect()
}

/// The part of each table that shows its heading and at least one more row. They are numbered from 1.
pub fn fill(tables: &[Table], filled: &Filled) -> Vec<Vec<u8>> {
    let place = |table: &Table| {
        let lines = filled.lines_in(table.area);
        let [first, .., last] = lines[..] else { return None };
        (first.row == table.area.top)
            .then(|| spell_areas([Area { top: first.filled, bottom: last.filled, ..table.area }]))
    };
    let part = |((table, cells), id): ((&Table, String), u32)| {
        let column = |(name, id): (&String, u32)| Tag::new("tableColumn").with("id", id).with("name", name);
        let name = format!("Table{id}");
        Tag::new("table")
            .with("id", id)
            .with("name", &name)
            .with("displayName", name)
            .with("ref", &cells)
            .holding(table.has_filter.then(|| Tag::new("autoFilter").with("ref", cells)))
            .holding(Tag::list("tableColumns", table.headings.iter().zip(1..).map(column).collect()))
            .holding(table.style.clone())
            .document()
    };
    tables.iter().filter_map(|table| Some((table, place(table)?))).zip(1..).map(part).collect()
}
