//! Seeded random input for the parsers and the arithmetic.

use a2z_sheet::{Field, Workbook};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::book::{Book, numbers};

fn words(list: &'static str) -> impl Strategy<Value = String> {
    select(list.split(' ').map(String::from).collect::<Vec<_>>())
}

fn formula() -> impl Strategy<Value = String> {
    let leaf = words("0 1 -1 2.5 1E300 -1E300 \"\" \"あa*\" TRUE #N/A A1 A2 A2:A2 A1:B2 $A$2:A2 {1,2;3,4} Other!A:A");
    leaf.prop_recursive(3, 12, 4, |inner| {
        let name = words(
            "SUM SUBTOTAL SUMIF SUMIFS COUNTIFS SUMPRODUCT IF IFS SWITCH CHOOSE IFERROR VLOOKUP LOOKUP MATCH XLOOKUP INDEX \
             OFFSET INDIRECT ROW MIDB REPLACE SEARCH REPT TEXT FIXED DATE TIME EDATE DATEDIF WEEKDAY ROUND MOD FLOOR LARGE \
             AGGREGATE RANK PERCENTILE.EXC MODE XMATCH SEQUENCE FILTER SORT SORTBY UNIQUE TEXTSPLIT WRAPROWS EXPAND ADDRESS \
             WORKDAY.INTL NETWORKDAYS.INTL WEEKNUM CHAR CODE SUMXMY2 TRANSPOSE CELL PMT YEARFRAC TAKE MMULT",
        );
        prop_oneof![
            (name, vec(inner.clone(), 1..5)).prop_map(|(name, args)| format!("{name}({})", args.join(","))),
            (inner.clone(), words("+ - * / ^ & < ="), inner).prop_map(|(left, sign, right)| format!("({left}{sign}{right})")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_formula_gives_a_page_or_names_its_cell(formula in formula(), records in 0..3i64) {
        match Book::new(&["1|x", "{{t.n}}", &format!("={formula}")]).html(&[numbers("t", 0..records)]) {
            Ok(page) => prop_assert!(!page.contains("987654")),
            Err(error) => prop_assert!(error.to_string().starts_with("Main!A3: "), "{error}"),
        }
    }

    #[test]
    fn any_function_takes_any_arguments(
        line in proptest::sample::select(include_str!("functions.tsv").lines().skip(1).collect::<Vec<_>>()),
        args in vec(words("0 1 -1 2 0.5 12 46113 2900000 1E300 \"\" \"あ\" TRUE #N/A A1:B2 A2:A2 {1,2;3,4}"), 7),
    ) {
        let (name, usual) = line.split_once('(').unwrap();
        let formula = format!("={name}({})", args[..=usual.matches(',').count().min(6)].join(","));
        match Book::new(&["1|x", "{{t.n}}", &formula]).html(&[numbers("t", [])]) {
            Ok(page) => prop_assert!(!page.contains("987654")),
            Err(error) => prop_assert!(error.to_string().starts_with("Main!A3: "), "{error}"),
        }
    }

    #[test]
    fn any_format_shows_any_number(
        code in vec(words("0 # ? . , % ; \" \\ _ * @ / E+ [ ] [h] [Red] [<1] [DBNum1] General yy m d g e aaa h s 円"), 0..9),
        number in prop_oneof![any::<f64>(), -1e5..1e5],
    ) {
        let book = Book::new(&["1~{{t.n}}|end"]).formats(&[&code.concat()]);
        prop_assert!(book.shown(&[("t", vec![vec![Field::Real(number)]])])[0].ends_with("|end"));
    }

    #[test]
    fn rounding_agrees_with_integer_arithmetic(mills in 0..1_000_000_000_000i64) {
        let book = Book::new(&["1~{{t.n}}|1~=ROUND(A1,2)|1~=ROUNDDOWN(A1*1000,0)"]).formats(&["0.00"]);
        let cents = format!("{}.{:02}", (mills + 5) / 1000, (mills + 5) / 10 % 100);
        let shown = book.shown(&[("t", vec![vec![Field::Real(mills as f64 / 1000.0)]])]);
        prop_assert_eq!(shown, [format!("{cents}|{cents}|{mills}.00")]);
    }

    #[test]
    fn a_date_comes_back_as_it_went_in(year in 1900..10_000, month in 1..13, day in 1..32, second in 0..60) {
        let text = format!("{year}-{month:02}-{day:02} 23:59:{second:02}");
        let book = Book::new(&["1~{{t.d}}"]).formats(&["yyyy-mm-dd hh:mm:ss"]);
        prop_assert_eq!(book.shown(&[("t", vec![vec![Field::DateText(&text)]])]), [text.as_str()]);
    }

    #[test]
    fn text_that_is_no_date_stays_as_it_is(parts in vec(words("2026 1 99 - / : . T Z 年 令和 ９ < &"), 1..8)) {
        let text = parts.concat();
        let shown = Book::new(&["{{t.d}}|=ISNUMBER(A1)"]).shown(&[("t", vec![vec![Field::DateText(&text)]])]).remove(0);
        prop_assert!(shown.ends_with("|TRUE") || shown == text + "|FALSE");
    }

    #[test]
    fn a_damaged_file_is_read_or_explained(position: prop::sample::Index, byte: u8) {
        let mut bytes = Book::new(&["a|1|=B1"]).bytes();
        *position.get_mut(&mut bytes) = byte;
        if let Err(error) = Workbook::read(&bytes, &a2z_sheet::Settings::default()) {
            prop_assert!(error.to_string().contains("damaged"), "{error}");
        }
    }
}
