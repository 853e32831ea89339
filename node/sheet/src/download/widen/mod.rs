//! Repeats a block of columns in the workbook's own parts, as inserting copies in Excel would, for a cross table.

mod block;

use std::collections::HashMap;
use std::io::{Cursor, Write};
use std::ops::RangeInclusive;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use self::block::{Block, Side};
use super::tag::Tag;
use super::tokens::{self, Kind, spell_areas};
use crate::address::{Address, Area, SHEET_COLUMNS};
use crate::book::Sheet;
use crate::book::package::{Package, part_of};
use crate::limits::MAX_CELLS;
use crate::{Error, Workbook};

impl Workbook {
    /// The workbook in which these columns of a sheet stand `copies` times, side by side.
    pub(crate) fn widen(&self, sheet: usize, columns: RangeInclusive<u32>, copies: u32) -> Result<Workbook, Error> {
        let (left, right) = (*columns.start(), *columns.end().max(columns.start()));
        let block = Block { sheet: &self.sheets[sheet].name, left, right, copies: copies.max(1) };
        self.check_room(sheet, &block).map_err(|error| error.at(block.sheet))?;
        let mut package = Package::open(&self.file)?;
        let mut changed = HashMap::new();
        let mut change = |package: &mut Package, part: &str, edit: &dyn Fn(&mut Tag) -> Result<(), Error>| {
            let mut root = Tag::read(package, part)?;
            edit(&mut root)?;
            changed.insert(part.to_ascii_lowercase(), root.document());
            Ok::<_, Error>(())
        };
        for (index, own) in self.sheets.iter().enumerate() {
            let Some(part) = &own.part else { continue };
            let editor = Editor { block: &block, sheet: own, is_widened: index == sheet };
            change(&mut package, part, &|root| editor.worksheet(root))?;
            for link in package.relationships(part).unwrap_or_default().iter().filter(|_| index == sheet) {
                if matches!(link.kind.as_str(), "drawing" | "table") {
                    change(&mut package, &link.part, &|root| editor.attachment(root))?;
                }
            }
        }
        if let Some(main) = part_of(&package.relationships("")?, "officeDocument") {
            change(&mut package, main, &|root| names(&block, root))?;
        }
        let bytes = repack(&self.file, &changed).map_err(|error| Error::invalid(error).at(block.sheet))?;
        Workbook::read(&bytes, &self.settings)
    }

    fn check_room(&self, sheet: usize, block: &Block) -> Result<(), Error> {
        let cells = &self.cells[self.sheets[sheet].cells.clone()];
        let more = block.copies as usize - 1;
        let last = cells.iter().filter(|cell| !cell.is_empty()).map(|cell| cell.at.column).fold(block.right, u32::max);
        if more.saturating_mul(block.width() as usize).saturating_add(last as usize) >= SHEET_COLUMNS as usize {
            return Err(Error::limit("columns in a sheet", SHEET_COLUMNS as usize));
        }
        let added = cells.iter().filter(|cell| block.contains(cell.at.column)).count().saturating_mul(more);
        if added > MAX_CELLS.saturating_sub(self.cells.len()) {
            return Err(Error::limit("cells in a workbook", MAX_CELLS));
        }
        Ok(())
    }
}

fn repack(file: &[u8], changed: &HashMap<String, Vec<u8>>) -> zip::result::ZipResult<Vec<u8>> {
    let (mut old, mut new) = (ZipArchive::new(Cursor::new(file))?, ZipWriter::new(Cursor::new(Vec::new())));
    for index in 0..old.len() {
        let entry = old.by_index_raw(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        match changed.get(&name.to_ascii_lowercase()) {
            Some(bytes) => {
                let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
                new.start_file(name, options.compression_level(Some(1)))?;
                new.write_all(bytes)?;
            }
            None => new.raw_copy_file(entry)?,
        }
    }
    Ok(new.finish()?.into_inner())
}

fn names(block: &Block, root: &mut Tag) -> Result<(), Error> {
    let lists = root.children.iter_mut().filter(|list| list.name == "definedNames");
    for name in lists.flat_map(|list| &mut list.children) {
        name.text = block.formula(&name.text, Address::default(), Address::default(), Side::Name)?;
    }
    Ok(())
}

/// Replaces each child with any number of elements.
fn expand(parent: &mut Tag, mut each: impl FnMut(Tag) -> Result<Vec<Tag>, Error>) -> Result<(), Error> {
    for child in std::mem::take(&mut parent.children) {
        parent.children.extend(each(child)?);
    }
    Ok(())
}

struct Editor<'a> {
    block: &'a Block<'a>,
    sheet: &'a Sheet,
    is_widened: bool,
}

