//! Keeps headings in sight: frozen rows and columns on the screen, and title rows on each printed page.

use std::ops::Range;

use super::css::StyleSheet;
use crate::address::{Area, SHEET_COLUMNS, SHEET_ROWS};
use crate::plan::Plan;
use crate::view::{View, between, named_areas};

pub struct Headings {
    /// The rows that stay in place are those before this one.
    frozen_rows: u32,
    titles: Option<Range<u32>>,
    /// The media query under which rows stay, and the one for columns: a window with as much room again.
    windows: [String; 2],
}

/// Browsers put a table's head first, wherever it is written. To print it under other rows, the table falls apart
/// into two that have the same columns.
const LATE_HEAD: &str = "caption,caption+colgroup{display:none}@media screen{thead{display:table-row-group}}\
@media print{table,caption{display:block}caption+colgroup{display:table-column-group}td{max-width:0}}";

impl Headings {
    pub fn new(plan: &Plan, view: &View<'_>) -> Self {
        let is_rows = |area: &Area| area.right == SHEET_COLUMNS - 1 && area.bottom < SHEET_ROWS - 1;
        let titles = named_areas(plan, "_xlnm.Print_Titles").ok().and_then(|areas| areas.into_iter().find(is_rows));
        let titles = titles.and_then(|area| whole_rows(plan, area.top..area.bottom + 1));
        let frozen = view.sheet.looks.frozen;
        let end = titles.as_ref().filter(|titles| frozen.row > titles.start).map_or(0, |titles| titles.end);
        let frozen_rows = whole_rows(plan, 0..frozen.row.max(end)).map_or(0, |rows| rows.end);
        let sizes = [view.height(before(&view.rows, frozen_rows)), view.pixels(before(&view.columns, frozen.column))];
        let window = |side, size: u32| format!("@media screen and (min-{side}:{}px)", size.saturating_mul(2));
        Self { frozen_rows, titles, windows: [window("height", sizes[0]), window("width", sizes[1])] }
    }

    /// The markup that goes before each row that begins a section. The last ends the table's final section.
    pub fn sections(&self, view: &View<'_>, columns: &str, css: &mut StyleSheet) -> Vec<(u32, String)> {
        let mut starts = vec![0, self.frozen_rows];
        starts.extend(self.titles.iter().flat_map(|titles| [titles.start, titles.end]));
        starts.sort_unstable();
        starts.dedup();
        let (mut sections, mut close) = (Vec::new(), String::new());
        for &start in starts.iter().filter(|_| starts.len() > 1) {
            let above = before(&view.rows, start);
            let is_head = self.titles.as_ref().is_some_and(|titles| titles.start == start);
            if is_head && !above.is_empty() {
                css.add(LATE_HEAD);
                close += &format!("<caption></caption>{columns}\n");
            }
            let mut class = String::new();
            if start < self.frozen_rows {
                let rules = format!(
                    "{}{{&{{position:sticky;top:{}px;z-index:5;background:#fff}}}}",
                    self.windows[0],
                    view.height(above)
                );
                class = format!(" class=\"{}\"", css.class_with(rules));
            }
            let tag = if is_head { "thead" } else { "tbody" };
            sections.push((start, format!("{close}<{tag}{class}>\n")));
            close = format!("</{tag}>\n");
        }
        sections.push((u32::MAX, close));
        sections
    }

    pub fn freezes(&self, view: &View<'_>, area: Area) -> bool {
        area.top < self.frozen_rows || area.right < view.sheet.looks.frozen.column
    }

    /// The rules for the class `&` of a cell that it freezes.
    pub fn cell(&self, view: &View<'_>, area: Area) -> String {
        // Borders belong to the table and scroll with it, so the cell draws a copy of its own.
        let mut rules = String::from(
            "@media screen{:where(&){background-color:#fff}\
             &::after{content:'';position:absolute;inset:-.5px;border:inherit;pointer-events:none}}",
        );
        if area.right < view.sheet.looks.frozen.column {
            let left = view.pixels(before(&view.columns, area.left));
            rules +=
                &format!("{}{{&{{position:sticky;left:{left}px;z-index:3}}&.o,&.h{{z-index:4}}}}", self.windows[1]);
        }
        rules
    }
}

fn before(lines: &[u32], end: u32) -> &[u32] {
    end.checked_sub(1).map_or(&[], |last| between(lines, 0, last))
}

/// The rows, with any more that it takes to cut no merge. None if some of them repeat.
fn whole_rows(plan: &Plan, mut rows: Range<u32>) -> Option<Range<u32>> {
    let mut merges = plan.merges.clone();
    merges.sort_by_key(|merge| merge.top);
    for merge in &merges {
        if merge.top < rows.end {
            rows.end = rows.end.max(merge.bottom + 1);
        }
    }
    merges.sort_by_key(|merge| std::cmp::Reverse(merge.bottom));
    for merge in &merges {
        if merge.bottom >= rows.start {
            rows.start = rows.start.min(merge.top);
        }
    }
    plan.bands.iter().all(|band| band.bottom < rows.start || band.top >= rows.end).then_some(rows)
}
