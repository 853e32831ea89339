//! Commands in a submit button's name, such as `ReadReport=Edit&WriteReport=List;Set_R2C7=Del;`.
//! Only a name is ever read this way, so nothing that a visitor types into a field becomes a command.

use super::{CHARSET, Query, Verb, halves};
use crate::Failure;
use std::borrow::Cow;

/// The commands in a parameter's name. An image button sends its name twice, with `.x` and `.y` added.
fn commands(name: &str) -> Option<&str> {
    let commands = [";", ";.x", ";.y"].into_iter().find_map(|end| name.strip_suffix(end))?;
    commands.contains('=').then_some(commands)
}

fn is_verb(name: &str) -> bool {
    Verb::ALL.into_iter().any(|verb| unicase::eq(verb.as_str(), name))
}

impl Query<'_> {
    /// Replaces each button by its pairs, after all the others. A button that names a verb overrules every verb
    /// before it, so that one which only recalculates does not save as well.
    pub(super) fn press_buttons(&mut self) -> Result<(), Failure> {
        let mut buttons: Vec<_> = self.pairs.extract_if(.., |(name, _)| commands(name).is_some()).collect();
        buttons.dedup_by(|(one, _), (other, _)| commands(one) == commands(other));
        let (mut overruled, others) = (0, self.pairs.len());
        for button in buttons.iter().filter_map(|(name, _)| commands(name)) {
            let start = self.pairs.len();
            for pair in button.split([';', '&']).map(str::trim).filter(|pair| !pair.is_empty()) {
                let (name, value) = halves(pair.as_bytes());
                let (name, value) = (self.unescape_again(name), self.unescape_again(value));
                if is_verb(&name) {
                    overruled = start;
                }
                if !["P", CHARSET].iter().any(|fixed| name.eq_ignore_ascii_case(fixed)) && commands(&name).is_none() {
                    self.push((name.into(), value.into()))?;
                }
            }
        }
        self.pressed = self.pairs.len() - others;
        self.pairs.extract_if(..overruled, |(name, _)| is_verb(name)).for_each(drop);
        Ok(())
    }

    /// `text` is UTF-8 by now, while the bytes behind its percent signs are still in the request's charset.
    fn unescape_again(&mut self, text: &[u8]) -> String {
        let text = String::from_utf8_lossy(text);
        if !text.contains('%') {
            return text.into_owned();
        }
        let bytes = self.charset.encoding().encode(&text).0;
        self.decode(&Cow::from(percent_encoding::percent_decode(&bytes))).into_owned()
    }
}
