//! Generated names must exist and differ.

use std::collections::{HashMap, HashSet};

use heck::ToSnakeCase;
use syn::ext::IdentExt;

use crate::declaration::identifier;
use crate::declaration::model::{Declaration, Field};
use crate::errors::{Errors, mistake};

pub fn remove_repeated_fields(fields: &mut Vec<Field>, errors: &mut Errors) {
    let mut seen = HashSet::new();
    fields.retain(|field| {
        let is_first = seen.insert(field.label());
        if !is_first {
            let problem = format!("there is already a field `{}`", field.label());
            errors.push(mistake(&field.name, problem, "rename one of them"));
        }
        is_first
    });
}

pub fn check(declaration: &mut Declaration, errors: &mut Errors) {
    declaration.options.module = errors.keep(module(declaration));
    let mut owners = HashMap::new();
    let has_refs = declaration.has_refs();
    for field in &mut declaration.fields {
        field.collides = errors.keep(claim_names(field, has_refs, &mut owners)).is_none();
    }
}

fn module(declaration: &Declaration) -> syn::Result<syn::Ident> {
    let name = declaration.name.unraw();
    let word = name.to_string().to_snake_case();
    let chosen = declaration.options.module.clone();
    // A module with one of these names would hide the crate from the code around it.
    let default = identifier(&word, name.span())
        .filter(|_| !matches!(word.as_str(), "lifespan" | "std" | "core"));
    chosen.or(default).filter(|module| module.unraw() != name).ok_or_else(|| {
        mistake(
            &declaration.name,
            format!("the module for the extractors of `{name}` cannot be named `{word}`"),
            "choose its name with `#[lifespan(module = fields)]`",
        )
    })
}

fn claim_names(
    field: &Field,
    has_refs: bool,
    owners: &mut HashMap<String, String>,
) -> syn::Result<()> {
    let label = field.label();
    let collision = |problem: String| Err(mistake(&field.name, problem, "rename the field"));
    if field.has_extractor() && matches!(label.as_str(), "builder" | "plan") {
        return collision(format!(
            "the accessor of `{label}` would collide with the generated function `{label}()`"
        ));
    }
    if has_refs && field.has_extractor() && field.extractor_name() == "Refs" {
        return collision(format!(
            "the extractor of `{label}` would collide with `Refs`, which `from_ref` generates"
        ));
    }
    let extractor = field.has_extractor().then(|| ("extractor", field.extractor_name()));
    let method = field.has_override().then(|| ("builder method", field.override_name()));
    for (what, name) in extractor.into_iter().chain(method) {
        if identifier(&name, field.name.span()).is_none() {
            return collision(format!("the {what} of `{label}` cannot be named `{name}`"));
        }
        if let Some(other) = owners.insert(name.clone(), label.clone()) {
            return collision(format!(
                "`{other}` and `{label}` would both get the {what} `{name}`"
            ));
        }
    }
    Ok(())
}
