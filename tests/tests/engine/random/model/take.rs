//! The rule for `take`. The rules on order and on releasing once know of it too.

use super::super::world::Job;
use super::{Model, Verdict};

impl Model<'_> {
    pub(super) fn a_taker_gets_the_value(&self) -> Verdict {
        for (id, spec) in self.case.steps.iter().enumerate() {
            let Some(field) = spec.takes.filter(|field| self.is_switched_on(*field)) else {
                continue;
            };
            let began = self.spans(Job::Start).chain(self.spans(Job::Run)).any(|it| it.step == id);
            let taken = self.spans(Job::Taken).any(|span| span.step == field);
            require!(began == taken, "s{id} began: {began}, but s{field} was taken: {taken}");
        }
        Ok(())
    }
}
