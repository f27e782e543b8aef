//! Valid declarations compile, and mean what they say.

mod changes;
mod conditional_fields;
mod expressions;
mod extractors;
mod fragments;
mod generics;
mod hygiene;
mod mentions;
mod placement;
mod providers;
mod settings;
mod strict_lints;

use lifespan::Lifespan;

/// The names of the fields that `step` mentions, in the order of their declaration.
fn mentions<A: Lifespan>(step: &str) -> Vec<&'static str> {
    let steps = A::table().fields;
    let mut mentions = steps.iter().find(|it| it.name == step).unwrap().mentions.to_vec();
    mentions.sort_unstable();
    mentions.into_iter().map(|index| steps[index].name).collect()
}

fn steps<A: Lifespan>() -> Vec<&'static str> {
    A::table().fields.iter().map(|step| step.name).collect()
}
