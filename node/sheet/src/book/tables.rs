//! Excel tables: the ranges that "Format as Table" makes.

use std::sync::Arc;

use roxmltree::Node;

use super::styles::{Overlay, Styles};
use super::table_styles::{Stripes, TableStyle};
use super::xml::{self, Element};
use crate::address::Area;

pub struct ExcelTable {
    pub name: String,
    /// With its header and totals rows.
    pub area: Area,
    pub header_rows: u32,
    pub totals_rows: u32,
    pub columns: Vec<String>,
    pub filtered: bool,
    /// Without the parts that the table turns off.
    pub style: Option<Arc<TableStyle>>,
}

impl ExcelTable {
    pub(super) fn read(root: Node, styles: &Styles) -> Option<Self> {
        let columns = root.list("tableColumns", "tableColumn");
        Some(Self {
            name: root.attr("displayName").or(root.attr("name"))?.into(),
            area: Area::parse(root.attr("ref")?)?,
            header_rows: root.parsed("headerRowCount").unwrap_or(1),
            totals_rows: root.parsed("totalsRowCount").unwrap_or(0),
            columns: columns.map(|column| xml::unescape(column.attr("name").unwrap_or_default())).collect(),
            filtered: is_filtered(root),
            style: root.child("tableStyleInfo").and_then(|choices| style(choices, styles)).map(Arc::new),
        })
    }
}

/// Whether a sheet or a table has a filter with a condition.
pub(super) fn is_filtered(root: Node) -> bool {
    root.list("autoFilter", "filterColumn").next().is_some()
}

fn style(choices: Node, styles: &Styles) -> Option<TableStyle> {
    let mut style = styles.table_style(choices.attr("name")?)?;
    for (flag, part) in [("showFirstColumn", &mut style.first_column), ("showLastColumn", &mut style.last_column)] {
        if !choices.flag(flag) {
            *part = Overlay::default();
        }
    }
    for (flag, part) in [("showRowStripes", &mut style.row_stripes), ("showColumnStripes", &mut style.column_stripes)] {
        if !choices.flag(flag) {
            *part = Stripes::default();
        }
    }
    Some(style)
}
