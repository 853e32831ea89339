//! Each kind of report and download, small and large, asked for over HTTP from a node of its own.

use a2z_harness::{Site, projects};
use std::time::Instant;

pub fn run() {
    println!(
        "| Report | Records | Reply KB | Best of 5, ms | µs a record | Node's peak MB |\n|---|---|---|---|---|---|"
    );
    let site = Site::start(&[]);
    projects::sales(&site.projects("Z"));
    let database = rusqlite::Connection::open(site.projects("Z").join("Sales/data.db")).unwrap();
    // Ten times the example's orders, as later centuries.
    let more = "WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < 9)
        INSERT INTO orders SELECT id + 10000 * n, invoice_id + 1000 * n, date(day, (100 * n) || ' years'),
        customer, code, item, qty, unit, price, reduced FROM copy, orders";
    database.execute_batch(&format!("PRAGMA foreign_keys = OFF; {more}")).unwrap();
    for (name, query) in [
        ("List", "WriteReport=List"),
        ("List as xlsx", "WriteReport=List&Format=xlsx"),
        ("List as CSV", "WriteReport=List&Format=csv"),
        ("Ledger in three levels", "WriteReport=Ledger"),
        ("Ledger as xlsx", "WriteReport=Ledger&Format=xlsx"),
    ] {
        for records in [1000, 100_000] {
            let day: String =
                database.query_row("SELECT day FROM orders WHERE id = ?", [records], |row| row.get(0)).unwrap();
            measure(&site, name, &format!("{query}&n={records}&to={day}"), records);
        }
    }
    measure(&site, "Eight invoices", "WriteReport=Invoice&month=2026-04", 80);
    measure(&site, "Cross table of 12 months", "WriteReport=Monthly", 96);
    measure(&site, "One page of 100,000", "WriteReport=Pages&Page=9", 100_000);
}

fn measure(site: &Site, name: &str, query: &str, records: u32) {
    site.wait_for_files("alive", &[]);
    let z = site.node("Z", 1);
    let once = |_| {
        let (started, reply) = (Instant::now(), site.get(&format!("P=Sales&{query}")));
        assert_eq!(reply.status, 200, "{query}");
        (started.elapsed(), reply.body.len())
    };
    let (time, bytes) = (0..5).map(once).min().unwrap();
    let (milliseconds, peak) = (time.as_secs_f64() * 1000., z.process.megabytes("VmHWM"));
    let each = milliseconds * 1000. / f64::from(records);
    println!("| {name} | {records} | {} | {milliseconds:.1} | {each:.1} | {peak:.0} |", bytes / 1024);
}
