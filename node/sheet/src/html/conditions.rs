//! Applies conditional formats to the filled sheet. What a rule needs to know of its whole range is found once a render.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::Write as _;

use super::cover::Cover;
use super::css::{self, StyleSheet};
use super::evaluate;
use crate::Error;
use crate::address::{Address, Area};
use crate::book::Colour;
use crate::book::rules::{Measure, Rule, Test};
use crate::calc::Calc;
use crate::format::Format;
use crate::formula::{Compiler, Expr};
use crate::plan::Plan;
use crate::value::Value;

/// Conditional formats times the template cells that they cover. Each keeps a formula of its own.
const MAX_RULE_USES: usize = 2_000_000;

/// A rule whose formulas can be calculated. The class for its look is `c` and its place in the list.
pub struct Condition {
    pub rule: Rule,
    levels: Vec<Expr>,
    /// The class of each icon, lowest first.
    icons: Vec<String>,
}

/// A condition on one cell: its place in the list, and its formula as it reads there.
pub type Use = (usize, Option<Expr>);

/// Finds the conditions on each cell, for a walk that goes row by row.
pub struct Reach {
    cover: Cover,
    count: usize,
}

/// What one render has learnt about the ranges, by condition.
#[derive(Default)]
pub struct Summaries(Vec<Option<Summary>>);

#[derive(Default)]
struct Summary {
    /// The value at each level, or the one that a cell must pass. Empty if there is none.
    marks: Vec<f64>,
    /// Whether each value is there more than once.
    repeats: HashMap<String, bool>,
}

/// What the conditions that hold do to a cell, besides giving it classes.
#[derive(Default)]
pub struct Effect<'a> {
    pub style: String,
    pub format: Option<&'a Format>,
    hides_value: bool,
    /// A rule of higher priority has given the cell a fill, a bar or an icon.
    taken: [bool; 3],
}

impl Effect<'_> {
    /// A bar or an icon may be drawn without its value.
    pub fn shown<'v>(&self, value: Value<'v>) -> Value<'v> {
        if self.hides_value { Value::Empty } else { value }
    }
}

impl Reach {
    pub fn new(conditions: &[Condition]) -> Result<Self, Error> {
        let ruled =
            conditions.iter().zip(0..).flat_map(|(it, index)| it.rule.areas.iter().map(move |area| (*area, index)));
        Ok(Self { cover: Cover::new(ruled)?, count: 0 })
    }

    pub fn uses(
        &mut self,
        conditions: &[Condition],
        compiler: &mut Compiler<'_>,
        sheet: usize,
        at: Address,
    ) -> Result<Vec<Use>, Error> {
        let covering = self.cover.at(at);
        self.count += covering.len();
        if self.count > MAX_RULE_USES {
            return Err(Error::limit("cells under conditional formats", MAX_RULE_USES));
        }
        let one = |index: usize| {
            let rule = &conditions[index].rule;
            let Test::Formula(text) = &rule.test else { return Ok((index, None)) };
            Ok((index, Some(compiler.compile(text, sheet, rule.origin, at)?)))
        };
        covering.into_iter().map(one).collect()
    }
}

impl Condition {
    /// Highest priority first. `Workbook::undrawn` reports the rules that are left out.
    pub fn all(plan: &Plan, compiler: &mut Compiler<'_>, css: &mut StyleSheet) -> Vec<Self> {
        let mut all = Vec::new();
        for rule in &plan.book.sheets[plan.sheet].looks.rules {
            if rule.problem(compiler, plan.sheet).is_none() {
                let compile = |text: &String| compiler.compile(text, plan.sheet, rule.origin, rule.origin).ok();
                let levels = rule.levels.iter().map(|level| &level.formula).filter_map(compile).collect();
                all.push(Self { rule: rule.clone(), levels, icons: icons(&rule.test, css) });
            }
        }
        // In a style sheet the last rule wins.
        for (index, condition) in all.iter().enumerate().rev() {
            css.add(&format!("td.c{index}{{{}}}", css::overlay(&condition.rule.overlay)));
        }
        all
    }

