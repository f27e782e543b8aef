//! Model → model: finds the mistakes that need no types, and resolves names to fields.

mod changes;
mod collisions;
mod combinations;
mod from_ref;
mod lists;
mod mentions;
mod ownership;
mod schedules;

use std::collections::HashMap;

use super::model::{Declaration, Field};
use crate::errors::Errors;

/// Each field's index, by its name without `r#`.
type Indices = HashMap<String, usize>;

pub fn declaration(declaration: &mut Declaration, errors: &mut Errors) {
    ownership::check(declaration, errors);
    collisions::remove_repeated_fields(&mut declaration.fields, errors);

    let fields = &mut declaration.fields[..];
    let indices: Indices = fields.iter().map(Field::label).zip(0..).collect();
    // A pass sees what the passes before it found out about every field.
    let mut pass = |check: fn(&mut [Field], usize, &Indices) -> syn::Result<()>| {
        for index in 0..fields.len() {
            if !fields[index].broken {
                fields[index].broken = errors.keep(check(fields, index, &indices)).is_none();
            }
        }
    };
    pass(|fields, index, _| schedules::check(&fields[index]));
    pass(|fields, index, _| combinations::check(&fields[index]));
    pass(lists::resolve);
    pass(|fields, index, _| lists::check_taken(fields, index));
    pass(mentions::resolve);
    pass(|fields, index, _| combinations::check_stop(&fields[index]));

    changes::check(declaration, errors);
    from_ref::check(declaration, errors);
    collisions::check(declaration, errors);
}
