//! The example's order list from a node, beside the same cells from PHP, LibreOffice, the SQL alone and rust_xlsxwriter.

use crate::dispatch::nginx;
use crate::measure::{Contender, Table, alternate};
use a2z_harness::{Client, Process, Reply, Site, a2z, peers, projects, wait_until};
use rusqlite::{Connection, OpenFlags, types::ValueRef};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};
use std::path::{Path, PathBuf};
use std::{fs, hint::black_box, process::Command};

const CONNECTIONS: u32 = 8;
const LARGEST: u32 = 10_000;
const SQL: &str = "SELECT id, day, customer, code, item, qty, unit, price FROM orders WHERE id > 0 ORDER BY id LIMIT ?";

pub fn run() {
    let site = Site::start(&[]);
    projects::sales(&site.projects("Z"));
    let (node, php, office) = (site.node("Z", 2).process, Php::start(&site), Office::start(&site));
    let (database, itself) = (site.projects("Z").join("Sales/data.db"), vec![std::process::id()]);
    let ours = |query: &str| {
        let url = site.url(&format!("P=Sales&WriteReport=List&{query}"));
        [
            Contender::new("a2z node", url.clone(), [&node]),
            Contender::new("With the coordinator", url, [&node, &site.coordinator]),
        ]
    };
    let (table, mut expected) = (Table::new("Rows"), Vec::new());
    for rows in [20, 1000, LARGEST] {
        let mut all = Vec::from(ours(&format!("n={rows}")));
        all.push(Contender::of_ids("php-fpm", format!("http://{}/?n={rows}", php.address), php.processes()));
        let (url, connection) = (format!("http://{}/{rows}", office.address), open(&database));
        expected = cells(&Client::default().get(&all[0].url));
        assert!(expected.len() > 10 * rows as usize);
        for url in [&all[2].url, &url] {
            assert_same(url, &cells(&Client::default().get(url)), &expected);
        }
        let ask = move || assert_eq!(Client::default().get(&url).status, 200);
        all.push(Contender::of_job("LibreOffice", vec![office.suite.id()], ask));
        all.push(Contender::of_job("The SQL alone", itself.clone(), move || step(&connection, rows)));
        table.add(&rows.to_string(), &alternate(&all, CONNECTIONS));
    }

    let ([download, _], connection) = (ours(&format!("n={LARGEST}&Format=xlsx")), open(&database));
    let files = [Client::default().get(&download.url).body, write_xlsx(&connection).unwrap()];
    for file in &files {
        fs::write(site.path("List.xlsx"), file).unwrap();
        let body = a2z().arg("render").arg(site.path("List.xlsx")).output().unwrap().stdout;
        assert_same("a download", &cells(&Reply { body, ..site.admin_get("/healthz") }), &expected);
    }
    let other = Contender::of_job("rust_xlsxwriter", itself, move || drop(black_box(write_xlsx(&connection).unwrap())));
    table.add(&format!("{LARGEST} as xlsx"), &alternate(&[download, other], CONNECTIONS));
    println!("\nOur file has {} KB, and rust_xlsxwriter's {} KB.", files[0].len() / 1024, files[1].len() / 1024);
}

/// Without the spaces that line numbers up.
fn cells(page: &Reply) -> Vec<String> {
    page.cells().iter().map(|cell| cell.trim().to_owned()).filter(|cell| !cell.is_empty()).collect()
}

fn assert_same(source: &str, cells: &[String], expected: &[String]) {
    assert_eq!(cells.iter().zip(expected).find(|(theirs, ours)| theirs != ours), None, "{source}");
    assert_eq!(cells.len(), expected.len(), "{source}");
}

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cluster/peers").join(name)
}

/// A worker for each connection, so that nginx can keep every one open.
struct Php {
    master: Process,
    _nginx: Process,
    address: String,
}

impl Php {
    fn start(site: &Site) -> Self {
        let (socket, page) = (site.path("php.socket"), site.path("ledger.php"));
        fs::copy(script("ledger.php"), &page).unwrap();
        let pool = format!(
            "[global]\nerror_log = /dev/stderr\n[ledger]\nlisten = {socket:?}\npm = static\npm.max_children = {CONNECTIONS}\n"
        );
        fs::write(site.path("php.conf"), pool).unwrap();
        // Every extension costs a little in each request, so only these are loaded.
        let settings = "zend_extension=opcache extension=pdo extension=pdo_sqlite opcache.jit=tracing \
            opcache.jit_buffer_size=64M opcache.validate_timestamps=0 opcache.file_update_protection=0 \
            output_buffering=4096 variables_order=G register_argc_argv=0 expose_php=0";
        let mut command = Command::new("php-fpm8.2");
        command.args(["-n", "-F", "-R", "-y"]).arg(site.path("php.conf"));
        let master = Process::start(command.args(settings.split(' ').flat_map(|setting| ["-d", setting])));
        let server = format!(
            "upstream php {{ server unix:{}; keepalive {CONNECTIONS}; keepalive_requests 1000000000; }}
             server {{ LISTEN; location / {{ fastcgi_pass php; fastcgi_keep_conn on; fastcgi_buffers 64 64k;
             fastcgi_param SCRIPT_FILENAME {page:?}; fastcgi_param QUERY_STRING $query_string;
             fastcgi_param REQUEST_METHOD $request_method; }} }}",
            socket.display()
        );
        let (_nginx, address) = nginx(site, "front", &server);
        let php = Self { master, _nginx, address };
        wait_until("php-fpm's workers", || php.processes().len() == CONNECTIONS as usize);
        php
    }

