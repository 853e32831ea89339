//! What the page shows of a sheet, and how.

use a2z_sheet::{Field, Workbook};

use crate::book::{Book, numbers, rows};

#[test]
fn furigana_is_kept_apart() {
    let text = "<t>東京へ</t><rPh sb='0' eb='2'><t>トウキョウ</t></rPh>";
    let row = format!("<c t='s'><v>0</v></c>|<c t='inlineStr'><is>{text}</is></c>|=PHONETIC(A1)");
    assert_eq!(
        Book { strings: format!("<si>{text}</si>"), ..Book::new(&[row]) }.shown(&[]),
        ["東京へ|東京へ|トウキョウへ"]
    );
}

#[test]
fn an_empty_merge_keeps_its_columns_and_a_line_break_stays() {
    let book = Book::new(&["|||D", "one\ntwo"]).merges(&["A1:C1"]);
    assert_eq!(book.shown(&[]), ["|D", "one\ntwo|||"]);
    assert!(book.html(&[]).unwrap().contains("<td colspan=\"3\""));
}

#[test]
fn text_from_anywhere_is_escaped() {
    let mut book = Book::new(&["1~-1|<b>&|{{t.x}}|=C1|2~1"]).formats(&["0_ ;[Red]-0 ", "\"<b>\"0"]);
    book.styles += "<fonts><font><name val=\"'}&lt;/style>&lt;b>\"/></font></fonts>";
    let page = book.html(&[("t", vec![vec![Field::Text("\"'><b>")]])]).unwrap();
    assert!(page.contains("color:#ff0000\">-1 <"));
    assert!(!page.contains("<b>") && !page.contains("'}"), "{page}");
    assert_eq!(rows(&page), ["-1 |<b>&|\"'><b>|\"'><b>|<b>1"]);
}

#[test]
fn only_visible_cells_of_the_print_area_are_shown() {
    let mut book = Book::new(&["a|secret|=LEN(B1)|outside", "secret", "b||c", "=NOSUCH()"])
        .name("_xlnm.Print_Area", "'Main'!$A$1:$C$3");
    book.main = book.main.replacen("</row><row>", "</row><row hidden='1'>", 1)
        + "<cols><col min='2' max='2' hidden='1'/></cols>";
    assert_eq!(book.shown(&[]), ["a|6", "b|c"]);
    assert_eq!(
        Workbook::read(&book.bytes(), &a2z_sheet::Settings::default()).unwrap().visible_sheets().collect::<Vec<_>>(),
        ["Main"]
    );
}

#[test]
fn styles_become_css() {
    let styles = "<fonts><font/><font><b/><sz val='14'/><color indexed='10'/></font></fonts>\
        <fills><fill/><fill><patternFill patternType='solid'><fgColor theme='4' tint='0.79998'/></patternFill></fill></fills>\
        <borders><border/><border><bottom style='double'/></border></borders>\
        <cellXfs><xf/><xf fontId='1' fillId='1' borderId='1'><alignment horizontal='center' wrapText='1'/></xf></cellXfs>";
    let page = Book { styles: styles.into(), ..Book::new(&["1~x"]) }.html(&[]).unwrap();
    let rules = "font-size:14pt;font-weight:700;color:#ff0000;background:#dae3f3;white-space:pre-wrap;overflow-wrap:anywhere;\
        text-align:center;border-bottom:3px double #000000;";
    assert!(page.contains(rules), "{page}");
}

#[test]
fn text_runs_over_empty_neighbours_only_and_numbers_shrink() {
    let page = Book::new(&["a rather long heading||x", "a rather long heading|x", "12345678901"]).html(&[]).unwrap();
    assert_eq!(page.matches("<div").count(), 1);
    assert!(page.contains("max-width:140px") && page.contains("%\">12345678901<"), "{page}");
}

/// Adds XML after the sheet's cells.
fn with(mut book: Book, xml: &str) -> Book {
    book.main += xml;
    book
}

/// The opening tag of each cell, row by row.
fn tags(page: &str) -> Vec<&str> {
    page.split("<td").skip(1).map(|cell| cell.split('>').next().unwrap()).collect()
}

/// Which cells have the class of the condition with this place in the order of priority.
fn marked(page: &str, condition: usize) -> String {
    let has = |tag: &str| tag.split([' ', '"']).any(|class| class == format!("c{condition}"));
    tags(page).into_iter().map(|tag| if has(tag) { 'x' } else { '.' }).collect()
}

