//! Times a lookup or a running total in every row: `cargo run --release -p a2z-sheet --example lookups`.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use a2z_sheet::{Field, Records, Settings, TableSpec, Template, Workbook};

/// Row 2 repeats. A is a unique number, B one of 1,000 codes and C an amount.
const FORMULAS: [&str; 10] = [
    "VLOOKUP(A2,A$2:C$2,3,FALSE)",
    "VLOOKUP(A2+1,A$2:C$2,3,TRUE)",
    "SUM(C$2:C2)",
    "SUMIF(B$2:B$2,B2,C$2:C$2)",
    "SUMIF(B$2:B2,B2,C$2:C2)",
    "SUMIF(A$2:A$2,\"<=\"&A2,C$2:C$2)",
    "SUMIFS(C$2:C$2,B$2:B$2,B2,A$2:A$2,\"<=\"&A2)",
    "RANK(C2,C$2:C$2)",
    "C2/SUMPRODUCT(A$2:A$2,C$2:C$2)",
    "PMT(0.01,12,C2)",
];

fn main() -> Result<(), Box<dyn Error>> {
    for formula in FORMULAS {
        let mut file = rust_xlsxwriter::Workbook::new();
        file.add_worksheet().write_row(1, 0, ["{{t.a}}", "{{t.b}}", "{{t.c}}"])?.write_formula(1, 3, formula)?;
        let book = Arc::new(Workbook::read(&file.save_to_buffer()?, &Settings::default())?);
        let template =
            Template::compile(&book, "Sheet1", Some(&[TableSpec { name: "t".into(), ..TableSpec::default() }]))?;
        print!("| `{formula}` |");
        for rows in [1_000, 10_000, 100_000] {
            let mut records = [Records::default()];
            for row in 1..=rows {
                let code = format!("K{}", row * 7 % 1000);
                [Field::Integer(row), Field::Text(&code), Field::Integer(row * 31 % 9973)]
                    .into_iter()
                    .for_each(|field| records[0].push(field));
                records[0].end_record();
            }
            let mut best = f64::MAX;
            for _ in 0..3 {
                let start = Instant::now();
                template.render_html(&records, &AtomicBool::new(false), &mut Vec::new())?;
                best = best.min(start.elapsed().as_secs_f64() * 1e3);
            }
            print!(" {best:.1} |");
        }
        println!();
    }
    Ok(())
}
