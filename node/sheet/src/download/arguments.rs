//! What a function makes of a reference that is one whole argument, which decides how it may be written again.

/// Excel's own limit on the arguments of one call.
pub const MAX_ARGUMENTS: usize = 255;

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    /// One value, so a cell of a repeating row or column means one repeat.
    Value,
    /// One range, so such a cell means all its repeats.
    Range,
    /// A range, which may just as well be several arguments.
    Ranges,
    Unknown,
}

const TOTALS: &str = "SUM COUNT COUNTA AVERAGE AVERAGEA MAX MAXA MIN MINA PRODUCT SUMSQ MEDIAN MODE MODE.SNGL STDEV \
    STDEVP STDEV.S STDEV.P VAR VARP VAR.S VAR.P GEOMEAN HARMEAN AVEDEV DEVSQ AND OR XOR CONCAT";
const OF_VALUES: &str = "IF IFS IFERROR IFNA CHOOSE SWITCH NOT N T ABS INT MOD SIGN SQRT POWER QUOTIENT TRUNC ROUND \
    ROUNDUP ROUNDDOWN FLOOR CEILING MROUND TEXT VALUE FIXED YEN DOLLAR LEN LENB LEFT LEFTB RIGHT RIGHTB MID MIDB TRIM \
    UPPER LOWER ASC JIS DBCS REPT FIND SEARCH EXACT SUBSTITUTE REPLACE CONCATENATE DATE TIME YEAR MONTH DAY HOUR \
    MINUTE SECOND WEEKDAY EDATE EOMONTH DATEDIF DAYS ISBLANK ISNUMBER ISTEXT ISERROR ISERR ISNA HYPERLINK";

/// The name as Excel shows it.
pub fn plain_name(function: &str) -> String {
    function.to_ascii_uppercase().replace("_XLFN.", "").replace("_XLWS.", "")
}

pub fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// For a token's `argument`.
pub fn takes(argument: Option<(&str, usize)>) -> Takes {
    let Some((function, index)) = argument else { return Takes::Value };
    let range_if = |is_range| if is_range { Takes::Range } else { Takes::Value };
    match (plain_name(function).as_str(), index) {
        ("SUBTOTAL", 1..) | ("TEXTJOIN" | "AGGREGATE", 2..) => Takes::Ranges,
        ("SUBTOTAL" | "TEXTJOIN" | "AGGREGATE", _) => Takes::Value,
        ("SUMPRODUCT" | "COUNTBLANK" | "ROWS" | "COLUMNS", _) => Takes::Range,
        ("SUMIF" | "AVERAGEIF" | "COUNTIF" | "COUNTIFS", _) => range_if(index % 2 == 0),
        ("SUMIFS" | "AVERAGEIFS" | "MAXIFS" | "MINIFS", _) => range_if(index == 0 || index % 2 == 1),
        ("INDEX" | "LARGE" | "SMALL", _) => range_if(index == 0),
        ("VLOOKUP" | "HLOOKUP" | "MATCH" | "XMATCH" | "RANK" | "RANK.EQ", _) => range_if(index == 1),
        ("LOOKUP" | "XLOOKUP", _) => range_if(matches!(index, 1 | 2)),
        (name, _) if is_among(name, TOTALS) => Takes::Ranges,
        (name, _) if is_among(name, OF_VALUES) => Takes::Value,
        _ => Takes::Unknown,
    }
}
