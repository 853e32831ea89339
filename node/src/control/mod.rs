//! XCute's control rows: which cell of rows 1 to 3 does what, and whether all that they can say is supported.
//! What the manual leaves open is assumed here and in `run`, and listed in docs/control-rows.md.

mod command;
mod run;

pub use run::{Ending, Run};

use crate::Fault;
use crate::filter::Filter;
use crate::manifest::Manifest;
use crate::paging::PAGE;
use crate::report::{Table, set_address};
use a2z_protocol::query::Verb;
use a2z_sheet::{Address, CONTROL_ROWS, Phrase, Template, Workbook};
use command::Step;
use std::collections::BTreeSet;

const fn cell(row: u32, column: u32) -> Address {
    Address { row: row - 1, column: column - 1 }
}

const NUMBER: Address = cell(1, 1);
const IMPORTS: Address = cell(1, 2);
const READ_COOKIE: Address = cell(1, 7);
const VALIDATION_ERROR: Address = cell(2, 3);
const TRAP_BEFORE: Address = cell(2, 6);
const ERROR_TEXT: Address = cell(3, 1);
const COUNTS: Address = cell(3, 2);
const TRAP_AFTER: Address = cell(3, 6);
const WRITE_COOKIE: Address = cell(3, 7);
const FURTHER: Address = cell(3, 8);

const NOT_A_WRITE: &str = "this command writes, which needs ReadReport, or writes = true on the report";

pub struct ControlRows {
    /// The cells that hold anything. Further commands end at the first that does not.
    filled: BTreeSet<Address>,
    /// The databases that its commands can write to.
    pub written: Vec<usize>,
}

fn next(at: Address) -> Address {
    Address { column: at.column + 1, ..at }
}

impl ControlRows {
    /// Reads every branch of every command, so that what is not supported is known before a request meets it.
    pub fn new(
        book: &Workbook,
        manifest: &Manifest,
        template: &Template,
        tables: &[Table],
        is_shown_as_read: bool,
        faults: &mut Vec<Fault>,
    ) -> Self {
        let mut rows = Self { filled: template.cells().collect(), written: Vec::new() };
        let mut each = |at: Address, read: &mut dyn FnMut(&Phrase) -> Result<(), String>| {
            let phrases = template.shapes(at).unwrap_or_else(|error| {
                faults.push(Fault::internal(error));
                Vec::new()
            });
            let problems = phrases.into_iter().filter_map(|shape| read(&Phrase { shape, values: Vec::new() }).err());
            faults.extend(problems.map(|problem| Fault::internal(problem).within(template.place(at))));
        };
        let is_served = |at: Address| match template.input(at) {
            Some(_) if template.rows_of(at).is_none() => Ok(()),
            _ => Err(format!("{} cannot be filled: it repeats, or is not written out in rows 1 to 3", at.r1c1())),
        };
        each(IMPORTS, &mut |phrase| command::imports(phrase)?.into_iter().try_for_each(|(_, at)| is_served(at)));
        each(VALIDATION_ERROR, &mut |phrase| command::validation_error(phrase)?.into_iter().try_for_each(is_served));
        for at in [READ_COOKIE, WRITE_COOKIE] {
            each(at, &mut |phrase| {
                command::cookie(phrase)?.iter().flat_map(|it| it.area.addresses()).try_for_each(is_served)
            });
        }
        let mut seen = BTreeSet::from([IMPORTS, VALIDATION_ERROR, READ_COOKIE, WRITE_COOKIE]);
        let mut waiting = vec![TRAP_BEFORE, TRAP_AFTER, FURTHER];
        while let Some(at) = waiting.pop() {
            if !rows.filled.contains(&at) || !seen.insert(at) {
                continue;
            }
            waiting.extend((![TRAP_BEFORE, TRAP_AFTER].contains(&at)).then(|| next(at)));
            each(at, &mut |phrase| {
                for step in command::steps(phrase)? {
                    match &step {
                        Step::Goto(to) if !rows.filled.contains(to) => {
                            return Err(format!("GOTO leads to {}, which is empty", to.r1c1()));
                        }
                        Step::Goto(to) => waiting.push(*to),
                        Step::SkipNext => waiting.push(next(next(at))),
                        Step::OverWrite(_, at) | Step::OverRead(_, at) | Step::Sql { at, .. } => is_served(*at)?,
                        _ => {}
                    }
                    rows.written.extend(check(&step, book, manifest, tables)?);
                }
                Ok(())
            });
        }
        // Up to the first branch or page, every request runs these cells.
        for at in std::iter::successors(Some(FURTHER), |at| Some(next(*at))).take_while(|_| is_shown_as_read) {
            let Ok([shape]) = <[String; 1]>::try_from(template.shapes(at).unwrap_or_default()) else { break };
            let steps = command::steps(&Phrase { shape, values: Vec::new() }).unwrap_or_default();
            if steps.iter().any(Step::writes) {
                each(at, &mut |_| Err(format!("{NOT_A_WRITE}. To run it only in a save, put it under IF(E3<>\"\",…)")));
            }
            if steps.iter().any(|step| matches!(step, Step::Page(_) | Step::Goto(_) | Step::SkipNext)) {
                break;
            }
        }
        // Any other cell of these rows is a note or a formula's helper, unless it reads as a command.
        let is_used = |at: &Address| seen.iter().any(|command| template.feeds(*at, *command));
        for at in rows.filled.iter().filter(|at| at.row < CONTROL_ROWS && !seen.contains(at) && !is_used(at)) {
            each(*at, &mut |phrase| match phrase.shape.split_once('=').map(|(name, _)| name.trim()) {
                Some(name) if name.len() > 2 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c)) => {
                    Err(format!("{name} is not supported in this cell, and would not be run"))
                }
                _ => Ok(()),
            });
        }
        rows
    }
}