fn ruled(rows: &[&str], range: &str, rules: &str) -> Book {
    let styles = "<dxfs><dxf><fill><patternFill><bgColor rgb='FFFFC7CE'/></patternFill></fill></dxf>\
        <dxf><numFmt numFmtId='200' formatCode='0.0'/></dxf></dxfs>";
    let book = Book { styles: styles.into(), ..Book::new(rows) };
    with(book, &format!("<conditionalFormatting sqref='{range}'>{rules}</conditionalFormatting>"))
}

#[test]
fn each_kind_of_rule_follows_the_records() {
    for (settings, formulas, expected) in [
        ("type='cellIs' operator='greaterThan'", &["$A$1"][..], "...xx."),
        ("type='cellIs' operator='between'", &["9", "2"], "..xx.."),
        ("type='cellIs' operator='notBetween'", &["2", "9"], ".x..xx"),
        ("type='expression'", &["MOD(ROW(),2)=0"], ".x.x.x"),
        ("type='expression'", &["A2=A1+3"], "..x..."),
        ("type='containsText' text='0'", &[], "....x."),
        ("type='top10' rank='2'", &[], "...xx."),
        ("type='top10' rank='20' percent='1' bottom='1'", &[], ".x...x"),
        ("type='aboveAverage'", &[], "...xx."),
        ("type='aboveAverage' stdDev='1'", &[], "....x."),
        ("type='duplicateValues'", &[], ".x...x"),
        ("type='uniqueValues'", &[], "..xxx."),
    ] {
        let formulas: String = formulas.iter().map(|text| format!("<formula>{text}</formula>")).collect();
        let book =
            ruled(&["5", "{{t.n}}"], "A2", &format!("<cfRule priority='1' dxfId='0' {settings}>{formulas}</cfRule>"));
        let page = book.html(&[numbers("t", [1, 4, 9, 20, 1])]).unwrap();
        assert_eq!(marked(&page, 0), expected, "{settings}");
        assert!(page.contains("td.c0{background:#ffc7ce;}"));
    }
}

#[test]
fn rules_go_by_priority_and_may_stop_the_rest() {
    let rules = "<cfRule type='expression' priority='2' dxfId='1'><formula>TRUE</formula></cfRule>\
        <cfRule type='expression' priority='1' dxfId='0' stopIfTrue='1'><formula>A1=1</formula></cfRule>\
        <cfRule type='expression' priority='3' dxfId='0'><formula>NOSUCH()</formula></cfRule>";
    let book = ruled(&["1|2"], "A1:B1", rules);
    let page = book.html(&[]).unwrap();
    assert_eq!([marked(&page, 0), marked(&page, 1)], ["x.", ".x"]);
    assert_eq!(rows(&page), ["1|2.0"]);
    let undrawn = Workbook::read(&book.bytes(), &a2z_sheet::Settings::default()).unwrap().undrawn();
    assert!(undrawn[0].to_string().starts_with("Main!A1: a conditional format is not applied"));
}

#[test]
fn scales_bars_and_icons_measure_all_the_records() {
    let ends = "<cfvo type='min'/><cfvo type='max'/>";
    let rules = format!(
        "<cfRule type='colorScale' priority='1'><colorScale>{ends}<color rgb='000000'/><color rgb='0000C8'/></colorScale></cfRule>\
         <cfRule type='dataBar' priority='2'><dataBar>{ends}<color rgb='00FF00'/></dataBar></cfRule>\
         <cfRule type='iconSet' priority='3'><iconSet iconSet='3Arrows' showValue='0'>\
         <cfvo type='num' val='0'/><cfvo type='num' val='10'/><cfvo type='percent' val='90'/></iconSet></cfRule>"
    );
    let page = ruled(&["{{t.n}}"], "A:A", &rules).html(&[numbers("t", [0, 10, 40])]).unwrap();
    let expected = [("#000000", "10.0%", '↓'), ("#000032", "30.0%", '→'), ("#0000c8", "90.0%", '↑')];
    for (tag, (colour, length, icon)) in tags(&page).into_iter().zip(expected) {
        assert!(
            tag.contains(&format!("background-color:{colour}")) && tag.contains(&format!("size:{length}")),
            "{tag}"
        );
        assert!(tag.split(' ').any(|class| page.contains(&format!(".{class}::before{{content:'{icon}"))), "{tag}");
    }
    assert_eq!(rows(&page), ["", "", ""]);
}