    fn summarise<'a>(&'a self, calc: &mut Calc<'a>) -> Result<Summary, Error> {
        let (mut summary, mut numbers) = (Summary::default(), Vec::new());
        let counts = matches!(self.rule.test, Test::Repeated(_));
        each_value(calc, &self.rule.areas, |value| {
            if !counts {
                numbers.extend(value.as_number());
            } else if let Some(key) = key(value) {
                summary.repeats.entry(key).and_modify(|again| *again = true).or_default();
            }
        })?;
        numbers.sort_unstable_by(f64::total_cmp);
        let (Some(&least), Some(&greatest)) = (numbers.first(), numbers.last()) else { return Ok(summary) };
        let size = numbers.len();
        match self.rule.test {
            Test::Rank { count, percent, bottom } => {
                let count = if percent { size.saturating_mul(count as usize) / 100 } else { count as usize };
                let count = count.clamp(1, size);
                summary.marks.push(numbers[if bottom { count - 1 } else { size - count }]);
            }
            Test::Average { above, deviations, .. } => {
                let mean = numbers.iter().sum::<f64>() / size as f64;
                let spread = (numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / size as f64).sqrt();
                summary.marks.push(mean + deviations * if above { spread } else { -spread });
            }
            _ => {}
        }
        for (level, expr) in self.rule.levels.iter().zip(&self.levels) {
            let given = evaluate(calc, expr, self.rule.origin, 0)?;
            let Ok(given) = calc.number(given) else { return Ok(Summary::default()) };
            summary.marks.push(match level.measure {
                Measure::Least => least,
                Measure::Greatest => greatest,
                Measure::AutomaticLeast => least.min(0.0),
                Measure::AutomaticGreatest => greatest.max(0.0),
                Measure::Percent => least + (greatest - least) * given / 100.0,
                Measure::Percentile => {
                    let place = (given / 100.0).clamp(0.0, 1.0) * (size - 1) as f64;
                    let (lower, upper) = (numbers[place as usize], numbers[place.ceil() as usize]);
                    lower + (upper - lower) * place.fract()
                }
                Measure::Number => given,
            });
        }
        if !summary.marks.iter().all(|mark| mark.is_finite()) {
            summary.marks.clear();
        }
        Ok(summary)
    }

    /// Whether a rule about a whole range applies to a value. A scale, a bar or an icon is drawn at once.
    fn judge(&self, summary: &Summary, value: Value<'_>, effect: &mut Effect<'_>, out: &mut Vec<u8>) -> Option<bool> {
        if let Test::Repeated(wanted) = self.rule.test {
            return Some(*summary.repeats.get(&key(value)?)? == wanted);
        }
        let (number, marks) = (value.as_number()?, &summary.marks[..]);
        let passes = |mark: f64, above: bool, equal: bool| {
            let order = crate::decimal::compare(number, mark);
            if order.is_eq() { equal } else { order.is_gt() == above }
        };
        let mut is_free = |kind: usize| (!std::mem::replace(&mut effect.taken[kind], true)).then_some(());
        match (&self.rule.test, marks) {
            (Test::Rank { bottom, .. }, &[mark]) => return Some(passes(mark, !bottom, true)),
            (Test::Average { above, equal, .. }, &[mark]) => return Some(passes(mark, *above, *equal)),
            (Test::Scale(colours), [_, .., _]) if colours.len() == marks.len() => {
                is_free(0)?;
                let upper = marks.partition_point(|mark| *mark < number).clamp(1, marks.len() - 1);
                let colour = colours[upper - 1].mixed(colours[upper], share(number, marks[upper - 1], marks[upper]));
                let _ = write!(effect.style, "background-color:{colour};");
            }
            (Test::Bar { colour, negative, gradient, lengths }, &[low, high]) => {
                is_free(1)?;
                // Only bars that may have no length have an axis, from which they go both ways.
                let axis = if low < 0.0 && lengths[0] == 0.0 { share(0.0, low, high) * 100.0 } else { 0.0 };
                let tip = (lengths[0] + (lengths[1] - lengths[0]) * share(number, low, high)).min(100.0);
                let (colour, way) = if tip < axis { (*negative, 270) } else { (*colour, 90) };
                let faded = colour.mixed(Colour(0xFF_FFFF), if *gradient { 0.85 } else { 0.0 });
                let length = (tip - axis).abs();
                let place = if length < 100.0 { tip.min(axis) / (100.0 - length) * 100.0 } else { 0.0 };
                let _ = write!(
                    effect.style,
                    "background-image:linear-gradient({way}deg,{colour},{faded});background-size:{length:.1}% 80%;\
                     background-position:{place:.1}%;background-repeat:no-repeat;"
                );
            }
            (Test::Icons { .. }, [_, ..]) => {
                is_free(2)?;
                let levels = marks.iter().zip(&self.rule.levels).skip(1);
                let reached = levels.filter(|(mark, level)| passes(**mark, true, level.inclusive)).count();
                let _ = write!(out, " {}", self.icons.get(reached)?);
            }
            _ => return None,
        }
        Some(true)
    }
}