    fn processes(&self) -> Vec<u32> {
        let children = Command::new("pgrep").args(["-P", &self.master.id().to_string()]).output().unwrap().stdout;
        String::from_utf8(children).unwrap().lines().map(|id| id.parse().unwrap()).collect()
    }
}

impl Drop for Php {
    /// A master that is killed leaves its workers running.
    fn drop(&mut self) {
        self.master.signal("TERM");
        self.master.wait_for_exit();
    }
}

struct Office {
    suite: Process,
    _driver: Process,
    address: String,
}

impl Office {
    fn start(site: &Site) -> Self {
        let (pipe, address) = (format!("a2z-{}", std::process::id()), peers::free_address());
        let office = |program: &str| {
            let mut command = Command::new(program);
            command.arg(format!("-env:UserInstallation=file://{}", site.path("office").display()));
            command.args(["--headless", "--norestore"]).env("LC_ALL", "ja_JP.UTF-8");
            command
        };
        // The launcher makes the profile. The suite is then started without it, to be counted and stopped as one process.
        assert!(office("soffice").arg("--terminate_after_init").output().unwrap().status.success());
        let accept = format!("--accept=pipe,name={pipe};urp;");
        let suite = Process::start(office("/usr/lib/libreoffice/program/soffice.bin").arg(accept));
        let mut driver = Command::new("/usr/bin/python3");
        driver.arg(script("office.py")).arg(site.projects("Z").join("Sales"));
        driver.args([&pipe, address.rsplit(':').next().unwrap()]);
        Self { suite, _driver: peers::listening(&mut driver, &address), address }
    }
}

fn open(database: &Path) -> Connection {
    Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX).unwrap()
}

/// Looks at every value where it lies, with no copy and no check of its text.
fn step(connection: &Connection, rows: u32) {
    let mut statement = connection.prepare_cached(SQL).unwrap();
    let (mut found, mut count) = (statement.query([rows]).unwrap(), 0);
    while let Some(row) = found.next().unwrap() {
        (0..8).for_each(|column| _ = black_box(row.get_ref_unwrap(column)));
        count += 1;
    }
    assert_eq!(count, rows);
}

/// Runs the same SQL, and writes the same values, number formats and formulas. Only those of the rows get their results.
fn write_xlsx(connection: &Connection) -> anyhow::Result<Vec<u8>> {
    let [serial, day, count, yen, cases] =
        ["00000", "yyyy/mm/dd(aaa)", "#,##0;[Red]\"▲\"#,##0", "\"¥\"#,##0;[Red]\"▲\"#,##0", "#,##0\" 件\""]
            .map(|code| Format::new().set_num_format(code));
    let (mut book, last) = (Workbook::new(), 4 + LARGEST);
    let sheet = book.add_worksheet();
    // A format that is given with a cell is looked up for each cell, and a column's is not.
    for (column, format) in [(0, &serial), (1, &day), (5, &count), (7, &yen), (8, &yen), (9, &yen)] {
        sheet.set_column_format(column, format)?;
    }
    let era = |end: &str| format!("TEXT({end}(B5:B{last}),\"ggge年m月d日\")");
    sheet.write(0, 0, "受注一覧")?.write(0, 5, "あさぎ機工株式会社")?;
    sheet.write_formula(1, 0, &*format!("{}&\" ～ \"&{}", era("MIN"), era("MAX")))?;
    sheet.write_formula_with_format(1, 5, &*format!("COUNT(A5:A{last})"), &cases)?;
    sheet.write_row(3, 0, "番号 受注日 得意先 品番 品名 数量 単位 単価 金額 消費税".split(' '))?;
    let mut statement = connection.prepare_cached(SQL)?;
    let (mut found, mut row) = (statement.query([LARGEST])?, 4);
    while let Some(order) = found.next()? {
        for column in 0..8 {
            match order.get_ref(usize::from(column))? {
                ValueRef::Integer(number) => sheet.write(row, column, number)?,
                text if column == 1 => sheet.write(row, column, date(text.as_str()?)?.to_excel())?,
                text => sheet.write(row, column, text.as_str()?)?,
            };
        }
        let (amount, line) = (order.get::<_, i64>(5)? * order.get::<_, i64>(7)?, row + 1);
        let tax = amount * if order.get_ref(3)?.as_str()?.starts_with("DR") { 8 } else { 10 } / 100;
        let formula = |text: String, result: i64| Formula::new(text).set_result(result.to_string());
        sheet.write(row, 8, formula(format!("F{line}*H{line}"), amount))?;
        sheet.write(row, 9, formula(format!("ROUNDDOWN(I{line}*IF(LEFT(D{line},2)=\"DR\",0.08,0.1),0)"), tax))?;
        row += 1;
    }
    let sums = [format!("SUM(I5:I{last})"), format!("SUM(J5:J{last})"), format!("I{}+I{}", last + 2, last + 3)];
    for ((label, sum), row) in ["小計", "消費税", "合計"].into_iter().zip(sums).zip(last + 1..) {
        sheet.write(row, 5, label)?.write_formula(row, 8, &*sum)?;
    }
    Ok(book.save_to_buffer()?)
}

/// Quicker than the library's own parser, which knows many spellings.
fn date(text: &str) -> anyhow::Result<ExcelDateTime> {
    Ok(ExcelDateTime::from_ymd(text[..4].parse()?, text[5..7].parse()?, text[8..].parse()?)?)
}
