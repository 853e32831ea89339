use super::*;
use percent_encoding::utf8_percent_encode;

fn parse(text: &str, charset: Charset) -> Query<'_> {
    Query::parse([text.as_bytes(), b""], charset).unwrap()
}

#[test]
fn names_ignore_case_and_a_save_comes_first() {
    let query = parse("writereport=List&p=sales&&READREPORT=edit", Charset::Utf8);
    assert_eq!(query.project(), Ok("Sales".parse().unwrap()));
    assert_eq!(query.command(), Some(Command::new(Verb::ReadReport, "Edit")));
}

#[test]
fn a_blank_project_or_command_is_missing() {
    let query = parse("P=+&WriteReport=", Charset::Utf8);
    assert_eq!((query.project(), query.command()), (Err(Failure::NoProject), None));
}

#[test]
fn the_charset_decides_what_bytes_mean() {
    let query = parse("q=%95%5C+%93%8C%8B%9E", Charset::ShiftJis);
    assert_eq!((query.get("q"), query.is_garbled()), (Some("表 東京"), false));
    assert!(parse("q=%95%5C", Charset::Utf8).is_garbled());
}

#[test]
fn too_many_parameters_are_refused() {
    let body = "a&".repeat(limits::PARAMETERS + 1);
    assert_eq!(Query::parse([b"", body.as_bytes()], Charset::Utf8).err(), Some(Failure::BodyTooLarge));
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_comes_back(noise: Vec<u8>, value: String) {
        let body = format!("q={}", utf8_percent_encode(&value, NON_ALPHANUMERIC));
        assert_eq!(Query::parse([&noise, body.as_bytes()], Charset::Utf8).unwrap().get("Q"), Some(&*value));
    }
}

fn pairs(query: &Query) -> String {
    query.pairs().map(|(name, value)| format!("{name}:{value}")).collect::<Vec<_>>().join(" ")
}

const MULTIPART: &[u8] = b"multipart/form-data; Boundary=\"b;1\"";

/// Each part is what follows `form-data; `, and its bytes.
fn multipart(parts: &[(&[u8], &[u8])]) -> Vec<u8> {
    let start = b"--b;1\r\nContent-Disposition: form-data; ";
    let parts = parts.iter().flat_map(|&(head, bytes)| [start, head, b"\r\nContent-Type: a/b\r\n\r\n", bytes, b"\r\n"]);
    parts.chain([&b"--b;1--\r\n"[..]]).collect::<Vec<_>>().concat()
}

#[test]
fn a_request_may_name_its_charset_and_links_keep_it() {
    let query = Query::parse([b"q=%E8%A1%A8&page=2", b"_charset_=utf-8"], Charset::ShiftJis).unwrap();
    assert_eq!((pairs(&query).as_str(), query.is_garbled()), ("q:表 page:2", false));
    assert_eq!(query.encoded_without("Page"), "q=%E8%A1%A8&_charset_=UTF-8");
    assert_eq!(query.encoded_in(Charset::ShiftJis), "q=%95%5C&page=2");
    assert_eq!(parse("_charset_=Shift_JIS&q=%95%5C", Charset::Utf8).get("q"), Some("表"));
    let made = Query::from_pairs(vec![("q".into(), "表".into())]).encoded_without("");
    assert_eq!(parse(&made, Charset::ShiftJis).get("q"), Some("表"));
}

#[test]
fn a_button_comes_last_and_overrules_every_verb() {
    let press = |names: &[&str]| {
        let buttons: Vec<_> = names.iter().map(|name| Charset::Utf8.pair(name, "WriteSheet=Label;")).collect();
        let text = format!("P=A&ReadReport=Edit&{}&q=ReadReport%3DX%3B", buttons.join("&"));
        pairs(&parse(&text, Charset::Utf8)).replace("q:ReadReport=X;", "q")
    };
    assert_eq!(press(&["writeReport=Edit;"]), "P:A q writeReport:Edit");
    assert_eq!(press(&["Set_R2C7=Del;"]), "P:A ReadReport:Edit q Set_R2C7:Del");
    assert_eq!(press(&["WriteSheet=S;.x", "WriteSheet=S;.y"]), "P:A q WriteSheet:S");
    assert_eq!(press(&["p=B;%50=B;a=%E8%A1%A8%3BWriteSheet=+;"]), "P:A ReadReport:Edit q a:表;WriteSheet=+");
    assert_eq!(press(&["ReadReport=E&WriteReport=L;n=1;"]), "P:A q ReadReport:E WriteReport:L n:1");
    assert_eq!(parse("a%3D%95%5C%2595%255C%3B", Charset::ShiftJis).get("a"), Some("表表"));
}

