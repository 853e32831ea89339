//! The examples in a real browser. Set `A2Z_SCREENSHOTS` to a folder to keep a picture of each page.

use a2z_harness::browser::{Browser, OFFICE_HOST};
use a2z_harness::{Node, Site};
use rusqlite::{Connection, types::FromSql};
use rust_xlsxwriter::{DataValidation, DataValidationRule::GreaterThan, ExcelDateTime, Format, Workbook};
use std::io::{BufRead, BufReader, Write};
use std::{fs, net::TcpListener, path::Path, thread};

const PASSWORD: &str = "correct horse";

struct Office {
    _node: Node,
    database: Connection,
    site: Site,
}

impl Office {
    fn start() -> Self {
        let site = Site::start(&[]);
        let (projects, examples) = (site.projects("Z"), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"));
        let mut seed = String::new();
        for name in ["Login", "Orders"] {
            fs::create_dir(projects.join(name)).unwrap();
            for file in ["project.toml", &format!("{name}.xlsx")] {
                fs::copy(examples.join(name).join(file), projects.join(name).join(file)).unwrap();
            }
            seed += &fs::read_to_string(examples.join(name).join("seed.sql")).unwrap();
        }
        let database = Connection::open(projects.join("Login/data.db")).unwrap();
        database.execute_batch(&seed).unwrap();
        database.execute("UPDATE users SET password_hash = ?", [a2z_node::hash_password(PASSWORD)]).unwrap();
        Self { _node: site.node("Z", 2), database, site }
    }

    /// A browser, and the site's address under a name.
    fn by_name(&self) -> (Browser, String) {
        let (ip, port) = self.site.listen.split_once(':').unwrap();
        (Browser::in_office(ip), format!("http://{OFFICE_HOST}:{port}/procgi.exe?"))
    }

    #[track_caller]
    fn value<T: FromSql>(&self, sql: &str) -> T {
        self.database.query_row(sql, [], |row| row.get(0)).unwrap()
    }
}

/// The control with this label, in a line from 1.
fn field(label: &str, line: usize) -> String {
    format!("(//*[@aria-label='{label}'])[{line}]")
}

fn choose(browser: &Browser, label: &str, line: usize, option: &str) {
    browser.click(&format!("{}/option[contains(., '{option}')]", field(label, line)));
}

#[track_caller]
fn expect(browser: &Browser, status: u64, words: &str) {
    let text = browser.text();
    assert!(browser.status() == status && text.contains(words), "{}: {text}", browser.status());
}

fn log_in(browser: &Browser, user: &str, password: &str) {
    browser.fill("[name=name]", user);
    browser.fill("[name=password]", password);
    browser.follow("ログイン");
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn a_clerk_works_on_loopback() {
    let office = Office::start();
    work(&office, &Browser::start(), &office.site.url(""));
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn a_clerk_works_by_a_host_name() {
    let office = Office::start();
    let (browser, url) = office.by_name();
    work(&office, &browser, &url);
    assert_eq!(browser.script("return isSecureContext"), false);
}

fn work(office: &Office, browser: &Browser, url: &str) {
    browser.open(&format!("{url}P=Login"));
    log_in(browser, "営業", "wrong");
    assert_eq!(browser.status(), 401);
    browser.screenshot("login");
    log_in(browser, "営業", PASSWORD);
    expect(browser, 200, "営業 でログイン中");
    browser.screenshot("menu");

    browser.follow("受注一覧");
    browser.screenshot("list");
    browser.follow("2");
    expect(browser, 200, "40 件中 16～30 件");
    choose(browser, "得意先", 1, "見本商事");
    browser.fill(&field("件名", 1), "移転");
    browser.follow("検索");
    expect(browser, 200, "2 件中 1～2 件");
    browser.follow("1040");
    browser.screenshot("order");

    let quantity = || office.value::<i64>("SELECT qty FROM lines WHERE order_id = 1040 ORDER BY id");
    let before = quantity();
    browser.fill(&field("数量", 1), "１００００");
    browser.follow("保存");
    expect(browser, 422, "数量は1～9999の整数で入力してください。");
    browser.screenshot("rule");
    assert_eq!((browser.property(&field("数量", 1), "value"), quantity()), ("１００００".into(), before));

    browser.fill(&field("数量", 1), "１，２００");
    browser.click(&field("削除", 2));
    choose(browser, "商品", 4, "D-402");
    browser.fill(&field("数量", 4), "2");
    browser.follow("再計算");
    expect(browser, 200, "92,000");
    assert_eq!(quantity(), before);
    browser.follow("保存");
    expect(browser, 200, "保存しました。");
    let lines = "SELECT count(*) || ' ' || max(price) FROM lines WHERE order_id = 1040";
    assert_eq!((quantity(), office.value::<String>(lines)), (1200, "3 46000".into()));
    let total = "SELECT total = (SELECT sum(qty * price) * 11 / 10 FROM lines WHERE order_id = 1040) FROM orders WHERE id = 1040";
    assert!(office.value::<bool>(total));

    let saved = || office.value::<String>("SELECT subject || ' ' || note FROM orders WHERE id = 1040");
    office
        .database
        .execute("UPDATE orders SET note = '至急', ProRevision = ProRevision + 1 WHERE id = 1040", [])
        .unwrap();
    browser.fill(&field("件名", 1), "本社移転");
    browser.follow("保存");
    expect(browser, 409, "保存していません");
    browser.screenshot("conflict");
    assert_eq!(saved(), "事務所移転に伴う備品 至急");
    browser.follow("保存");
    assert_eq!(saved(), "本社移転 至急");

    let (file, content) = (office.site.path("注文書 1.html"), b"<script>alert(1)</script>\r\n\0\xff".to_vec());
    fs::write(&file, &content).unwrap();
    browser.fill("[type=file]", file.to_str().unwrap());
    browser.follow("保存");
    browser.screenshot("attached");
    assert_eq!(office.value::<Vec<u8>>("SELECT file_data FROM orders WHERE id = 1040"), content);
    assert_eq!(browser.download("添付を開く"), ("注文書 1.html".into(), content));
    let (name, workbook) = browser.download("Excel でダウンロード");
    fs::write(office.site.path(&name), workbook).unwrap();
    let page = a2z_node::render_workbook(&office.site.path("Order.xlsx"), None).unwrap();
    assert!(String::from_utf8(page).unwrap().contains("本社移転"));

    browser.follow("新規受注");
    browser.screenshot("blank");
    choose(browser, "得意先", 1, "架空運輸");
    browser.fill(&field("件名", 1), "追加");
    choose(browser, "商品", 1, "A-101");
    browser.fill(&field("数量", 1), "3");
    browser.follow("保存");
    expect(browser, 200, "1041");
    let added = "SELECT concat_ws(' ', updated_by, total, qty, price, day > '2026') FROM orders JOIN lines ON order_id = orders.id WHERE orders.id = 1041";
    assert_eq!(office.value::<String>(added), "営業 10560 3 3200 1");

    browser.follow("商品マスタ");
    browser.fill(&field("単価（税抜）", 1), "3300");
    browser.follow("保存");
    browser.screenshot("products");
    assert_eq!(office.value::<i64>("SELECT price FROM products WHERE code = 'A-101'"), 3300);
    browser.open(&format!("{url}P=Orders&WriteReport=Order&id=1041"));
    expect(browser, 200, "10,560");

    browser.follow("メニュー");
    browser.follow("利用者管理");
    assert_eq!(browser.status(), 403);
    browser.open(&format!("{url}P=Orders"));
    browser.follow("ログアウト");
    assert_eq!(office.value::<i64>("SELECT count(*) FROM a2z_sessions"), 0);
    browser.open(&format!("{url}P=Login&WriteReport=Users"));
    assert_eq!(browser.status(), 401);

    log_in(browser, "管理者", PASSWORD);
    browser.screenshot("users");
    browser.fill(&field("利用者名", 3), "経理");
    choose(browser, "権限", 3, "一般");
    browser.fill(&field("新しいパスワード", 3), "another one");
    browser.follow("保存");
    expect(browser, 200, "保存しました。");
    browser.click(&field("削除", 1));
    browser.follow("保存");
    browser.screenshot("last-administrator");
    assert_eq!((browser.status(), office.value::<i64>("SELECT count(*) FROM users")), (422, 3));
    browser.follow("ログアウト");
    browser.open(&format!("{url}P=Orders"));
    log_in(browser, "経理", "another one");
    expect(browser, 200, "経理 でログイン中");
}

/// A project whose one record has a control of each kind that a browser might alter.
fn add_controls(office: &Office) -> Node {
    let folder = office.site.projects("Y").join("Controls");
    fs::create_dir(&folder).unwrap();
    let rule = DataValidation::new;
    let date = || rule().allow_date(GreaterThan(ExcelDateTime::from_ymd(2000, 1, 1).unwrap()));
    let list = |items: &[&str]| rule().allow_list_strings(items).unwrap();
    let text = || rule().allow_text_length(GreaterThan(0));
    let controls = [
        ("day", "yyyy/m/d", date()),
        ("time", "h:mm", rule().allow_time(GreaterThan(ExcelDateTime::from_hms(0, 0, 0).unwrap()))),
        ("moment", "yyyy/m/d h:mm", date()),
        ("minute", "yyyy/m/d h:mm", date()),
        ("note", "@", text().set_error_title("textarea").unwrap()),
        ("area", "@", list(&["東", "西"])),
        ("done", "0", list(&["1", "0"]).set_error_title("checkbox").unwrap()),
        ("name", "@", text()),
    ];
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().set_name("Edit").unwrap();
    for (row, (name, format, rule)) in (0..).zip(controls) {
        sheet.write(row, 0, name).unwrap().add_data_validation(row, 1, row, 1, &rule).unwrap();
        sheet.write_with_format(row, 1, format!("{{{{t.{name}}}}}"), &Format::new().set_num_format(format)).unwrap();
    }
    book.save(folder.join("Controls.xlsx")).unwrap();
    let manifest = "database = 'sqlite:../../projects-Z/Login/data.db'\n\
        [reports.Edit.tables.t]\nsql = 'SELECT * FROM t'\none = true\nsave_to = 't'\nkey = ['id']";
    fs::write(folder.join("project.toml"), manifest).unwrap();
    let seed = "CREATE TABLE t (id INTEGER PRIMARY KEY, day DATE, time TIME, moment DATETIME, minute DATETIME, note, area, done, name);
        INSERT INTO t VALUES (1, '2026/4/1', '09:05:00', '2026-04-01 09:05:07.250', '2026-04-01 09:05:00',
          char(10) || 'a' || char(13, 10) || 'b' || char(13) || ' c ' || char(10), ' 北  口 ', NULL, ' x ')";
    office.database.execute_batch(seed).unwrap();
    office.site.node("Y", 1)
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn controls_that_are_left_alone_change_nothing() {
    let (office, browser) = (Office::start(), Browser::start());
    let _node = add_controls(&office);
    let stored = || office.value::<String>("SELECT json_array(day, time, moment, minute, note, area, done) FROM t");
    let before = stored();
    browser.open(&office.site.url("P=Controls&WriteReport=Edit"));
    let kinds = ["day", "time", "minute", "note", "area", "done"].map(|it| browser.property(&field(it, 1), "type"));
    assert_eq!(kinds, ["date", "time", "datetime-local", "textarea", "select-one", "checkbox"]);
    browser.follow("保存");
    expect(&browser, 200, "変更はありませんでした。");
    browser.fill(&field("name", 1), "y");
    browser.follow("保存");
    assert_eq!((stored(), office.value::<String>("SELECT name FROM t")), (before, "y".into()));
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn a_page_of_another_origin_cannot_write() {
    let office = Office::start();
    for (browser, url) in [office.by_name(), (Browser::start(), office.site.url(""))] {
        browser.open(&format!("{url}P=Orders&WriteReport=Products"));
        log_in(&browser, "営業", PASSWORD);
        let price = || office.value::<i64>("SELECT price FROM products WHERE code = 'A-101'");
        let before = price();
        let write = format!("{url}P=Orders&ReadReport=Products&Set_R5C9={}", before + 1);
        let page = format!(
            "<a href='{write}'>get</a> <a href='{write}' rel=noreferrer>quiet</a>\
             <form method=post action='{write}'><button>post</button></form>"
        );
        // Another port of the same host is the hardest case, since the browser sends it the session's cookie.
        let other = TcpListener::bind((office.site.listen.split(':').next().unwrap(), 0)).unwrap();
        let origin = format!("{}:{}/", url.rsplit_once(':').unwrap().0, other.local_addr().unwrap().port());
        thread::spawn(move || other.incoming().flatten().for_each(|stream| serve(stream, page.clone())));
        for way in ["get", "quiet", "post"] {
            browser.open(&origin);
            browser.follow(way);
            assert_eq!((browser.status(), price()), (403, before), "{way} from {origin}");
        }
        // The same address does write from the site's own page.
        browser.open(&format!("{url}P=Orders&WriteReport=Products"));
        browser
            .script(&format!("document.body.innerHTML = \"<form method=post action='{write}'><button>own</button>\""));
        browser.follow("own");
        assert_eq!(price(), before + 1, "{}", browser.text());
    }
}

/// On a thread of its own, since a browser opens connections that it does not use.
fn serve(mut stream: std::net::TcpStream, page: String) {
    thread::spawn(move || {
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        write!(stream, "HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n{page}")
    });
}
