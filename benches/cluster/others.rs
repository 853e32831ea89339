//! The rest of a node's work at two sizes, ten times apart, so that whatever is worse than linear stands out.

use a2z_harness::{Client, Site, databases::Server, projects, workbook};
use rust_xlsxwriter::{
    ConditionalFormat3ColorScale, ConditionalFormatDataBar, ConditionalFormatDuplicate, ConditionalFormatFormula,
    ConditionalFormatIconSet, ConditionalFormatIconType::ThreeArrows, ConditionalFormatTop, Format, Workbook,
};
use std::{fs, path::Path, time::Instant};

const SIZES: [u32; 2] = [1000, 10_000];

/// Stock movements: ten to a part and a hundred to a depot, in SQL that SQLite and PostgreSQL both take.
const SEED: &str = "CREATE TABLE moves (id INTEGER PRIMARY KEY, part TEXT, depot TEXT, week INTEGER, units INTEGER,
        weight DOUBLE PRECISION, note TEXT);
    INSERT INTO moves WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
    SELECT i + 1, 'P' || (i / 10) || '-x', 'Depot ' || (i / 100), i % 50, i * 31 % 997, i * 17 % 1009 / 8.0,
        'Lot <' || (i * 7919 % 10007) || '> & co' FROM n";
const MOVES: &str = "SELECT * FROM moves WHERE id <= :n ORDER BY id";
const FIELDS: &str =
    "{{t.id}} | {{t.part}} | {{t.depot}} | {{t.week}} | {{t.units}} | {{t.weight}} @format 0.00 | {{t.note}}";

/// Each is added to every row of the plain list, which is row 1.
const FORMULAS: [(&str, &str); 9] = [
    ("`VLOOKUP` in another sheet of 1,000 rows", "VLOOKUP(B1,Parts!A:B,2,FALSE)"),
    ("`INDEX` and `MATCH` in the list itself", "INDEX(G$1:G$1,MATCH(B1,B$1:B$1,0))"),
    ("`SUMIFS` by two keys", "SUMIFS(E$1:E$1,C$1:C$1,C1,D$1:D$1,D1)"),
    ("`SUMIFS` between two moving limits", "SUMIFS(F$1:F$1,A$1:A$1,\">\"&A1-30,A$1:A$1,\"<=\"&A1)"),
    ("`COUNTIF` of a key with `*` after it", "COUNTIF(G$1:G$1,LEFT(G1,9)&\"*\")"),
    ("`MATCH` of a key with `*` after it", "MATCH(LEFT(G1,9)&\"*\",G$1:G$1,0)"),
    ("`COUNTIF` of a key between `*`s", "COUNTIF(G$1:G$1,\"*\"&B1&\"*\")"),
    ("`SUMPRODUCT` with a condition", "SUMPRODUCT((B$1:B$1=B1)*E$1:E$1)"),
    ("`TEXT`, `SUBSTITUTE` and `EOMONTH`", "TEXT(EOMONTH(46000+A1,1),\"yyyy-mm\")&SUBSTITUTE(G1,\"Lot\",C1)"),
];

pub fn run() {
    println!("| Work | Small ms | Large ms | Ratio |\n|---|---|---|---|");
    let (site, sqlite, postgres) = (Site::start(&[]), Server::sqlite(), Server::postgres());
    [&sqlite, &postgres].iter().for_each(|server| server.execute(SEED));
    let folder = site.projects("Z");
    let manifest = |server: &Server, sql: &str, more: &str| {
        format!("database = {:?}\n[reports.R.tables]\nt.sql = {sql:?}\n{more}", server.url())
    };
    let plain = manifest(&sqlite, MOVES, "");
    workbook::project(&folder, "Plain", &plain, &[("R", &[FIELDS])]);
    workbook::project(&folder, "Postgres", &manifest(&postgres, MOVES, ""), &[("R", &[FIELDS])]);
    let parts: Vec<_> = (0..1000).map(|part| format!("P{part}-x | Part number {part}")).collect();
    let parts: Vec<_> = parts.iter().map(String::as_str).collect();
    for (index, (_, formula)) in FORMULAS.iter().enumerate() {
        let row = format!("{FIELDS} | ={formula}");
        workbook::project(&folder, &format!("F{index}"), &plain, &[("R", &[&row]), ("Parts", &parts)]);
    }
    let depots = "depots.sql = 'SELECT DISTINCT depot FROM moves WHERE id <= :n'\n";
    let groups = format!(
        "{depots}parts.sql = 'SELECT DISTINCT depot, part FROM moves WHERE id <= :n'
         parts.parent.depot = 'depots.depot'\nt.parent.part = 'parts.part'"
    );
    let totals = ["{{parts.part}} | =SUBTOTAL(9,E3:E3)", "{{depots.depot}} | =SUM(E3:E3)", "All | =SUM(E3:E3)"];
    let rows = [&["{{depots.depot}}", "{{parts.part}}", FIELDS][..], &totals].concat();
    workbook::project(&folder, "Groups", &manifest(&sqlite, MOVES, &groups), &[("R", &rows)]);
    let cross = format!(
        "{depots}weeks = {{ across = true, sql = 'SELECT DISTINCT week FROM moves WHERE id <= 50' }}
         t.parent.part = 'depots.depot'\nt.column.week = 'weeks.week'"
    );
    // Fifty movements to a row, one in each column.
    let by_row = |sql: &str| sql.replace("DISTINCT depot", "DISTINCT (id - 1) / 50 AS depot");
    let sql = "SELECT (id - 1) / 50 AS part, week, units FROM moves WHERE id <= :n";
    let rows = ["Week | {{weeks.week}}", "{{depots.depot}} | {{t.units}} | =SUM(B2:B2)", "All | =SUM(B2:B2)"];
    workbook::project(&folder, "Cross", &manifest(&sqlite, sql, &by_row(&cross)), &[("R", &rows)]);
    let row = "{{t.id}} | {{t.part}} @range Parts!$A$1:$A$50 | {{t.depot}} @list a,b,c | {{t.units}} @whole 0 999";
    let form = manifest(&sqlite, MOVES, "t.save_to = 'moves'\nt.key = ['id']");
    workbook::project(&folder, "Form", &form, &[("R", &[row]), ("Parts", &parts)]);
    workbook::project(&folder, "Coloured", &plain, &[]);
    coloured().unwrap().save(folder.join("Coloured/Coloured.xlsx")).unwrap();

    let node = site.node("Z", 1);
    let page = |name: &str, project: &str, headers: &[(&str, &str)], sizes: [u32; 2]| {
        let [small, large] = sizes.map(|size| {
            let (url, mut bytes) = (site.url(&format!("P={project}&WriteReport=R&n={size}")), 0);
            let time = best(|| {
                let reply = Client::default().send("GET", &url, headers, &[]).unwrap();
                assert_eq!(reply.status, 200, "{url}\n{}", node.process.log());
                bytes = reply.body.len();
            });
            (time, bytes)
        });
        assert!(large.1 > 3 * small.1, "{name} does not grow");
        report(name, [small.0, large.0]);
    };
    page("A list of 7 fields", "Plain", &[], SIZES);
    page("From PostgreSQL", "Postgres", &[], SIZES);
    page("With gzip", "Plain", &[("accept-encoding", "gzip")], SIZES);
    page("As CSV", "Plain&Format=csv", &[], SIZES);
    page("As xlsx", "Plain&Format=xlsx", &[], SIZES);
    page("In groups of three levels, with totals", "Groups", &[], SIZES);
    page("The groups as xlsx", "Groups&Format=xlsx", &[], SIZES);
    page("A cross table of 50 columns", "Cross", &[], SIZES);
    page("Six conditional formats", "Coloured", &[], SIZES);
    page("A form of 100 and 1,000 lines, with two drop-downs in each", "Form", &[], [100, 1000]);
    for (index, (name, _)) in FORMULAS.iter().enumerate() {
        page(name, &format!("F{index}"), &[], SIZES);
    }
    report(
        "Starting a node with a sheet of 10 cells a row, half of them formulas",
        SIZES.map(|rows| start(wide, rows)),
    );
    report("Starting a node with 5 and 50 copies of Sales", [5, 50].map(|count| start(copies, count)));
}

