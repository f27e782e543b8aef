//! The failures of a run, kept for its [`Error`](super::Error).

use std::collections::HashMap;

use super::{Action, Failure, Problem};

/// How many different failures of one field and action are told apart.
const MOST_TEXTS: usize = 16;

type Place = (Option<String>, Action);

/// The text of each failure, and its position in the list.
type Texts = Vec<(String, usize)>;

#[derive(Default)]
pub(super) struct Failures {
    pub(super) list: Vec<Failure>,
    texts: HashMap<Place, Texts>,
}

impl Failures {
    /// Gives the failure as it was added, or `None` if it repeats one and was only counted.
    pub(super) fn add(&mut self, mut failure: Failure, mut text: String) -> Option<Failure> {
        let texts = self.texts.entry((failure.field.clone(), failure.action)).or_default();
        if texts.len() >= MOST_TEXTS && texts.iter().all(|(known, _)| *known != text) {
            text = "failed in further ways".to_owned();
            failure.problem = Problem::new(failure.kind(), text.as_str());
        }
        if let Some((_, position)) = texts.iter().find(|(known, _)| *known == text) {
            self.list[*position].problem.count += 1;
            return None;
        }
        texts.push((text, self.list.len()));
        self.list.push(failure.clone());
        Some(failure)
    }
}