#[test]
fn hyperlink_takes_only_safe_addresses() {
    let safe = ["https://example.com/a?b=c:d", "?P=Sales&WriteReport=Invoice&id=3", "mailto:a@example.com", "TEL:03"];
    let unsafe_ones =
        ["javascript:x()", " JavaScript:x()", "java\nscript:x()", "data:text/html,x", "\\\\pc\\x", "//pc"];
    let records = safe.iter().chain(&unsafe_ones).map(|text| vec![Field::Text(text)]).collect::<Vec<_>>();
    for formula in ["=HYPERLINK(A1,\"a,b)\")", "=IFERROR(IF(A1=\"\",\"\",HYPERLINK(A1&\"\",\"a,b)\")),\"none\")"] {
        let page = Book::new(&[format!("{{{{t.to}}}}|{formula}")]).html(&[("t", records.clone())]).unwrap();
        let links: Vec<_> = page.split("<a href=\"").skip(1).map(|link| link.split('"').next().unwrap()).collect();
        assert_eq!(links, safe.map(|link| link.replace('&', "&amp;")));
        assert!(rows(&page).iter().all(|row| row.ends_with("|a,b)")));
    }
}

#[test]
fn runs_keep_their_fonts_around_a_placeholder() {
    let runs = "<r><t>To </t></r><r><rPr><b/></rPr><t>{{t.name}}</t></r><r><rPr><sz val='8'/></rPr><t> 御中</t></r>";
    let page = Book::new(&[format!("<c t='inlineStr'><is>{runs}</is></c>")]);
    let page = page.html(&[("t", vec![vec![Field::Text("<山田>")]])]).unwrap();
    let rules = |text: &str| {
        let class = page.split(&format!("\">{text}</span>")).next().unwrap().rsplit('"').next().unwrap();
        page.lines().find(|line| line.starts_with(&format!(".{class}{{"))).unwrap()
    };
    assert!(rules("&lt;山田&gt;").contains("font-weight:700") && !rules("To ").contains("700"));
    assert!(rules(" 御中").contains("font-size:8pt"));
}

#[test]
fn an_accounting_format_puts_its_sign_at_the_left() {
    let page = Book::new(&["1~1200"]).formats(&["\"¥\"* #,##0"]).html(&[]).unwrap();
    assert!(page.contains("<span class=\"l\">¥</span>1,200<"), "{page}");
}

#[test]
fn a_row_of_a_set_height_does_not_grow() {
    let mut book = Book::new(&["big|1~a long text that wraps"]);
    book.styles = "<cellXfs><xf/><xf><alignment wrapText='1'/></xf></cellXfs>".into();
    assert!(!book.html(&[]).unwrap().contains("max-height"));
    book.main = book.main.replace("<row>", "<row ht='9' customHeight='1'>");
    let page = book.html(&[]).unwrap();
    assert!(["{height:12px}", "line-height:10px", "max-height:10px"].iter().all(|rule| page.contains(rule)), "{page}");
}

#[test]
fn a_mostly_empty_sheet_is_small() {
    let far = "<sheetData><row r='1048576'><c r='XFD1048576'><v>2</v></c></row></sheetData>";
    let page = with(Book::new(&["1"]), far).html(&[]).unwrap();
    assert_eq!(rows(&page), ["1||||", "||||", "||||", "||||", "||||2"]);
    let near = "<sheetData><row r='50'><c r='A50'><v>2</v></c></row></sheetData>";
    assert_eq!(with(Book::new(&["1"]), near).shown(&[]).len(), 50);
}

#[test]
fn printing_follows_the_page_set_up() {
    let setup = "<pageSetup paperSize='13' orientation='landscape' scale='80'/><rowBreaks><brk id='2'/></rowBreaks>\
        <headerFooter><oddFooter>&amp;R&amp;P / &amp;N&lt;/style></oddFooter></headerFooter>";
    let book = with(Book::new(&["title", "head", "{{t.n}}"]), setup).name("_xlnm.Print_Titles", "Main!$1:$2");
    let page = book.html(&[numbers("t", [1, 2])]).unwrap();
    for rule in ["size:257mm 182mm", "zoom:0.8}", "@bottom-right{content:\"\" counter(page) \" / \" counter(pages)"] {
        assert!(page.contains(rule), "{rule}");
    }
    assert_eq!(page.matches("</style>").count(), 1);
    assert_eq!(rows(page.split_once("</thead>").unwrap().0), ["title", "head"]);
    let broken: Vec<_> = page.lines().filter(|line| line.contains("break-before:page")).flat_map(rows).collect();
    assert_eq!(broken, ["1"]);
}

#[test]
fn frozen_rows_take_their_merges_along() {
    let pane = "<sheetViews><sheetView><pane xSplit='1' ySplit='1' state='frozen'/></sheetView></sheetViews>";
    let page = with(Book::new(&["a|b", "|c", "d|e"]).merges(&["A1:A2"]), pane).html(&[]).unwrap();
    assert_eq!(rows(page.split_once("</tbody>").unwrap().0), ["a|b", "c"]);
    assert!(page.contains("position:sticky;top:0px") && page.contains("position:sticky;left:0px"));
}
