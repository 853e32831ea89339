//! Rows that repeat, and the formulas, merges and rules that follow them.

use a2z_sheet::Field::{Integer, Null, Text};

use crate::book::{Book, numbers, sheet};

#[test]
fn totals_follow_the_records_and_later_tables_move_down() {
    let book = Book::new(&[
        "head",
        "{{a.n}}|=A2/A$3",
        "=SUM(A2:A2)|=SUM(A2)",
        "{{b.n}}|=ROW()",
        "=SUM(A4:A4)+A3|=COUNT(A1:A4)",
    ]);
    let expected = ["head|", "4|0.2", "6|0.3", "10|0.5", "20|20", "7|6", "27|5"];
    assert_eq!(book.shown(&[numbers("a", [4, 6, 10]), numbers("b", [7])]), expected);
    assert_eq!(book.shown(&[numbers("a", []), numbers("b", [7, 8])]), ["head|", "0|0", "7|3", "8|4", "15|3"]);
}

#[test]
fn the_row_above_is_the_record_before() {
    let book = Book::new(&["2|100|", "{{t.n}}|=B1+A2*$A$1|=SUM(A$2:A2)|=N(D1)+1", "|=B2"]);
    assert_eq!(book.shown(&[numbers("t", [1, 2, 3])])[1..], ["1|102|1|1", "2|106|3|2", "3|112|6|3", "|112||"]);
}

#[test]
fn a_total_over_one_row_of_a_taller_record_skips_the_others() {
    let book =
        Book::new(&["{{t.n}}|x", "=A1*100|No.{{t.n}}", "=SUM(A1:A1)|=SUM(A2:A2)", "=SUM(A1:A2)|=INDEX(A2:A2,2)"]);
    assert_eq!(book.shown(&[numbers("t", [1, 2])]), ["1|x", "100|No.1", "2|x", "200|No.2", "3|300", "303|200"]);
    assert_eq!(book.shown(&[numbers("t", [])]), ["0|0", "0|#REF!"]);
}

#[test]
fn tables_side_by_side_end_separately() {
    let book = Book::new(&["{{a.n}}|=A1+1|{{b.n}}|円", "=SUM(B1:B1)|=A1|=SUM(C1:C1)", "{{c.n}}"]);
    let shown = book.shown(&[numbers("a", [1]), numbers("b", [5, 6]), numbers("c", [9])]);
    assert_eq!(shown, ["1|2|5|円", "||6|円", "2|1|11|", "9|||"]);
}

#[test]
fn a_table_of_one_record_does_not_repeat() {
    let book =
        Book::new(&["{{得意先.名称}} 御中", "{{t.n}}|{{得意先.率}}|=A2*B2", "{{ 得意先.名称 }}|{{得意先.備考}}"]);
    let tables = [("得意先!", vec![vec![Text("東雲"), Integer(2), Null]]), numbers("T", [3, 4])];
    assert_eq!(book.shown(&tables), ["東雲 御中||", "3|2|6", "4|2|8", "東雲||"]);
    let template = book.compile(&tables).unwrap();
    let used: Vec<_> = template.placeholders(0).iter().map(|used| format!("{} {}", used.column, used.cell)).collect();
    assert_eq!(used, ["名称 Main!A1", "率 Main!B2", "備考 Main!B3"]);
}

#[test]
fn other_sheets_and_names_see_the_filled_rows() {
    let book = Book {
        other: sheet(&["1|one|=SUM(Main!A1:A1)", "2|two"]),
        ..Book::new(&["{{t.n}}|=VLOOKUP(n,Other!A:B,2,0)", "=Other!C1|=SUM(n)"])
    };
    assert_eq!(book.name("n", "Main!$A$1").shown(&[numbers("t", [2, 1])]), ["2|two", "1|one", "3|3"]);
}

#[test]
fn merges_repeat_inside_a_band_and_stretch_around_it() {
    let book = Book::new(&["side|head", "|{{t.n}}", "", "|end"]).merges(&["A1:A4", "B2:C3"]);
    let page = book.html(&[numbers("t", [1, 2, 3])]).unwrap();
    assert_eq!(page.matches("rowspan=\"2\" colspan=\"2\"").count(), 3);
    assert!(page.contains("rowspan=\"8\""));
    assert!(book.html(&[numbers("t", [])]).unwrap().contains("rowspan=\"2\""));
}

#[test]
fn controls_are_named_after_their_filled_rows() {
    let mut book = Book { other: sheet(&["a", "b"]), ..Book::new(&["数量", "{{t.n}}", "区分|b"]) };
    book.main += "<dataValidations><dataValidation type='whole' sqref='A2'><formula1>1</formula1><formula2>9</formula2>\
        </dataValidation><dataValidation type='list' sqref='B3'><formula1>Other!$A:$A</formula1></dataValidation></dataValidations>";
    let page = book.html(&[numbers("t", [4, 5])]).unwrap();
    assert!(
        page.contains(
            r#"<input name="Set_R3C1" aria-label="数量" inputmode="numeric" class="n" type="text" value="5">"#
        ),
        "{page}"
    );
    assert!(page.contains(
        r#"<select name="Set_R4C2" aria-label="区分" aria-required="true"><option value="a">a</option><option value="b" selected>"#
    ));
}

#[test]
fn without_a_report_placeholders_are_text() {
    assert_eq!(Book::new(&["{{t.n}}"]).shown(&[]), ["{{t.n}}"]);
}

#[test]
fn long_chains_and_running_sums_finish() {
    // The first cell asks for the last record's balance, so the whole chain is walked from its far end.
    let book = Book::new(&["=C4", "|0", "{{t.n}}|=B2+A3|=SUM(A$3:A3)/SUM(A$3:A$3)", "||=B3"]);
    let shown = book.shown(&[numbers("t", std::iter::repeat_n(1, 50_000))]);
    assert_eq!([&shown[0], &shown[25_001]], ["50000||", "1|25000|0.5"]);
}

#[test]
fn a_number_that_comes_again_is_shown_in_each_cells_own_format() {
    let book = Book::new(&["{{t.n}}|1~{{t.n}}|=A1/2"]).formats(&["0.0"]);
    let values = || (0..5000).map(|index| index * index % 1999);
    let expected: Vec<_> = values().map(|n| format!("{n}|{n}.0|{}", n as f64 / 2.0)).collect();
    assert_eq!(book.shown(&[numbers("t", values())]), expected);
}
