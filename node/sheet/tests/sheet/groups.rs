//! Parents and children, padding, dropped rows and cross tables.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use a2z_sheet::{Field, Link, Records, Settings, TableSpec, Template, Workbook};
use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed};

use crate::book::{Book, rows};

/// A table, and its records as lines of words under a line of column names.
type Table<'a> = (TableSpec, &'a str);

fn table(name: &str) -> TableSpec {
    TableSpec { name: name.into(), ..TableSpec::default() }
}

/// The column named after the other table holds that table's `id`.
fn link(other: &str) -> Option<Link> {
    Some(Link { table: other.into(), keys: vec![(other.into(), "id".into())] })
}

fn child(name: &str, parent: &str) -> TableSpec {
    TableSpec { parent: link(parent), ..table(name) }
}

fn html(book: &Book, tables: &[Table]) -> Result<String, String> {
    let specs: Vec<_> = tables.iter().map(|(spec, _)| spec.clone()).collect();
    let book = Arc::new(Workbook::read(&book.bytes(), &Settings::default()).unwrap());
    let template = Template::compile(&book, "Main", Some(&specs)).map_err(|error| error.to_string())?;
    let records = |(index, (_, text)): (usize, &Table)| {
        let mut lines = text.split(',').map(|line| line.split_whitespace().collect::<Vec<_>>());
        let (names, mut records) = (lines.next().unwrap(), Records::default());
        for line in lines {
            for placeholder in template.placeholders(index) {
                let word = line[names.iter().position(|name| *name == placeholder.column).unwrap()];
                records.push(word.parse().map_or(Field::Text(word), Field::Integer));
            }
            records.end_record();
        }
        records
    };
    let (records, mut page) = (tables.iter().enumerate().map(records).collect::<Vec<_>>(), Vec::new());
    template.render_html(&records, &AtomicBool::new(false), &mut page).map_err(|error| error.to_string())?;
    Ok(String::from_utf8(page).unwrap())
}

/// The rows with ` / ` between them, each without its empty cells at the end.
fn shown(book: &Book, tables: &[Table]) -> String {
    let rows = rows(&html(book, tables).unwrap());
    rows.iter().map(|row| row.trim_end_matches('|')).collect::<Vec<_>>().join(" / ")
}

