//! Writes a project from a few lines of text.

use rust_xlsxwriter::{DataValidation, DataValidationRule as Rule, ExcelDateTime, Format, Formula, Workbook};
use std::{fs, path::Path};

/// Each sheet is its name and its rows. ` | ` parts the cells of a row. A cell is a text, a number or a formula, and then
/// any of `@whole 1 9`, `@decimal`, `@date`, `@text 20`, `@any`, `@list a,b`, `@range A1:A3`, `@custom <formula>`,
/// `@required`, `@title <error title>`, `@message <error>`, `@format <code>` and `@open` for an unlocked cell.
pub fn project(projects: &Path, name: &str, manifest: &str, sheets: &[(&str, &[&str])]) {
    let (folder, mut book) = (projects.join(name), Workbook::new());
    for (name, rows) in sheets {
        let sheet = book.add_worksheet().set_name(*name).unwrap();
        let cells = rows.iter().zip(0..).flat_map(|(text, row)| text.split(" | ").zip(0..).map(move |it| (row, it)));
        for (row, (text, column)) in cells {
            let mut parts = text.split('@').map(str::trim);
            let (content, mut format, mut rule) = (parts.next().unwrap(), Format::new(), None);
            for (word, rest) in parts.map(|part| part.split_once(' ').unwrap_or((part, ""))) {
                match word {
                    "format" => format = format.set_num_format(rest),
                    "open" => format = format.set_unlocked(),
                    _ => rule = Some(extend(rule.unwrap_or_else(DataValidation::new), word, rest)),
                }
            }
            match content.parse::<f64>() {
                Ok(number) => sheet.write_with_format(row, column, number, &format),
                _ if content.starts_with('=') => sheet.write_with_format(row, column, Formula::new(content), &format),
                _ => sheet.write_with_format(row, column, content, &format),
            }
            .unwrap();
            if let Some(rule) = rule {
                sheet.add_data_validation(row, column, row, column, &rule).unwrap();
            }
        }
    }
    fs::create_dir_all(&folder).unwrap();
    book.save(folder.join(format!("{name}.xlsx"))).unwrap();
    fs::write(folder.join("project.toml"), manifest).unwrap();
}

fn extend(rule: DataValidation, word: &str, rest: &str) -> DataValidation {
    let numbers: Vec<i32> = rest.split(' ').filter_map(|number| number.parse().ok()).collect();
    match word {
        "whole" => rule.allow_whole_number(Rule::Between(numbers[0], numbers[1])),
        "decimal" => rule.allow_decimal_number(Rule::GreaterThan(-1e30)),
        "date" => rule.allow_date(Rule::GreaterThanOrEqualTo(ExcelDateTime::from_ymd(2000, 1, 1).unwrap())),
        "text" => rule.allow_text_length(Rule::LessThanOrEqualTo(numbers[0] as u32)),
        // The writer leaves out a rule that says nothing at all.
        "any" => rule.set_input_message("any").unwrap(),
        "list" => rule.allow_list_strings(&rest.split(',').collect::<Vec<_>>()).unwrap(),
        "range" => rule.allow_list_formula(rest.into()),
        "custom" => rule.allow_custom(rest.into()),
        "required" => rule.ignore_blank(false),
        "title" => rule.set_error_title(rest).unwrap(),
        "message" => rule.set_error_message(rest).unwrap(),
        _ => panic!("@{word} is not known"),
    }
}