impl Editor<'_> {
    fn worksheet(&self, parent: &mut Tag) -> Result<(), Error> {
        expand(parent, |mut tag| {
            match tag.name.as_str() {
                "sheetData" => self.rows(&mut tag)?,
                "conditionalFormatting" | "dataValidation" => return self.rules(tag),
                "mergeCell" | "hyperlink" | "col" | "colBreaks" | "pane" | "autoFilter" if self.is_widened => {
                    return self.setting(tag);
                }
                _ => self.worksheet(&mut tag)?,
            }
            Ok(vec![tag])
        })
    }

    fn setting(&self, mut tag: Tag) -> Result<Vec<Tag>, Error> {
        let block = self.block;
        let over = |areas: Vec<Area>| areas.into_iter().map(|area| tag.clone().with("ref", spell_areas([area])));
        match (tag.name.as_str(), tag.area("ref")) {
            ("mergeCell" | "hyperlink", Some(area)) => return Ok(over(block.merges(area)).collect()),
            ("autoFilter", Some(area)) => tag.set("ref", spell_areas([block.stretched(area)])),
            ("col", _) => {
                let [left, right] = ["min", "max"].map(|end| tag.number(end).unwrap_or(1).saturating_sub(1));
                let pieces = block.pieces(Area { top: 0, left, bottom: 0, right }).into_iter();
                return Ok(pieces
                    .map(|(.., it)| tag.clone().with("min", it.left + 1).with("max", it.right + 1))
                    .collect());
            }
            // A break and a frozen pane both count the columns before them.
            ("colBreaks", _) => expand(&mut tag, |entry| {
                let places = block.places(entry.number("id").unwrap_or(0).saturating_sub(1));
                Ok(places.into_iter().map(|(_, column)| entry.clone().with("id", column + 1)).collect())
            })?,
            ("pane", _) => {
                if let Some(count @ 1..) = tag.number("xSplit") {
                    tag.set("xSplit", block.first(count - 1) + 1);
                }
            }
            _ => {}
        }
        Ok(vec![tag])
    }

    fn rows(&self, data: &mut Tag) -> Result<(), Error> {
        let block = self.block;
        // What a merge shows must not be copied under it as it stretches.
        let is_stretched = |merge: &&Area| merge.left == block.left && merge.right > block.right;
        let stretched: Vec<_> = self.sheet.merges.iter().filter(is_stretched).collect();
        let (mut shared, mut number) = (HashMap::new(), 0);
        for row in data.children.iter_mut().filter(|row| row.name == "row") {
            number = row.number("r").unwrap_or(number + 1);
            let (mut next, mut cells) = (Address { row: number.saturating_sub(1), column: 0 }, Vec::new());
            for mut cell in std::mem::take(&mut row.children).into_iter().filter(|cell| cell.name == "c") {
                let at = cell.get("r").and_then(Address::parse).unwrap_or(next);
                next.column = at.column + 1;
                let origin = cell.child_mut("f").map_or(at, |formula| unshare(formula, at, &mut shared));
                let places =
                    if self.is_widened { block.places(at.column) } else { vec![(Side::OtherSheet, at.column)] };
                for (side, column) in places {
                    let mut copy = cell.clone().with("r", Address { column, ..at });
                    if matches!(side, Side::Copy(1..)) && stretched.iter().any(|merge| merge.contains(at)) {
                        copy.children.clear();
                    }
                    if let Some(formula) = copy.child_mut("f") {
                        self.formula(formula, origin, at, side).map_err(|error| error.at(self.sheet.place(at)))?;
                    }
                    cells.push((column, copy));
                }
            }
            cells.sort_by_key(|(column, _)| *column);
            row.children = cells.into_iter().map(|(_, cell)| cell).collect();
        }
        Ok(())
    }

    fn formula(&self, formula: &mut Tag, origin: Address, at: Address, side: Side) -> Result<(), Error> {
        formula.text = self.block.formula(&formula.text, origin, at, side)?;
        if let Some(area) = formula.area("ref").filter(|_| self.is_widened) {
            let piece =
                self.block.pieces(area).into_iter().find(|piece| piece.0 == side && piece.2.size() == area.size());
            let why = "an array formula must lie wholly inside or outside the columns that repeat";
            formula.set("ref", spell_areas([piece.ok_or_else(|| Error::invalid(why))?.2]));
        }
        Ok(())
    }

    /// A rule that refers to cells is repeated for each copy. Any other stays one, so that a scale spans them all.
    fn rules(&self, mut holder: Tag) -> Result<Vec<Tag>, Error> {
        let areas = holder.covered();
        let Some(origin) = areas.iter().copied().reduce(Area::hull).map(Area::first) else { return Ok(Vec::new()) };
        let cut = |area: &Area| match self.is_widened {
            true => self.block.pieces(*area),
            false => vec![(Side::OtherSheet, area.first(), *area)],
        };
        let pieces: Vec<_> = areas.iter().flat_map(cut).collect();
        let rules: Vec<_> = holder.children.extract_if(.., |child| child.name == "cfRule").collect();
        let alone = |rule| Tag { children: [vec![rule], holder.children.clone()].concat(), ..holder.clone() };
        let singles = if rules.is_empty() { vec![holder.clone()] } else { rules.into_iter().map(alone).collect() };
        let mut out = Vec::new();
        for mut single in singles {
            let refers = |text: &&mut String| tokens::split(text).iter().any(|it| matches!(it.kind, Kind::Cells(_)));
            let is_scale = single.descendants().any(|tag| tag.name == "cfvo");
            let size = if single.formulas().iter().any(refers) && !is_scale { 1 } else { pieces.len().max(1) };
            for group in pieces.chunks(size) {
                let (mut rule, (side, at, _)) = (single.clone(), group[0]);
                for text in rule.formulas() {
                    *text =
                        self.block.formula(text, origin, at, side).map_err(|error| error.at(self.sheet.place(at)))?;
                }
                let covered = spell_areas(group.iter().map(|piece| piece.2));
                match rule.child_mut("sqref") {
                    Some(list) => list.text = covered,
                    None => rule.set("sqref", covered),
                }
                out.push(rule);
            }
        }
        Ok(out)
    }

    /// An Excel table or a drawing.
    fn attachment(&self, root: &mut Tag) -> Result<(), Error> {
        let block = self.block;
        let Some(area) = root.area("ref") else { return expand(root, |anchor| self.anchor(anchor)) };
        root.set("ref", spell_areas([block.stretched(area)]));
        let Some(list) = root.child_mut("tableColumns") else { return Ok(()) };
        let mut columns = Vec::new();
        for (entry, column) in list.children.iter().zip(area.left..) {
            // No copy keeps the name, so that a reference to it is an error and not a total of one copy.
            let name = |place| format!("{} {place}", entry.get("name").unwrap_or_default());
            columns.extend(block.places(column).into_iter().map(|(side, place)| match side {
                Side::Copy(_) => (place, entry.clone().with("name", name(place))),
                _ => (place, entry.clone()),
            }));
        }
        columns.sort_by_key(|(place, _)| *place);
        list.children = columns.into_iter().map(|(_, entry)| entry).collect();
        Ok(())
    }

    fn anchor(&self, mut anchor: Tag) -> Result<Vec<Tag>, Error> {
        let column = |corner| anchor.child(corner)?.child("col")?.text.trim().parse::<u32>().ok();
        let Some(left) = column("from").filter(|left| *left < SHEET_COLUMNS) else {
            // Newer shapes are wrapped in a choice of spellings.
            expand(&mut anchor, |inner| self.anchor(inner))?;
            return Ok(vec![anchor]);
        };
        let right = column("to").map(|right| right.clamp(left, SHEET_COLUMNS - 1));
        let area = Area { top: 0, left, bottom: 0, right: right.unwrap_or(left) };
        let is_inside = self.block.contains(left) && right.is_some_and(|right| self.block.contains(right));
        let shift = self.block.first(left) - left;
        let areas = match is_inside || right.is_some() && matches!(anchor.get("editAs"), None | Some("twoCell")) {
            true => self.block.merges(area),
            false => vec![Area { left: left + shift, right: area.right + shift, ..area }],
        };
        let placed = |area: Area| {
            let mut copy = anchor.clone();
            for (corner, column) in [("from", area.left), ("to", area.right)] {
                if let Some(tag) = copy.child_mut(corner).and_then(|corner| corner.child_mut("col")) {
                    tag.text = column.to_string();
                }
            }
            copy
        };
        Ok(areas.into_iter().map(placed).collect())
    }
}