/// Tries a cell's conditions in turn, writing classes into its open `class` attribute.
pub fn apply<'a>(
    (conditions, summaries): (&'a [Condition], &mut Summaries),
    uses: &'a [Use],
    calc: &mut Calc<'a>,
    (at, record, value): (Address, u32, Value<'_>),
    out: &mut Vec<u8>,
) -> Result<Effect<'a>, Error> {
    let mut effect = Effect::default();
    summaries.0.resize_with(conditions.len(), || None);
    for (index, expr) in uses {
        let condition = &conditions[*index];
        let holds = match (expr, &mut summaries.0[*index]) {
            (Some(expr), _) => evaluate(calc, expr, at, record)?.truth().ok(),
            (_, Some(summary)) => condition.judge(summary, value, &mut effect, out),
            (_, unknown) => condition.judge(unknown.insert(condition.summarise(calc)?), value, &mut effect, out),
        };
        if holds == Some(true) {
            let rule = &condition.rule;
            let _ = write!(out, " c{index}");
            effect.taken[0] |= rule.overlay.fill.is_some();
            effect.format = effect.format.or(rule.overlay.format.as_deref());
            effect.hides_value |= rule.hides_value;
            if rule.stops {
                break;
            }
        }
    }
    Ok(effect)
}

/// Visits every filled cell that a template cell of these areas has become.
fn each_value<'a>(calc: &mut Calc<'a>, areas: &[Area], mut visit: impl FnMut(Value<'a>)) -> Result<(), Error> {
    let Some(all) = areas.iter().copied().reduce(Area::hull) else { return Ok(()) };
    let ids = calc.book.sheets[calc.plan.sheet].cells.clone();
    let cells = &calc.book.cells[ids.clone()];
    for index in 0..calc.layout.stretches().len() {
        let stretch = calc.layout.stretches()[index].clone();
        let edges = [stretch.rows.start.max(all.top), stretch.rows.end.min(all.bottom + 1)];
        let [first, end] = edges.map(|row| cells.partition_point(|cell| cell.at.row < row));
        calc.check_cancel()?;
        for place in (first..end).filter(|place| areas.iter().any(|area| area.contains(cells[*place].at))) {
            for record in stretch.records.clone() {
                visit(calc.value(ids.start + place, record)?.unwrap_or_default());
            }
        }
    }
    Ok(())
}

/// The same for two values that count as duplicates.
fn key(value: Value<'_>) -> Option<String> {
    let mut text = String::new();
    value.write(&mut text);
    (!text.is_empty()).then(|| text.to_lowercase())
}

/// How far a number is from `low` to `high`.
fn share(number: f64, low: f64, high: f64) -> f64 {
    if number >= high { 1.0 } else { ((number - low) / (high - low)).clamp(0.0, 1.0).max(0.0) }
}

/// Icons are characters, each of the colour that a letter names.
fn icons(test: &Test, css: &mut StyleSheet) -> Vec<String> {
    let Test::Icons { set, reverse } = test else { return Vec::new() };
    let (shapes, inks) = match set.as_str() {
        "3Arrows" => ("↓→↑", "ryg"),
        "3ArrowsGray" => ("↓→↑", "kkk"),
        "4Arrows" => ("↓↘↗↑", "ryyg"),
        "4ArrowsGray" => ("↓↘↗↑", "kkkk"),
        "5Arrows" => ("↓↘→↗↑", "ryyyg"),
        "5ArrowsGray" => ("↓↘→↗↑", "kkkkk"),
        "3Triangles" => ("▼▬▲", "ryg"),
        "3Flags" => ("⚑⚑⚑", "ryg"),
        "3Signs" => ("◆▲●", "ryg"),
        "3Symbols" | "3Symbols2" => ("✗!✓", "ryg"),
        "3Stars" => ("☆✬★", "yyy"),
        "4RedToBlack" => ("●●●●", "kpyr"),
        "4TrafficLights" => ("●●●●", "kryg"),
        "4Rating" => ("▂▄▆█", "bbbb"),
        "5Rating" | "5Boxes" => ("▁▂▄▆█", "bbbbb"),
        "5Quarters" => ("○◔◑◕●", "kkkkk"),
        _ => ("●●●", "ryg"),
    };
    let class = |(shape, ink): (char, char)| {
        let colour = Colour(match ink {
            'r' => 0xD6_4532,
            'y' => 0xE0_A526,
            'g' => 0x3F_9B6E,
            'b' => 0x44_72C4,
            'p' => 0xB0_B0B0,
            _ => 0x55_5555,
        });
        // The selector asks for the text form of a character that is also an emoji.
        css.class_with(format!("&::before{{content:'{shape}\\fe0e';float:left;font-weight:900;color:{colour}}}"))
    };
    let mut classes: Vec<_> = shapes.chars().zip(inks.chars()).map(class).collect();
    if *reverse {
        classes.reverse();
    }
    classes
}