fn rowspans(page: &str) -> Vec<&str> {
    page.split("rowspan=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect()
}

#[test]
fn children_find_their_parents_in_any_order_and_totals_keep_to_their_group() {
    let book = Book::new(&[
        "{{g.id}}",
        "|{{t.n}}|=SUM(B$2:B2)|=B2/B$3",
        "{{g.id}} total|=SUM(B2:B2)|=SUM(B$3:B3)|=B2",
        "all|=SUM(B2:B2)|=SUM(B3:B3)|=COUNT(B2:B2)",
    ]);
    let tables = [(table("g"), "id, a, b, c"), (child("t", "g"), "g n, c 4, a 1, z 100, a 3")];
    assert_eq!(
        shown(&book, &tables),
        "a / |1|1|0.25 / |3|4|0.75 / a total|4|4|3 / b / b total|0|4|0 / c / |4|4|1 / c total|4|8|4 / all|8|8|3"
    );
}

#[test]
fn no_records_leave_the_headings_a_zero_and_the_next_table() {
    let book =
        Book::new(&["head", "{{g.id}}", "|{{t.n}}", "sub|=SUM(B3:B3)", "all|=SUM(B3:B3)", "{{u.n}}", "=SUM(A6:A6)"]);
    let book = book.name("g", "Main!$2:$4");
    let tables = |groups| [(table("g"), groups), (child("t", "g"), "g n"), (table("u"), "n, 5, 6")];
    assert_eq!(shown(&book, &tables("id")), "head / all|0 / 5 / 6 / 11");
    assert_eq!(shown(&book, &tables("id, a")), "head / a / sub|0 / all|0 / 5 / 6 / 11");
}

#[test]
fn a_groups_label_is_merged_beside_its_lines_and_counts_once() {
    let tables = [
        (table("g"), "id k, a 10, b 20, c 30, d 40, e 50"),
        (child("t", "g"), "g n, a 1, b 2, c 3, c 4, c 5, c 6, d 7, d 8"),
    ];
    let beside = Book::new(&["{{g.k}}|{{t.n}}|=A1+B1", "=SUM(A1:A1)"]);
    assert_eq!(rowspans(&html(&beside, &tables).unwrap()), ["1", "1", "4", "2", "1"]);
    assert_eq!(shown(&beside, &tables), "10|1|11 / 20|2|22 / 30|3|33 / 4|34 / 5|35 / 6|36 / 40|7|47 / 8|48 / 50 / 150");

    let with_total = Book::new(&["{{g.id}}|{{t.n}}|=SUM(B1:B1)", "|sub"]).merges(&["A1:A2", "C1:C2"]);
    assert_eq!(rowspans(&html(&with_total, &tables).unwrap()), ["2", "2", "2", "2", "5", "5", "3", "3", "2", "2"]);
    assert!(shown(&with_total, &tables).ends_with("c|3|18 / 4 / 5 / 6 / sub / d|7|15 / 8 / sub / e||0 / sub"));
}

#[test]
fn a_form_is_padded_to_whole_pages_and_each_parent_starts_one() {
    let book = Book::new(&["{{g.id}}", "no.|{{t.n}}|=B2*2", "{{g.id}}|=SUM(C2:C2)|=B2"]);
    let tables = [
        (TableSpec { new_page: true, ..table("g") }, "id, a, b, c"),
        (TableSpec { pad_to: 2, ..child("t", "g") }, "g n, a 1, c 2, c 3, c 4"),
    ];
    assert_eq!(
        shown(&book, &tables),
        "a / no.|1|2 /  / a|2|1 / b /  /  / b|0|0 / c / no.|2|4 / no.|3|6 / no.|4|8 /  / c|18|4"
    );
}

#[test]
fn a_dropped_row_leaves_the_totals_and_a_hidden_one_stays_in_them() {
    let marker = r#"=IF(B2=2,"$$DEL",IF(B2=4,"$$hide",""))"#;
    let book = Book::new(&["$$DEL|100", &format!("{marker}|{{{{t.n}}}}|=ROW()"), "|=SUM(B1:B2)|=SUBTOTAL(109,B2:B2)"]);
    assert_eq!(shown(&book, &[(table("t"), "n, 1, 2, 4, 8")]), "|1|1 / |8|3 / |13|9");

    let merged = Book::new(&["|side", r#"=IF(C2<3,"$$HIDE","")||{{t.n}}"#, "||end"]).merges(&["B1:B3"]);
    assert_eq!(rowspans(&html(&merged, &[(table("t"), "n, 1, 2, 3")]).unwrap()), ["3"]);
    assert_eq!(shown(&Book::new(&["{{t.n}}"]), &[(table("t"), "n, $$DEL")]), "$$DEL");
}

#[test]
fn a_cross_table_spreads_over_as_many_columns_as_it_has() {
    let book = Book::new(&["|{{m.id}}|total", "{{g.id}}|{{t.n}}|=SUM(B2:B2)", "all|=SUM(B2:B2)|=SUM(B2:B2)"]);
    let cells = (TableSpec { column: link("m"), ..child("t", "g") }, "g m n, b may 4, a apr 1, a jun 2, a dec 99");
    let across = |months| [(TableSpec { across: true, ..table("m") }, months), (table("g"), "id, a, b"), cells.clone()];
    assert_eq!(shown(&book, &across("id, apr, may, jun")), "|apr|may|jun|total / a|1||2|3 / b||4||4 / all|1|4|2|7");
    assert_eq!(shown(&book, &across("id, may")), "|may|total / a||0 / b|4|4 / all|4|4");
    assert_eq!(shown(&book, &across("id")), "||total / a||0 / b||0 / all|0|0");
}

#[test]
fn a_single_record_for_each_parent_does_not_repeat() {
    let tables = [(table("g"), "id, a, b"), (TableSpec { one: true, ..child("t", "g") }, "g n, b 2")];
    assert_eq!(shown(&Book::new(&["{{g.id}}", "n: {{t.n}}"]), &tables), "a / n:  / b / n: 2");
}

#[test]
fn what_would_lose_or_double_a_record_is_an_error() {
    let book = Book::new(&["{{g.id}}", "{{t.n}}"]);
    let one = TableSpec { one: true, ..child("t", "g") };
    for (tables, cause) in [
        ([(table("g"), "id, a, a"), (child("t", "g"), "g n, a 1")], "two records of g have the same key"),
        ([(table("g"), "id, a"), (one, "g n, a 1, a 2")], "two records of t belong in one place"),
        ([(table("g"), "id"), (child("t", "h"), "n")], "table t: `parent` must name"),
        ([(child("g", "t"), "id"), (child("t", "g"), "n")], "circle"),
    ] {
        let error = html(&book, &tables).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

proptest::proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    /// Against the same report, written out by hand. A line of 0 is dropped.
    #[test]
    fn three_levels_add_up(tree in vec(vec(vec(0..9i64, 0..4), 0..4), 0..4)) {
        let book = Book::new(&[
            "|{{g.id}}|=COUNT(C3:C3)",
            "|{{h.id}}",
            r#"=IF(C3=0,"$$DEL","")||{{t.n}}|=SUM(C$3:C3)|=ROW()"#,
            "|{{h.id}}|=SUBTOTAL(9,C3:C3)",
            "|{{g.id}}|=SUBTOTAL(9,C2:C4)|=SUM(C4:C4)",
            "|all|=SUM(C3:C3)|=SUM(C5:C5)",
        ]);
        let (mut parents, mut children, mut lines) = ("id".to_owned(), "g id".to_owned(), "h n".to_owned());
        let mut expected = Vec::new();
        for (g, groups) in tree.iter().enumerate() {
            parents += &format!(", g{g}");
            expected.push(format!("|g{g}|{}", groups.iter().flatten().filter(|n| **n > 0).count()));
            for (h, group) in groups.iter().enumerate() {
                children += &format!(", g{g} h{g}{h}");
                expected.push(format!("|h{g}{h}"));
                let mut sum = 0;
                for n in group {
                    (lines, sum) = (format!("{lines}, h{g}{h} {n}"), sum + n);
                    expected.extend((*n > 0).then(|| format!("||{n}|{sum}|{}", expected.len() + 1)));
                }
                expected.push(format!("|h{g}{h}|{sum}"));
            }
            expected.push(format!("|g{g}|{0}|{0}", groups.iter().flatten().sum::<i64>()));
        }
        expected.push(format!("|all|{0}|{0}", tree.iter().flatten().flatten().sum::<i64>()));
        let tables = [(child("t", "h"), &*lines), (table("g"), &*parents), (child("h", "g"), &*children)];
        assert_eq!(shown(&book, &tables), expected.join(" / "));
    }
}

#[test]
fn in_a_form_for_each_parent_a_reference_means_that_forms_own_cell() {
    let book =
        Book::new(&["{{g.id}}|{{g.rate}}|=$B$1", "{{t.n}}||=A2*B1|=A2*$B$1", "=SUM($C$2:$C$2)|=SUM($B$1:$C$1)|=$A$1"]);
    let tables = [(table("g"), "id rate, a 10, b 20"), (child("t", "g"), "g n, a 1, b 2, b 3")];
    let expected = "a|10|10 / 1||10|10 / 10|20|a / b|20|20 / 2||40|40 / 3||60|60 / 100|40|b";
    assert_eq!(shown(&book.name("g", "Main!$1:$3"), &tables), expected);
}

#[test]
fn a_running_balance_passes_over_dropped_records() {
    let book = Book::new(&["||100", r#"=IF(B2=5,"$$DEL","")|{{t.n}}|=C1+B2"#, "|=SUM(B2)|=C2"]);
    assert_eq!(shown(&book, &[(table("t"), "n, 5, 4, 5, 5, 6, 5")]), "||100 / |4|104 / |6|110 / |10|110");
}

#[test]
fn a_label_is_the_same_cell_for_each_of_its_lines() {
    let book = Book::new(&[r#"{{g.id}}|{{t.n}}|=COUNTIF(A1,"a")|=SUMPRODUCT(--(A1="a"))"#]);
    assert_eq!(shown(&book, &[(table("g"), "id, a"), (child("t", "g"), "g n, a 1, a 2")]), "a|1|1|1 / 2|1|1");
}

#[test]
fn a_balance_runs_through_taller_records_and_closes_at_its_opening_with_none() {
    let book = Book::new(&["|{{g.id}}", "{{t.n}}|=B1+A2", "{{t.n}}", "{{g.id}}|=B2"]);
    let tables = [(table("g"), "id, 100, 500"), (child("t", "g"), "g n, 100 1, 100 2")];
    assert_eq!(shown(&book, &tables), "|100 / 1|101 / 1 / 2|103 / 2 / 100|103 / |500 / 500|500");
    assert_eq!(shown(&Book::new(&["|head", "{{t.n}}|=N(B1)+A2", "|=B2"]), &[(table("t"), "n")]), "|head / |0");
}

#[test]
fn the_row_below_is_the_next_record_unless_it_holds_a_total() {
    let book = Book::new(&[r#"{{t.k}}|{{t.n}}|=IF(A1<>A2,"last","")|=B1/B2"#, "all|=SUM(B1)"]);
    assert_eq!(shown(&book, &[(table("t"), "k n, a 1, a 1, b 2")]), "a|1||0.25 / a|1|last|0.25 / b|2|last|0.5 / all|4");
}

#[test]
fn one_cell_of_a_repeating_row_is_all_its_records_inside_sumproduct() {
    let book = Book::new(&["{{t.k}}|{{t.n}}", r#"=SUMPRODUCT((A1="a")*B1)|=SUMPRODUCT(ROUND(B1/4,0))|=MAX(0,B1-1)"#]);
    assert!(shown(&book, &[(table("t"), "k n, a 2, b 10, a 6")]).ends_with(" / 8|6|5"));
}

#[test]
fn hours_past_a_hundred_add_up_and_a_filter_keeps_rows_out_of_a_subtotal() {
    let hours = Book::new(&["1~{{t.n}}", r#"1~=SUM(A1)|1~=A2-"160:00""#]).formats(&["[h]:mm"]);
    assert_eq!(shown(&hours, &[(table("t"), "n, 99:00, 160:30")]), "99:00 / 160:30 / 259:30|99:30");

    let mut book = Book::new(&["1", "2", "=SUBTOTAL(9,A1:A2)"]);
    book.main = book.main.replacen("<row>", "<row hidden='1'>", 1);
    assert_eq!(shown(&book, &[]), "2 / 3");
    book.main += "<autoFilter><filterColumn/></autoFilter>";
    assert_eq!(shown(&book, &[]), "2 / 2");
}