/// In milliseconds.
fn best(mut work: impl FnMut()) -> f64 {
    let once = |_| {
        let started = Instant::now();
        work();
        started.elapsed()
    };
    (0..3).map(once).min().unwrap().as_secs_f64() * 1e3
}

fn report(name: &str, [small, large]: [f64; 2]) {
    println!("| {name} | {small:.1} | {large:.1} | {:.0} |", large / small);
}

fn coloured() -> anyhow::Result<Workbook> {
    let (mut book, bold) = (Workbook::new(), Format::new().set_bold());
    let sheet = book.add_worksheet().set_name("R")?;
    sheet.write_row(0, 0, FIELDS.replace(" @format 0.00", "").split(" | "))?;
    sheet.add_conditional_format(
        0,
        0,
        0,
        6,
        &ConditionalFormatFormula::new().set_rule("=$E1>500").set_format(&bold),
    )?;
    sheet.add_conditional_format(0, 0, 0, 0, &ConditionalFormatTop::new().set_format(&bold))?;
    sheet.add_conditional_format(0, 3, 0, 3, &ConditionalFormatIconSet::new().set_icon_type(ThreeArrows))?;
    sheet.add_conditional_format(0, 4, 0, 4, &ConditionalFormatDataBar::new())?;
    sheet.add_conditional_format(0, 5, 0, 5, &ConditionalFormat3ColorScale::new())?;
    sheet.add_conditional_format(0, 6, 0, 6, &ConditionalFormatDuplicate::new().set_format(&bold))?;
    Ok(book)
}

/// Until it has joined, which it does with every project loaded. The harness looks every 10 ms.
fn start(write: fn(&Path, u32), size: u32) -> f64 {
    let site = Site::start(&[]);
    write(&site.projects("Z"), size);
    let once = |_| {
        site.wait_for_files("alive", &[]);
        let started = Instant::now();
        let _node = site.node("Z", 1);
        let time = started.elapsed();
        assert!(site.node_status("Z")["projects"][1].is_object());
        time
    };
    (0..3).map(once).min().unwrap().as_secs_f64() * 1e3
}

fn wide(folder: &Path, rows: u32) {
    let row = |at| {
        format!(
            "{at} | Item {at} | 3 | 4.5 | x | =C{at}*D{at} | =F{at}+A{at} | =B{at}&E{at} | =SUM(F$1:F{at}) | =IF(G{at}>9,1,0)"
        )
    };
    let rows: Vec<_> = (1..=rows).map(row).collect();
    workbook::project(folder, "Wide", "", &[("R", &rows.iter().map(String::as_str).collect::<Vec<_>>())]);
}

fn copies(folder: &Path, count: u32) {
    projects::sales(folder);
    for name in (1..count).map(|copy| format!("Sales{copy}")) {
        fs::create_dir(folder.join(&name)).unwrap();
        for (from, to) in
            [("Sales.xlsx", &*format!("{name}.xlsx")), ("project.toml", "project.toml"), ("data.db", "data.db")]
        {
            fs::copy(folder.join("Sales").join(from), folder.join(&name).join(to)).unwrap();
        }
    }
}