/// Gives a cell of a shared formula the text itself, and returns the cell that the text was written for.
fn unshare(formula: &mut Tag, at: Address, shared: &mut HashMap<u32, (String, Address)>) -> Address {
    let Some(group) = formula.number("si").filter(|_| formula.get("t") == Some("shared")) else { return at };
    formula.unset(&["t", "si", "ref"]);
    if !formula.text.is_empty() {
        shared.insert(group, (formula.text.clone(), at));
    }
    let (text, origin) = shared.get(&group).cloned().unwrap_or((String::new(), at));
    formula.text = text;
    origin
}

#[cfg(test)]
mod tests {
    use rust_xlsxwriter::Format;

    use super::*;

    /// Three copies of columns C to `right`, with formulas at these cells.
    fn widened(right: u32, formulas: &[(&str, &str)]) -> Result<Workbook, Error> {
        let mut book = rust_xlsxwriter::Workbook::new();
        let sheet = book.add_worksheet().set_name("表 1").unwrap();
        sheet.set_column_width(2, 20).unwrap().set_print_area(0, 0, 9, right as u16).unwrap();
        sheet.merge_range(0, 0, 0, right as u16, "title", &Format::new()).unwrap();
        sheet.merge_range(1, 2, 2, 2, "{{m.name}}", &Format::new()).unwrap();
        for (at, text) in formulas {
            let at = Address::parse(at).unwrap();
            sheet.write_formula(at.row, at.column as u16, *text).unwrap();
        }
        book.add_worksheet().write_formula(0, 0, "SUM('表 1'!C5)+'表 1'!F5+F5").unwrap();
        Workbook::read(&book.save_to_buffer().unwrap(), &Default::default())?.widen(0, 2..=right, 3)
    }

