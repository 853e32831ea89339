//! The filled sheet as a new workbook. It is built up from what is shown, never cut down from the template's file, so
//! that whatever this code does not know of stays out.

mod altered;
mod cells;
mod drawing;
mod links;
mod live;
mod rules;
mod setup;
mod source;
mod styles;
mod tables;

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use self::drawing::Drawing;
use self::links::{Hyperlinks, relationship, relationships};
use self::setup::Setup;
use self::source::Source;
use self::styles::Styles;
use super::filled::Filled;
use super::shown::Shown;
use super::tag::{Tag, put};
use super::tokens::Cells;
use crate::address::SHEET_ROWS;
use crate::book::drawing::PICTURE_KINDS;
use crate::book::package::Package;
use crate::calc::{Calc, Caller, Outcome};
use crate::layout::Row;
use crate::limits::MAX_OUTPUT_BYTES;
use crate::plan::Plan;
use crate::{Error, Records};

/// The XML of a download's sheet, before it is packed. A plain zip holds no more than 4 GiB.
const MAX_SHEET_BYTES: usize = 2 << 30;
/// XML goes to the compressor in pieces that stay in the processor's cache.
const PIECE_BYTES: usize = 64 << 10;

/// All of a download that no request changes.
pub struct Form {
    rows: cells::Rows,
    setup: Setup,
    rules: Vec<rules::Rule>,
    hyperlinks: Hyperlinks,
    drawing: Drawing,
    tables: Vec<tables::Table>,
    has_theme: bool,
    /// A zip of the parts that are the same in every download.
    packed: Vec<u8>,
}

impl Form {
    pub fn new(plan: &Plan, shown: &Shown) -> Result<Self, Error> {
        let mut package = Package::open(&plan.book.file)?;
        let mut source = Source::read(plan, &mut package)?;
        let mut styles = Styles::new(&plan.book, std::mem::take(&mut source.styles));
        let rows = cells::Rows::new(plan, shown, &source, &mut styles);
        let setup = Setup::new(plan, shown, &source, &mut styles);
        let rules = rules::read(plan, shown, &source, &mut styles)?;
        let mut output = Output::new();
        output.part("_rels/.rels", &relationships([relationship("book", "officeDocument", "xl/workbook.xml")]))?;
        output.part("xl/styles.xml", &styles.finish()?.document())?;
        let mut related = vec![
            relationship("sheet", "worksheet", "worksheets/sheet1.xml"),
            relationship("styles", "styles", "styles.xml"),
        ];
        if let Some(theme) = &source.theme {
            output.part("xl/theme/theme1.xml", &theme.document())?;
            related.push(relationship("theme", "theme", "theme/theme1.xml"));
        }
        output.part("xl/_rels/workbook.xml.rels", &relationships(related))?;
        Ok(Self {
            rows,
            setup,
            rules,
            hyperlinks: Hyperlinks::new(shown, &source, &mut package),
            drawing: Drawing::new(shown, &source, &mut package),
            tables: tables::read(plan, shown, &source, &mut package),
            has_theme: source.theme.is_some(),
            packed: output.finish()?,
        })
    }

    pub fn write<'a>(
        &'a self,
        filled: &Filled<'a>,
        calc: &mut Calc<'a>,
        records: &[Records],
    ) -> Result<Vec<u8>, Error> {
        if filled.lines.last().is_some_and(|line| line.filled >= SHEET_ROWS) {
            return Err(Error::limit("rows in an Excel sheet", SHEET_ROWS as usize));
        }
        let (altered, drawing) = (altered::find(filled, calc, records)?, self.drawing.fill(filled, calc)?);
        let (tables, mut related) = (tables::fill(&self.tables, filled), Vec::new());
        let mut tail = rules::fill(&self.rules, filled, calc, &altered)?;
        tail.extend(self.hyperlinks.fill(filled, &mut related)?);
        tail.extend(self.setup.printing(filled, calc)?);

        let mut output = Output::new();
        output.part("[Content_Types].xml", &content_types(self.has_theme, drawing.is_some(), tables.len()))?;
        output
            .zip
            .merge_archive(ZipArchive::new(Cursor::new(&self.packed)).map_err(unwritable)?)
            .map_err(unwritable)?;
        output.part("xl/workbook.xml", &self.setup.workbook(filled, calc.plan).document())?;
        if let Some(parts) = drawing {
            output.part("xl/drawings/drawing1.xml", &parts.drawing)?;
            output.part("xl/drawings/_rels/drawing1.xml.rels", &parts.related)?;
            for (name, bytes) in parts.pictures {
                output.part(&format!("xl/media/{name}"), bytes)?;
            }
            related.push(relationship("drawing", "drawing", "../drawings/drawing1.xml"));
            tail.push(Tag::new("drawing").with("r:id", "drawing"));
        }
        let mut table_parts = Vec::new();
        for (table, name) in tables.iter().zip((1..).map(|id| format!("table{id}"))) {
            output.part(&format!("xl/tables/{name}.xml"), table)?;
            related.push(relationship(&name, "table", &format!("../tables/{name}.xml")));
            table_parts.push(Tag::new("tablePart").with("r:id", name));
        }
        tail.extend(Tag::list("tableParts", table_parts));
        if !related.is_empty() {
            output.part("xl/worksheets/_rels/sheet1.xml.rels", &relationships(related))?;
        }

        output.part("xl/worksheets/sheet1.xml", &Tag::opening("worksheet"))?;
        self.setup.head(filled).for_each(|tag| tag.write(&mut output.xml));
        put(&mut output.xml, ["<sheetData>"]);
        self.rows.write(filled, calc, &altered, !self.setup.print_areas.is_empty(), &mut output)?;
        put(&mut output.xml, ["</sheetData>"]);
        self.setup.filter(filled).iter().for_each(|tag| tag.write(&mut output.xml));
        write_merges(filled, &mut output)?;
        tail.iter().for_each(|tag| tag.write(&mut output.xml));
        put(&mut output.xml, ["</worksheet>"]);
        output.finish()
    }
}

