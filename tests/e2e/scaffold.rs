//! `a2z new`: its projects are served and used as it wrote them.

use a2z_harness::databases::{PASSWORD, Product, Server};
use a2z_harness::{Reply, Site, a2z};
use std::{fs, path::Path};

const VARIABLE: &str = "ITEMS_DB_PASSWORD";

fn run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = a2z().current_dir(folder).args(arguments).env(VARIABLE, PASSWORD).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[track_caller]
fn saved(reply: Reply) -> Reply {
    assert_eq!(reply.status, 200, "{}", reply.banner());
    reply
}

#[track_caller]
fn first_link(page: &Reply, part: &str) -> String {
    page.links().into_iter().find(|link| link.contains(part)).unwrap()[1..].into()
}

/// A browser encodes what a link leaves as it is.
fn encoded(query: &str) -> String {
    query.bytes().map(|byte| if byte.is_ascii() { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

fn any_table_gets_a_working_project(server: Server) {
    let (site, is_mysql) = (Site::start(&[]), server.product == Product::MariaDb);
    let sql = |sql: &str| if is_mysql { sql.replace('"', "`") } else { sql.into() };
    let moment = if is_mysql { "DATETIME" } else { "TIMESTAMP" };
    server.execute(&sql(&format!(
        r#"CREATE TABLE "商品 表" ("商品 No" {}, "order" VARCHAR(5) NOT NULL, "it's :a.b" DECIMAL(8,2), "納期" DATE,
             "at" {moment}, "時刻" TIME, ok BOOLEAN, memo VARCHAR(500), photo {}, ProRevision INTEGER NOT NULL DEFAULT 1);
           CREATE TABLE pairs ("user" VARCHAR(20), "day" DATE, n BIGINT, v INTEGER, PRIMARY KEY ("user", "day", n));
           INSERT INTO pairs VALUES ('0%41 &+あ', '2026-04-01', 9007199254740993, 1), ('0A &+あ', '2026-04-01', 1, 1);
           CREATE TABLE loose (v INTEGER);
           INSERT INTO loose VALUES {}"#,
        server.auto_key(),
        server.blob(),
        (1..=60).map(|n| format!("({n})")).collect::<Vec<_>>().join(","),
    )));
    let projects = site.projects("Z");
    for (name, table, note) in [
        ("Items", "商品 表", "ProRevision refuses"),
        ("Items-", "pairs", "no ProRevision"),
        ("Items_", "LOOSE", "not edited"),
    ] {
        let told = run(&projects, &["new", name, "--database", &server.url(), "--table", table]).unwrap();
        assert!(told.contains(note) && told.contains(VARIABLE) == (server.product != Product::Sqlite), "{told}");
        let manifest = fs::read_to_string(projects.join(name).join("project.toml")).unwrap();
        assert!(!manifest.contains("w;rd") && !manifest.contains("p%40ss") && !told.contains("w;rd"), "{manifest}");
        run(&projects, &["check", name]).unwrap();
    }
    let _node = site.node_from("Z", site.node_command("Z", 2).env(VARIABLE, PASSWORD));

    let mut form = site.form("P=Items&WriteReport=Edit");
    assert_eq!(form.set("納期", 0, "2026-04-01").press("保存").status, 422);
    assert_eq!(form.set("order", 0, "123456").press("保存").status, 422);
    form.set("order", 0, "007")
        .set("it's :a.b", 0, "１，２００.5")
        .set("at", 0, "2026-04-01T09:30")
        .set("時刻", 0, "13:30");
    form.check("ok", 0, true).set("ok", 0, "1");
    let list = saved(form.set("memo", 0, "Red 50%").press("保存"));
    let stored = server.query(&sql(r#"SELECT "order", "納期" FROM "商品 表" WHERE "it's :a.b" = 1200.5 AND ok"#));
    assert_eq!(stored, [["007", "2026-04-01"]]);
    for (label, value, count) in [
        ("order", "07", 1),
        ("order", "%", 0),
        ("memo", "RED", 1),
        (if is_mysql { "ok（以下）" } else { "ok" }, "0", 0),
        ("納期（以下）", "2026-04-01", 1),
        ("納期（以上）", "2026-04-02", 0),
        ("at（以下）", "2026-04-01T09:30", 1),
        ("時刻（以上）", "13:31", 0),
        ("it's :a.b（以上）", "999", 1),
    ] {
        let found = saved(site.form("P=Items&WriteReport=Search").set(label, 0, value).press("表示"));
        assert!(found.cells().contains(&format!("{count} 件")), "{label} {value}: {:?}", found.cells());
    }
    server.execute(&sql(r#"UPDATE "商品 表" SET photo = 'abc'"#));
    let edit = first_link(&list, "key1");
    assert_eq!(site.get(&first_link(&site.get(&edit), "File1")).body, b"abc");
    let mut stale = site.form(&edit);
    saved(site.form(&edit).set("order", 0, "a").press("保存"));
    assert_eq!(stale.set("order", 0, "b").press("保存").status, 409);
    let after = saved(site.form(&edit).check("このデータを削除", 0, true).press("保存"));
    assert!(after.cells().contains(&"0 件".into()));

    let link = first_link(&site.get("P=Items-&WriteReport=List"), "9007199254740993");
    saved(site.form(&encoded(&link)).set("v", 0, "2").press("保存"));
    assert_eq!(server.query("SELECT v, n FROM pairs ORDER BY n"), [["1", "1"], ["2", "9007199254740993"]]);
    let mut form = site.form("P=Items-&WriteReport=Edit");
    saved(form.set("user", 0, "new").set("day", 0, "2026-05-01").set("n", 0, "3").press("保存"));
    assert_eq!(server.query("SELECT count(*) FROM pairs"), [["3"]]);

    let second = site.get("P=Items_&WriteReport=List&Page=2").cells();
    assert!(second.contains(&"51".into()) && !second.contains(&"50".into()));
    assert_eq!(site.get("P=Items_&WriteReport=Edit").status, 404);
}

#[test]
fn on_sqlite() {
    any_table_gets_a_working_project(Server::sqlite());
}

#[test]
#[ignore = "needs postgresql"]
fn on_postgres() {
    any_table_gets_a_working_project(Server::postgres());
}

#[test]
#[ignore = "needs mariadb-server"]
fn on_mariadb() {
    any_table_gets_a_working_project(Server::mariadb());
}

#[cfg(feature = "odbc")]
#[test]
#[ignore = "needs postgresql and odbc-postgresql"]
fn on_odbc() {
    any_table_gets_a_working_project(Server::odbc());
}

#[test]
fn a_relative_database_is_found_and_nothing_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let sql = "CREATE TABLE t (id TEXT PRIMARY KEY, [a\"b`c'''\\] TEXT, [{{x}}]); INSERT INTO t VALUES ('１２', 'found', 1), ('12', '', 1)";
    rusqlite::Connection::open(folder.path().join("my data.db")).unwrap().execute_batch(sql).unwrap();
    let new = |name, database, table| run(folder.path(), &["new", name, "--database", database, "--table", table]);
    assert!(new("apps/台帳", "sqlite:my data.db", "t").unwrap().contains("is left out"));
    let project = folder.path().join("apps/台帳");
    assert!(run(&project, &["render", ".", "WriteReport=Edit&key1=１２"]).unwrap().contains("found"));

    fs::write(project.join("project.toml"), "# mine").unwrap();
    assert!(new("apps/台帳", "sqlite:my data.db", "t").unwrap_err().contains("already exists"));
    assert_eq!(fs::read_to_string(project.join("project.toml")).unwrap(), "# mine");
    assert!(new("B", "sqlite:my data.db", "missing").unwrap_err().contains("no table missing"));
    assert!(new("B", "sqlite:missing.db", "t").unwrap_err().contains("missing.db"));
    assert!(new("a?b", "sqlite:my data.db", "t").unwrap_err().contains("project's name"));
    assert_eq!(a2z_harness::names_in(folder.path()), ["apps", "my data.db"]);
}

#[test]
fn the_manual_converts_an_xcute_template() {
    let (site, root) = (Site::start(&[]), Path::new(env!("CARGO_MANIFEST_DIR")));
    let page = fs::read_to_string(root.join("docs/scaffolding.md")).unwrap().replace('\r', "");
    let block = |language: &str| page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
    let (projects, examples) = (site.projects("Z"), root.join("examples/xcute"));
    let told = run(&projects, &["new", "Stock", "--from", examples.join("Stock.xlsx").to_str().unwrap()]).unwrap();
    assert_eq!(told.replace('\\', "/"), block("text"));

    let file = |name| projects.join("Stock").join(name);
    let draft = fs::read_to_string(file("project.toml")).unwrap();
    assert!(draft.contains("control_rows = true") && draft.contains("[reports.Low]\nsheet = \"List\""), "{draft}");
    rusqlite::Connection::open(file("data.db")).unwrap().execute_batch(block("sql")).unwrap();
    fs::write(file("project.toml"), block("toml")).unwrap();
    assert!(run(&projects, &["check", "Stock"]).unwrap_err().contains("CHG_SQL"));
    fs::copy(examples.join("Stock-bound.xlsx"), file("Stock.xlsx")).unwrap();
    run(&projects, &["check", "Stock"]).unwrap();

    let _node = site.node("Z", 1);
    let mut form = site.form("P=Stock&WriteReport=Edit&code=A1");
    assert!(form.set("本数", 0, "1001").press("保存").text().contains("本数が多すぎます。"));
    let list = saved(form.set("本数", 0, "5").press("保存")).cells();
    assert!(list.ends_with(&["合計", "13", "10本未満の品目", "2"].map(String::from)), "{list:?}");
}
