//! `Desk`, a small project for saving in bulk. No constraint of its tables would stop a save from applying twice.

use crate::databases::Server;
use crate::{Node, Site, workbook};
use std::fs;

/// An order with its lines. It is blank without `id`.
pub const ORDER: &str = "P=Desk&WriteReport=Order";
/// An order without its lines.
pub const HEAD: &str = "P=Desk&WriteReport=Head";
pub const SAVE: &str = "保存";
/// A quantity that the sheet allows and the database refuses.
pub const UNLUCKY: u64 = 13;

const HEAD_TABLE: &str = r#"
sql = "SELECT id, note, ProRevision FROM orders WHERE id = :id"
one = true
save_to = "orders"
key = ["id"]
"#;

const LINES_TABLE: &str = r#"
sql = "SELECT id, order_id, item, qty FROM order_lines WHERE order_id = :id ORDER BY id"
parent = { order_id = "order.id" }
save_to = "order_lines"
key = ["id"]
spare = 5
"#;

const SHEET: [&str; 5] = [
    "id | {{order.id}}",
    "note | {{order.note}} @text 40 @required",
    "item | qty",
    "{{lines.item}} @text 40 @required | {{lines.qty}} @whole 1 99 @required",
    "total | =SUM(B4:B4)",
];

pub fn create_tables(server: &Server) {
    let key = server.auto_key();
    server.execute(&format!(
        "CREATE TABLE orders (id {key}, note VARCHAR(40) NOT NULL, ProRevision INTEGER);
         CREATE TABLE order_lines (id {key}, order_id BIGINT NOT NULL REFERENCES orders (id),
             item VARCHAR(40) NOT NULL, qty INTEGER NOT NULL CHECK (qty <> {UNLUCKY}));
         CREATE INDEX lines_of_order ON order_lines (order_id);"
    ));
}

/// Starts a node with its own copy of the project, which the first node of a site gives its `database`.
pub fn node(site: &Site, letter: &str, workers: u16, database: &str) -> Node {
    let (original, copy) = (site.path("Desk"), site.projects(letter).join("Desk"));
    // A workbook holds the time of its writing, and a form is good only where the project is the same.
    if !original.exists() {
        let manifest = format!(
            "database = '{database}'\n[reports.Head.tables.order]{HEAD_TABLE}\
             [reports.Order.tables.order]{HEAD_TABLE}[reports.Order.tables.lines]{LINES_TABLE}"
        );
        workbook::project(&site.path(""), "Desk", &manifest, &[("Order", &SHEET), ("Head", &SHEET[..2])]);
    }
    fs::create_dir_all(&copy).unwrap();
    for name in ["Desk.xlsx", "project.toml"] {
        fs::copy(original.join(name), copy.join(name)).unwrap();
    }
    site.node(letter, workers)
}

/// Saves a new order with no form.
pub fn query_to_save(note: &str, quantities: &[u64]) -> String {
    let lines = quantities.iter().zip(4..).map(|(qty, row)| format!("&Set_R{row}C1={note}&Set_R{row}C2={qty}"));
    format!("P=Desk&ReadReport=Order&Set_R2C2={note}{}", lines.collect::<String>())
}

/// Types the note, and adds a line under that name for each quantity.
pub fn fill(form: &mut crate::form::Form, note: &str, quantities: &[u64]) {
    let used = form.values("item").iter().filter(|item| !item.is_empty()).count();
    form.set("note", 0, note);
    for (qty, line) in quantities.iter().zip(used..) {
        form.set("item", line, note).set("qty", line, &qty.to_string());
    }
}
