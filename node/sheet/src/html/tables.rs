//! Gives the cells of an Excel table its style. A row says which stripe it is in, so the stripes cost a cell nothing.

use super::css;
use crate::address::{Address, Area};
use crate::book::table_styles::{TableStyle, stripe};
use crate::book::{ExcelTable, Overlay, Style};
use crate::plan::Plan;

/// All that decides how a table's style treats a cell.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Seat {
    table: usize,
    part: Part,
    /// Whether it lies along the table's top, right, bottom and left.
    edges: [bool; 4],
    column_stripe: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Header,
    Body,
    Totals,
    /// The row under a table whose last row repeats, which draws the table's bottom edge.
    Below,
}

/// A table that crosses a row, with the sizes of its stripes unless the row is its header or totals.
pub type Striping = (usize, Option<[u32; 2]>);

/// The cells that each table's style reaches.
pub fn areas(plan: &Plan) -> impl Iterator<Item = (Area, usize)> {
    let styled = plan.book.sheets[plan.sheet].tables.iter().enumerate().filter(|(_, table)| table.style.is_some());
    styled.map(|(index, table)| {
        let repeats = plan.band_at(table.area.bottom).is_some_and(|band| plan.bands[band].bottom == table.area.bottom);
        (Area { bottom: table.area.bottom + u32::from(repeats), ..table.area }, index)
    })
}

fn part(table: &ExcelTable, row: u32) -> Part {
    match table.area {
        Area { bottom, .. } if row > bottom => Part::Below,
        Area { top, .. } if row - top < table.header_rows => Part::Header,
        Area { bottom, .. } if bottom - row < table.totals_rows => Part::Totals,
        _ => Part::Body,
    }
}

pub fn striping(tables: &[ExcelTable], row: u32) -> Vec<Striping> {
    let crossing = tables.iter().enumerate().filter(|(_, table)| table.area.rows().contains(&row));
    let sizes = |table: &ExcelTable| Some(table.style.as_ref()?.row_stripes.sizes);
    crossing.map(|(index, table)| (index, sizes(table).filter(|_| part(table, row) == Part::Body))).collect()
}

impl Seat {
    pub fn new(plan: &Plan, index: usize, at: Address) -> Self {
        let table = &plan.book.sheets[plan.sheet].tables[index];
        let Area { top, left, bottom, right } = table.area;
        let sizes = table.style.as_ref().map_or([1, 1], |style| style.column_stripes.sizes);
        let is_last = at.row == bottom && plan.band_at(bottom).is_none();
        Self {
            table: index,
            part: part(table, at.row),
            edges: [at.row == top, at.column == right, is_last, at.column == left],
            column_stripe: stripe(sizes, at.column - left),
        }
    }

    /// Rules for the class `&` that add the table's look wherever the cell has none of its own. A row in the second
    /// stripe has the class `z` and the table's number.
    pub fn rules(self, plan: &Plan, own: &Style) -> String {
        let Some(style) = &plan.book.sheets[plan.sheet].tables[self.table].style else { return String::new() };
        let has_colour = own.font.colour.is_some() && own.font.colour != plan.book.style(0).font.colour;
        let [first, second] = [0, 1].map(|row_stripe| {
            let look = self.look(style, row_stripe);
            css::overlay(&Overlay {
                bold: look.bold.filter(|on| *on),
                italic: look.italic.filter(|on| *on),
                colour: look.colour.filter(|_| !has_colour),
                fill: look.fill.filter(|_| own.fill.is_none()),
                borders: std::array::from_fn(|side| look.borders[side].filter(|_| own.borders[side].is_none())),
                ..look
            })
        });
        match self.table {
            _ if first == second => format!("&{{{first}}}"),
            table => format!(":where(:not(.z{table}))>&{{{first}}}:where(.z{table})>&{{{second}}}"),
        }
    }

    fn look(self, style: &TableStyle, row_stripe: usize) -> Overlay {
        if self.part == Part::Below {
            return Overlay { borders: [style.whole.borders[2], None, None, None], ..Overlay::default() };
        }
        let [top, right, bottom, left] = self.edges;
        let (as_row, as_column) = ([true, right, true, left], [top, true, bottom, true]);
        let is_body = self.part == Part::Body;
        // Weakest first, each with the edges of its own region that the cell lies along.
        let layers = [
            (true, &style.whole, self.edges),
            (is_body, &style.column_stripes.looks[self.column_stripe], as_column),
            (is_body, &style.row_stripes.looks[row_stripe], as_row),
            (right, &style.last_column, as_column),
            (left, &style.first_column, as_column),
            (self.part == Part::Header, &style.header, as_row),
            (self.part == Part::Totals, &style.totals, as_row),
        ];
        let over = |below: Overlay, (_, layer, edges): (bool, &Overlay, [bool; 4])| Overlay {
            bold: layer.bold.or(below.bold),
            italic: layer.italic.or(below.italic),
            underline: layer.underline.or(below.underline),
            strike: layer.strike.or(below.strike),
            colour: layer.colour.or(below.colour),
            fill: layer.fill.or(below.fill),
            borders: std::array::from_fn(|side| {
                if edges[side] { layer.borders[side] } else { layer.inside[side % 2] }.or(below.borders[side])
            }),
            ..below
        };
        layers.into_iter().filter(|(applies, ..)| *applies).fold(Overlay::default(), over)
    }
}