#[test]
fn only_a_save_has_a_next_page() {
    let next = |text| parse(text, Charset::Utf8).next_page();
    assert_eq!(next("WriteSheet=Done&ReadReport=Edit"), Some(Command::new(Verb::WriteSheet, "Done")));
    assert_eq!((next("WriteSheet=Done"), next("ReadReport=Edit")), (None, None));
}

#[test]
fn filters_arrive_as_written_and_go_on_so() {
    let query = parse("Filter本数>=2&Filter本数%3C2&Filter名前Like*本*", Charset::Utf8);
    assert_eq!(pairs(&query), "Filter本数>:2 Filter本数<2: Filter名前Like*本*:");
    let link = query.encoded_without("page");
    assert_eq!((pairs(&parse(&link, Charset::Utf8)), link.matches('=').count()), (pairs(&query), 1));
}

#[test]
fn texts_are_parameters_and_files_have_bare_names() {
    let long = format!("name=long; filename={}.txt", "x".repeat(999));
    let body = multipart(&[
        (b"name=\"q\"", b"\x95\x5c+%41\r\n"),
        (b"name=\"WriteReport=List;\"", b"label"),
        (b"name=\"empty\"; filename=\"\"", b""),
        (b"filename=\"C:\\dir\\\x95\x5c;\x07 name=x.txt\"; name=\"photo\"", b"\xff\0"),
        (b"name=dots; filename=\"../..\"", b""),
        (b"name=net; filename=\"=?utf-8?B?6KGo?=\"; filename*=utf-8''%E8%A1%A8", b""),
        (long.as_bytes(), b""),
    ]);
    let query = Query::parse_multipart(b"P=A", MULTIPART, &body, Charset::ShiftJis).unwrap();
    assert_eq!((pairs(&query).as_str(), query.is_garbled()), ("P:A q:表+%41\r\n WriteReport:List", false));
    let files: Vec<_> = query.files().iter().map(|file| (&*file.field, &*file.file_name, file.bytes)).collect();
    assert_eq!(files[..3], [("photo", "表; name=x.txt", &b"\xff\0"[..]), ("dots", "_", b""), ("net", "表", b"")]);
    assert!(files[3].1.len() == limits::FILE_NAME_CHARS && files[3].1.ends_with(".txt"));
}

#[test]
fn the_largest_form_is_read_and_a_button_cannot_pass_the_limit() {
    let buttons: String = (0..limits::PARAMETERS).map(|index| format!("WriteSheet%3D{index}%3B&")).collect();
    assert_eq!(pairs(&parse(&buttons, Charset::Utf8)), "WriteSheet:49999");
    let body = multipart(&vec![(&b"name=a"[..], &b"1"[..]); limits::PARAMETERS]);
    assert_eq!(
        Query::parse_multipart(b"", MULTIPART, &body, Charset::Utf8).unwrap().pairs().count(),
        limits::PARAMETERS
    );
    let button = "a%3D1;".repeat(limits::PARAMETERS + 1);
    assert_eq!(Query::parse([b"", button.as_bytes()], Charset::Utf8).err(), Some(Failure::BodyTooLarge));
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_file_comes_back_and_no_cut_body_passes(file in "(\r\n|-|b;|\"|.){0,40}", cut: proptest::sample::Index) {
        let body = multipart(&[(b"name=f; filename=n", file.as_bytes()), (b"name=q", file.as_bytes())]);
        let query = Query::parse_multipart(b"", MULTIPART, &body, Charset::Utf8).unwrap();
        assert_eq!((query.files()[0].bytes, query.get("q")), (file.as_bytes(), Some(&*file)));
        let cut = &body[..cut.index(body.len() - 2)];
        assert_eq!(Query::parse_multipart(b"", MULTIPART, cut, Charset::Utf8).err(), Some(Failure::Malformed));
    }

    #[test]
    fn no_value_becomes_a_command(value in "(ReadReport|=|;|&|%3B|%25|X){0,12}") {
        let direct = Charset::Utf8.pair("q", &value);
        for text in [Charset::Utf8.encode(&format!("{direct};")), direct] {
            assert_eq!(pairs(&parse(&text, Charset::Utf8)), format!("q:{value}"));
        }
    }
}
