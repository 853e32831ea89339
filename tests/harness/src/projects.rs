//! Projects for tests to serve.

use rusqlite::Connection;
use std::{fs, path::Path};

pub const ECHO: &str = "P=Lab&WriteReport=Echo&v=hello";
/// Keeps a worker busy until it is cancelled.
pub const SPIN: &str = "P=Lab&WriteReport=Spin";

const LAB: &str = r#"
database = "sqlite:data.db"
[reports.Echo]
sheet = "Value"
tables.t.sql = "SELECT :v || '' AS v FROM one"
[reports.Patient]
sheet = "Value"
timeout = 60
tables.t.sql = "SELECT 'done' AS v FROM one"
[reports.Spin]
sheet = "Value"
tables.t.sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) AS v FROM n"
[reports.Rows]
sheet = "Value"
tables.t.sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :n) SELECT printf('row %0500d', i) AS v FROM n"
[reports.One]
sheet = "Value"
tables.t = { sql = "SELECT :user AS v FROM one WHERE :id = 1", one = true }
[reports.BadSql]
sheet = "Value"
tables.t.sql = "SELECT v FROM secret_table"
[reports.NoColumn]
sheet = "Value"
tables.t.sql = "SELECT 1 AS w"
[reports.NoSheet]
"#;

/// A project of small reports, most of which show one value.
pub fn lab(projects: &Path, name: &str) {
    let folder = projects.join(name);
    fs::create_dir_all(&folder).unwrap();
    write_lab_workbook(&folder.join(format!("{name}.xlsx")), "<b>&");
    Connection::open(folder.join("data.db")).unwrap().execute_batch("CREATE TABLE one AS SELECT 1 AS i").unwrap();
    fs::write(folder.join("project.toml"), LAB).unwrap();
}

/// `notice` is the one cell of the sheet `お知らせ`.
pub fn write_lab_workbook(path: &Path, notice: &str) {
    let mut book = rust_xlsxwriter::Workbook::new();
    for (name, text) in [("Value", "{{t.v}}"), ("お知らせ", notice), ("Hidden", "secret")] {
        book.add_worksheet().set_name(name).unwrap().set_hidden(name == "Hidden").write(0, 0, text).unwrap();
    }
    book.save(path).unwrap();
}

/// Holds `Lab`'s database, so that each request for it waits in its SQL until this is dropped.
pub fn lock_lab(projects: &Path) -> Connection {
    let connection = Connection::open(projects.join("Lab/data.db")).unwrap();
    connection.execute_batch("BEGIN EXCLUSIVE").unwrap();
    connection
}

/// The `Sales` example, with its database.
pub fn sales(projects: &Path) {
    let (from, to) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/Sales"), projects.join("Sales"));
    fs::create_dir_all(&to).unwrap();
    for file in ["Sales.xlsx", "project.toml"] {
        fs::copy(from.join(file), to.join(file)).unwrap();
    }
    let seed = fs::read_to_string(from.join("seed.sql")).unwrap();
    Connection::open(to.join("data.db")).unwrap().execute_batch(&seed).unwrap();
}
