//! The conditional formats that change a cell's text, for writers that must agree with the page.

use super::conditions::{self, Condition, Reach, Summaries, Use};
use super::css::StyleSheet;
use crate::Error;
use crate::address::Address;
use crate::book::rules::Rule;
use crate::calc::Calc;
use crate::format::Format;
use crate::formula::Compiler;
use crate::plan::Plan;
use crate::value::Value;

#[derive(Default)]
pub struct Rewording {
    conditions: Vec<Condition>,
    /// In order. Each has its other rules too, since any of them may stop those after it.
    cells: Vec<(Address, Vec<Use>)>,
}

fn rewords(rule: &Rule) -> bool {
    rule.overlay.format.is_some() || rule.hides_value
}

impl Rewording {
    /// For those of `cells`, which are in order, that such a rule covers.
    pub fn new(plan: &Plan, cells: impl Iterator<Item = Address>) -> Result<Self, Error> {
        if !plan.book.sheets[plan.sheet].looks.rules.iter().any(rewords) {
            return Ok(Self::default());
        }
        let mut compiler = Compiler::new(&plan.book);
        let conditions = Condition::all(plan, &mut compiler, &mut StyleSheet::new(plan.book.style(0)));
        let (mut reach, mut covered) = (Reach::new(&conditions)?, Vec::new());
        for at in cells {
            let uses = reach.uses(&conditions, &mut compiler, plan.sheet, at)?;
            if uses.iter().any(|(index, _)| rewords(&conditions[*index].rule)) {
                covered.push((at, uses));
            }
        }
        Ok(Self { conditions, cells: covered })
    }

    /// The number by which the other methods know a cell, if a rule may change its text.
    pub fn find(&self, at: Address) -> Option<usize> {
        self.cells.binary_search_by_key(&(at.row, at.column), |(at, _)| (at.row, at.column)).ok()
    }

    pub fn rules(&self, cell: usize) -> impl Iterator<Item = &Rule> {
        self.cells[cell].1.iter().map(|(index, _)| &self.conditions[*index].rule)
    }

    /// The value that the page writes in a cell, and the number format that takes the place of the cell's own.
    pub fn apply<'a>(
        &'a self,
        (cell, record, value): (usize, u32, Value<'a>),
        summaries: &mut Summaries,
        calc: &mut Calc<'a>,
    ) -> Result<(Value<'a>, Option<&'a Format>), Error> {
        let ((at, uses), classes) = (&self.cells[cell], &mut Vec::new());
        let effect = conditions::apply((&self.conditions, summaries), uses, calc, (*at, record, value), classes)?;
        Ok((effect.shown(value), effect.format))
    }
}
