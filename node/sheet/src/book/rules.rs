//! Reads conditional formats. Every rule that looks at one cell at a time becomes a formula.

use std::collections::HashMap;
use std::sync::Arc;

use roxmltree::Node;

use super::colours::{Colour, Colours};
use super::styles::{Overlay, Styles};
use super::xml::Element;
use crate::Error;
use crate::address::{Address, Area};
use crate::formula::Compiler;

#[derive(Clone)]
pub struct Rule {
    pub areas: Vec<Area>,
    /// The cell that its formulas were written for.
    pub origin: Address,
    pub test: Test,
    pub overlay: Arc<Overlay>,
    /// A cell that it applies to is not tried against later rules.
    pub stops: bool,
    /// The points of a scale, a bar or a set of icons.
    pub levels: Vec<Level>,
    pub hides_value: bool,
}

#[derive(Clone)]
pub enum Test {
    Formula(String),
    Rank {
        count: u32,
        percent: bool,
        bottom: bool,
    },
    Average {
        above: bool,
        equal: bool,
        deviations: f64,
    },
    Repeated(bool),
    Scale(Vec<Colour>),
    /// The shortest and longest bars are percentages of the cell.
    Bar {
        colour: Colour,
        negative: Colour,
        gradient: bool,
        lengths: [f64; 2],
    },
    Icons {
        set: String,
        reverse: bool,
    },
}

#[derive(Clone)]
pub struct Level {
    pub measure: Measure,
    pub formula: String,
    /// A value equal to it has reached it.
    pub inclusive: bool,
}

#[derive(Clone, Copy)]
pub enum Measure {
    Least,
    Greatest,
    /// As those, but never past zero.
    AutomaticLeast,
    AutomaticGreatest,
    Percent,
    Percentile,
    Number,
}

impl Rule {
    /// Why the rule cannot be applied, if one of its formulas cannot be calculated.
    pub fn problem(&self, compiler: &mut Compiler<'_>, sheet: usize) -> Option<Error> {
        let own = if let Test::Formula(text) = &self.test { Some(text) } else { None };
        let mut formulas = own.into_iter().chain(self.levels.iter().map(|level| &level.formula));
        formulas.find_map(|text| compiler.compile(text, sheet, self.origin, self.origin).err())
    }
}

pub(super) fn read(root: Node, styles: &Styles) -> Vec<Rule> {
    // Rules that refer to another sheet are stored as an extension, as are the finer settings of a bar.
    let later = root.list("extLst", "ext").flat_map(|ext| ext.list("conditionalFormattings", "conditionalFormatting"));
    let groups: Vec<_> = root.all("conditionalFormatting").chain(later).collect();
    let nodes = || groups.iter().flat_map(|group| group.all("cfRule").map(move |node| (group, node)));
    let extensions: HashMap<_, _> = nodes().filter_map(|(_, node)| Some((node.attr("id")?, node))).collect();
    let mut rules = Vec::new();
    for (group, node) in nodes() {
        let Some(priority) = node.parsed::<i64>("priority") else { continue };
        let id = node.list("extLst", "ext").find_map(|ext| ext.child("id")?.text());
        let extension = id.and_then(|id| extensions.get(id).copied());
        let ranges = group.attr("sqref").or_else(|| group.child("sqref")?.text()).unwrap_or_default();
        let areas = ranges.split_whitespace().filter_map(Area::parse).collect();
        rules.extend(rule(node, extension, areas, styles).map(|rule| (priority, rule)));
    }
    rules.sort_by_key(|(priority, _)| *priority);
    rules.into_iter().map(|(_, rule)| rule).collect()
}

