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

    let indices: Indices = declaration.fields.iter().map(Field::label).zip(0..).collect();
    // A pass sees what the passes before it found out about every field.
    let mut pass = |check: &dyn Fn(&mut Declaration, usize) -> syn::Result<()>| {
        for index in 0..declaration.fields.len() {
            if !declaration.fields[index].broken {
                declaration.fields[index].broken = errors.keep(check(declaration, index)).is_none();
            }
        }
    };
    pass(&|it, index| schedules::check(&it.fields[index]));
    pass(&|it, index| combinations::check(&it.fields[index]));
    pass(&|it, index| lists::resolve(&mut it.fields, index, &indices));
    pass(&|it, index| lists::check_taken(&it.fields, index));
    pass(&|it, index| mentions::resolve(&mut it.fields, index, &indices));
    pass(&|it, index| combinations::check_stop(&it.fields[index]));
    pass(&changes::check);
    pass(&|it, index| from_ref::check(it, index));

    collisions::check(declaration, errors);
}