fn write_merges(filled: &Filled, output: &mut Output) -> Result<(), Error> {
    if !filled.merges.is_empty() {
        put(&mut output.xml, ["<mergeCells>"]);
        for merge in &filled.merges {
            put(&mut output.xml, ["<mergeCell ref=\""]);
            Cells::over(*merge, false).write(&mut output.xml);
            put(&mut output.xml, ["\"/>"]);
            output.drain()?;
        }
        put(&mut output.xml, ["</mergeCells>"]);
    }
    Ok(())
}

fn content_types(has_theme: bool, has_drawing: bool, tables: usize) -> Vec<u8> {
    let default =
        |extension: &str, kind: &str| Tag::new("Default").with("Extension", extension).with("ContentType", kind);
    let parts = [
        ("workbook", "spreadsheetml.sheet.main", true),
        ("worksheets/sheet1", "spreadsheetml.worksheet", true),
        ("styles", "spreadsheetml.styles", true),
        ("theme/theme1", "theme", has_theme),
        ("drawings/drawing1", "drawing", has_drawing),
    ];
    let parts = parts.into_iter().filter(|part| part.2).map(|(name, kind, _)| (name.to_string(), kind));
    let tables = (1..=tables).map(|id| (format!("tables/table{id}"), "spreadsheetml.table"));
    let parts = parts.chain(tables).map(|(name, kind)| {
        let kind = format!("application/vnd.openxmlformats-officedocument.{kind}+xml");
        Tag::new("Override").with("PartName", format!("/xl/{name}.xml")).with("ContentType", kind)
    });
    Tag::new("Types")
        .with("xmlns", "http://schemas.openxmlformats.org/package/2006/content-types")
        .holding([
            default("rels", "application/vnd.openxmlformats-package.relationships+xml"),
            default("xml", "application/xml"),
        ])
        .holding(PICTURE_KINDS.map(|(_, extension)| default(extension, &format!("image/{extension}"))))
        .holding(parts)
        .document()
}

/// Calculates as a formula in this cell would. None if that fails, since the page does without a rule that fails.
fn evaluate<'a, T>(
    calc: &mut Calc<'a>,
    row: Row,
    column: u32,
    work: impl Fn(&mut Calc<'a>) -> Outcome<T>,
) -> Result<Option<T>, Error> {
    calc.caller = Caller { row, column };
    match work(calc) {
        Ok(done) => Ok(Some(done)),
        Err(stop) => {
            calc.settle(stop, work).or_else(|it| if it.is_cancelled() || it.is_limit() { Err(it) } else { Ok(None) })
        }
    }
}

fn unwritable(why: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the download cannot be written: {why}"))
}

/// A zip that is being written, and the XML that waits to go into its last part.
struct Output {
    zip: ZipWriter<Cursor<Vec<u8>>>,
    xml: Vec<u8>,
    unpacked: usize,
}

impl Output {
    fn new() -> Self {
        Self { zip: ZipWriter::new(Cursor::new(Vec::new())), xml: Vec::new(), unpacked: 0 }
    }

    fn part(&mut self, name: &str, start: &[u8]) -> Result<(), Error> {
        let options = match name.starts_with("xl/media/") {
            true => SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
            false => {
                SimpleFileOptions::default().compression_method(CompressionMethod::Deflated).compression_level(Some(1))
            }
        };
        self.zip.start_file(name, options).map_err(unwritable)?;
        self.zip.write_all(start).map_err(unwritable)
    }

    #[inline]
    fn drain(&mut self) -> Result<(), Error> {
        if self.xml.len() < PIECE_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.unpacked += self.xml.len();
        if self.unpacked > MAX_SHEET_BYTES {
            return Err(Error::limit("unpacked bytes in a download", MAX_SHEET_BYTES));
        }
        if self.zip.get_ref().is_some_and(|file| file.get_ref().len() > MAX_OUTPUT_BYTES) {
            return Err(Error::limit("bytes in a download", MAX_OUTPUT_BYTES));
        }
        self.zip.write_all(&self.xml).map_err(unwritable)?;
        self.xml.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<u8>, Error> {
        self.flush()?;
        Ok(self.zip.finish().map_err(unwritable)?.into_inner())
    }
}