fn rule(node: Node, extension: Option<Node>, areas: Vec<Area>, styles: &Styles) -> Option<Rule> {
    /// Excel's largest set of icons.
    const MAX_LEVELS: usize = 5;
    let origin = areas.iter().copied().reduce(Area::hull)?.first();
    let graphic = ["colorScale", "dataBar", "iconSet"].into_iter().find_map(|name| node.child(name));
    let finer = extension.and_then(|node| node.child("dataBar")).or(graphic);
    let test = match node.attr("type")? {
        "top10" => {
            Test::Rank { count: node.parsed("rank")?, percent: node.flag("percent"), bottom: node.flag("bottom") }
        }
        "aboveAverage" => Test::Average {
            above: !node.is_off("aboveAverage"),
            equal: node.flag("equalAverage"),
            deviations: node.size("stdDev").unwrap_or(0.0),
        },
        "duplicateValues" => Test::Repeated(true),
        "uniqueValues" => Test::Repeated(false),
        "colorScale" => Test::Scale(graphic?.all("color").filter_map(|node| styles.colours.of(node)).collect()),
        "dataBar" => bar(graphic?, finer?, &styles.colours),
        "iconSet" => Test::Icons {
            set: graphic?.attr("iconSet").unwrap_or("3TrafficLights1").into(),
            reverse: graphic?.flag("reverse"),
        },
        kind => Test::Formula(formula(node, kind, origin)?),
    };
    let shared = node.parsed::<usize>("dxfId").and_then(|id| styles.overlays.get(id).cloned());
    Some(Rule {
        areas,
        origin,
        test,
        overlay: shared.or_else(|| Some(Arc::new(styles.overlay(node.child("dxf")?)))).unwrap_or_default(),
        stops: node.flag("stopIfTrue"),
        levels: finer.iter().flat_map(|node| node.all("cfvo")).take(MAX_LEVELS).map(level).collect(),
        hides_value: graphic.is_some_and(|node| node.is_off("showValue")),
    })
}

fn bar(node: Node, finer: Node, colours: &Colours) -> Test {
    let colour = colours.read(node, "color").or(colours.read(node, "fillColor")).unwrap_or(Colour(0x63_8EC6));
    Test::Bar {
        colour,
        negative: colours.read(finer, "negativeFillColor").unwrap_or(colour),
        gradient: !finer.is_off("gradient"),
        lengths: [finer.size("minLength").unwrap_or(10.0), finer.size("maxLength").unwrap_or(90.0)],
    }
}

fn level(node: Node) -> Level {
    let measure = match node.attr("type") {
        Some("min") => Measure::Least,
        Some("max") => Measure::Greatest,
        Some("autoMin") => Measure::AutomaticLeast,
        Some("autoMax") => Measure::AutomaticGreatest,
        Some("percent") => Measure::Percent,
        Some("percentile") => Measure::Percentile,
        _ => Measure::Number,
    };
    let formula = node.attr("val").or_else(|| node.child("f")?.text()).filter(|text| !text.is_empty());
    Level { measure, formula: formula.unwrap_or("0").into(), inclusive: !node.is_off("gte") }
}

fn formula(node: Node, kind: &str, cell: Address) -> Option<String> {
    let mut given = node.all("formula").chain(node.all("f")).filter_map(|formula| formula.text());
    let (first, second) = (given.next().map(|text| text.trim_start_matches('=')), given.next());
    let text = format!("\"{}\"", node.attr("text").unwrap_or_default().replace('"', "\"\""));
    Some(match (kind, first) {
        ("cellIs", Some(first)) => {
            let sign = match node.attr("operator")? {
                "equal" => "=",
                "notEqual" => "<>",
                "lessThan" => "<",
                "lessThanOrEqual" => "<=",
                "greaterThan" => ">",
                "greaterThanOrEqual" => ">=",
                between => {
                    // The bounds may come in either order.
                    let within = |low, high| format!("({cell}>=({low}))*({cell}<=({high}))");
                    let sign = if between == "between" { ">" } else { "=" };
                    return Some(format!("{}+{}{sign}0", within(first, second?), within(second?, first)));
                }
            };
            format!("{cell}{sign}({first})")
        }
        // Excel saves a formula with each of the other kinds. Some programs leave it out.
        (_, Some(first)) => first.into(),
        ("containsText", _) => format!("ISNUMBER(SEARCH({text},{cell}))"),
        ("notContainsText", _) => format!("ISERROR(SEARCH({text},{cell}))"),
        ("beginsWith", _) => format!("LEFT({cell},LEN({text}))={text}"),
        ("endsWith", _) => format!("RIGHT({cell},LEN({text}))={text}"),
        ("containsBlanks", _) => format!("LEN(TRIM({cell}))=0"),
        ("notContainsBlanks", _) => format!("LEN(TRIM({cell}))>0"),
        ("containsErrors", _) => format!("ISERROR({cell})"),
        ("notContainsErrors", _) => format!("NOT(ISERROR({cell}))"),
        _ => return None,
    })
}