/// Whether all that a step names exists. Returns the database that it writes to, if it does.
fn check(step: &Step, book: &Workbook, manifest: &Manifest, tables: &[Table]) -> Result<Option<usize>, String> {
    let report = |name: &str| manifest.report(name).ok_or_else(|| format!("there is no report {name}"));
    let is_here = |name: &str| {
        let (name, entry) = report(name)?;
        match tables.iter().filter(|table| table.report == *name).count() == entry.tables.len() {
            true => Ok(()),
            false => Err(format!(
                "the report {name} must have this `sheet`, and tables whose names no other report of it has"
            )),
        }
    };
    let all_tables = || manifest.reports.values().flat_map(|report| &report.tables);
    match step {
        Step::Page(page) if page.verb == Verb::WriteReport => drop(report(&page.name)?),
        Step::Page(page) if !book.visible_sheets().any(|sheet| unicase::eq(sheet, &page.name)) => {
            return Err(format!("there is no visible sheet {}", page.name));
        }
        Step::Parameter(name, _) => {
            let binds = |sql: &String| {
                crate::db::Select::new("", sql, false).parameters().iter().any(|it| unicase::eq(it, name))
            };
            let files = manifest.reports.values().filter_map(|report| report.file.as_ref());
            let is_ours = [PAGE, "Format"].iter().any(|it| it.eq_ignore_ascii_case(name))
                || set_address(name).is_some_and(|it| it.is_ok());
            if !is_ours && !all_tables().map(|(_, table)| &table.sql).chain(files).any(binds) {
                return Err(format!("{name} is not supported, and is no parameter of any report's SQL"));
            }
        }
        Step::Filter(filter @ Filter { table: Some(table), .. })
            if !all_tables().any(|(name, _)| filter.is_about(name)) =>
        {
            return Err(format!("there is no table {table}"));
        }
        Step::OverWrite(name, _) => is_here(name)?,
        Step::OverRead(name, _) => {
            is_here(name)?;
            let saved = tables.iter().find(|table| unicase::eq(&table.report, name) && table.target.is_some());
            return saved
                .map(|table| Some(table.database))
                .ok_or_else(|| format!("the report {name} has no `save_to`"));
        }
        Step::Sql { report, table, statement, .. } => {
            return Ok(Some(database_of(manifest, report, table)?).filter(|_| !statement.is_query()));
        }
        _ => {}
    }
    Ok(None)
}

fn database_of(manifest: &Manifest, report: &str, table: &str) -> Result<usize, String> {
    let entry =
        manifest.report(report).and_then(|(_, it)| it.tables.iter().find(|(name, _)| unicase::eq(&***name, table)));
    let (_, entry) = entry.ok_or_else(|| format!("there is no table {report}!{table}"))?;
    Ok(crate::databases::Databases::place(manifest, entry.database.as_ref()))
}