    fn formulas(book: &Workbook) -> Vec<String> {
        book.cells.iter().filter_map(|cell| Some(format!("{}={}", cell.at, cell.formula.as_ref()?.text))).collect()
    }

    #[test]
    fn references_follow_the_copies() {
        let inside = "B6+C5/SUM($C5:$C5)+SUM($C5:C5)+A5+$B5+D5&\"C5\"";
        let book = widened(2, &[("A5", "C5"), ("D5", "SUM(C5)+C5+LOG10(C:C)"), ("C6", inside)]).unwrap();
        let expected = [
            "A5=C5",
            "F5=SUM(C5:E5)+E5+LOG10(C:E)",
            "C6=B6+C5/SUM($C5:$E5)+SUM($C5:C5)+A5+$B5+F5&\"C5\"",
            "D6=C6+D5/SUM($C5:$E5)+SUM($C5:D5)+A5+$B5+F5&\"C5\"",
            "E6=D6+E5/SUM($C5:$E5)+SUM($C5:E5)+A5+$B5+F5&\"C5\"",
            "A1=SUM('表 1'!C5:E5)+'表 1'!H5+F5",
        ];
        assert_eq!(formulas(&book), expected);
        let sheet = &book.sheets[0];
        assert_eq!(spell_areas(sheet.merges.clone()), "A1:E1 C2:C3 D2:D3 E2:E3");
        assert_eq!([3, 4, 5].map(|column| sheet.column(column).size > Some(19.0)), [true, true, false]);
        assert_eq!(book.defined("_xlnm.Print_Area", 0), Some("'表 1'!$A$1:$E$10"));
    }

    #[test]
    fn a_range_over_part_of_the_block_takes_that_part_of_each_copy() {
        let book = widened(3, &[("E5", "SUM(C5:C5)+MAX(D5)+SUM(C5:D5)")]).unwrap();
        assert_eq!(formulas(&book)[0], "I5=SUM(C5:C5,E5:E5,G5:G5)+MAX(D5,F5,H5)+SUM(C5:H5)");
        let error = widened(3, &[("E5", "COUNTIF(C5:C5,1)")]).err().unwrap().to_string();
        assert!(error.starts_with("表 1!E5: C5:C5 takes only some"), "{error}");
    }

    #[test]
    fn rules_breaks_and_shapes_follow_the_copies() -> Result<(), rust_xlsxwriter::XlsxError> {
        use rust_xlsxwriter::{ConditionalFormat2ColorScale, ConditionalFormatFormula, DataValidation, Shape};
        let mut book = rust_xlsxwriter::Workbook::new();
        let sheet = book.add_worksheet().write(0, 1, 1)?.set_vertical_page_breaks(&[3])?;
        sheet.add_conditional_format(0, 1, 0, 2, &ConditionalFormatFormula::new().set_rule("=B1>$D1"))?;
        sheet.add_conditional_format(1, 1, 1, 1, &ConditionalFormat2ColorScale::new())?;
        sheet.add_data_validation(2, 1, 2, 3, &DataValidation::new().allow_list_strings(&["a"])?)?;
        sheet.insert_shape(0, 4, &Shape::textbox())?;
        let book = Workbook::read(&book.save_to_buffer()?, &Default::default()).unwrap().widen(0, 1..=1, 2).unwrap();
        let mut package = Package::open(&book.file).unwrap();
        let all = ["xl/worksheets/sheet1.xml", "xl/drawings/drawing1.xml"].map(|part| package.text(part).unwrap());
        let expected =
            [">B1&gt;$E1<", ">C1&gt;$E1<", ">D1&gt;$E1<", "\"B2 C2\"", "\"B3 C3 D3:E3\"", "id=\"4\"", "col>5<"];
        assert!(expected.iter().all(|text| all.concat().contains(text)), "{all:?}");
        Ok(())
    }
}
