//! Times the renderer alone on the demo's ledger: `cargo run --release -p a2z-sheet --example measure`.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use a2z_sheet::{Error, Field, Records, Settings, TableSpec, Template, Workbook};

const LEDGER: &[u8] = include_bytes!("../../../examples/Sales/Sales.xlsx");
/// Eight fields and two formulas.
const CELLS_IN_A_ROW: f64 = 10.0;

/// The best of a second's runs, in microseconds.
fn time(mut work: impl FnMut() -> Result<(), Error>) -> Result<f64, Error> {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < Duration::from_secs(1) {
        let run = Instant::now();
        work()?;
        best = best.min(run.elapsed());
    }
    Ok(best.as_secs_f64() * 1e6)
}

fn main() -> Result<(), Error> {
    let tables = [TableSpec { name: "orders".into(), one: false, ..TableSpec::default() }];
    let load = || Template::compile(&Arc::new(Workbook::read(LEDGER, &Settings::default())?), "List", Some(&tables));
    println!("read and compile: {:.0} µs", time(|| load().map(drop))?);
    let template = load()?;
    for rows in [20, 1_000, 10_000, 100_000] {
        let mut records = [Records::default()];
        for id in 1..=rows {
            let day = format!("2026-{:02}-{:02}", id % 12 + 1, id % 28 + 1);
            for placeholder in template.placeholders(0) {
                records[0].push(match placeholder.column.as_str() {
                    "day" => Field::DateText(&day),
                    "id" | "qty" | "price" => Field::Integer(id * 7 % 1999),
                    _ => Field::Text("六角ボルト M8"),
                });
            }
            records[0].end_record();
        }
        let mut page = Vec::new();
        let micros = time(|| {
            page.clear();
            template.render_html(&records, &AtomicBool::new(false), black_box(&mut page))
        })?;
        let per_cell = micros / rows as f64 / CELLS_IN_A_ROW;
        let (page, held) = (page.len(), records[0].bytes());
        println!("{rows} rows: {micros:.1} µs, {per_cell:.3} µs a cell, page {page} bytes, records {held} bytes");
    }
    Ok(())
}
