//! Finds the one attribute that says what a field is.

use syn::{Attribute, Meta};

use super::key_values;
use crate::declaration::language::{Key, Kind};
use crate::declaration::model::{Field, Relations};
use crate::errors::{Errors, mistake, nearest};

pub fn kind_of(attribute: &Attribute) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| attribute.path().is_ident(kind.name()))
}

pub fn parse(
    field: syn::Field,
    errors: &mut Errors,
    unknown_inputs: &mut Option<syn::Error>,
) -> Option<Field> {
    let (ours, attributes): (Vec<_>, Vec<_>) =
        field.attrs.into_iter().partition(|attribute| kind_of(attribute).is_some());
    let mut parsed = Field {
        attributes,
        name: field.ident?,
        ty: field.ty,
        kind: ours.first().and_then(kind_of).unwrap_or(Kind::Resource),
        key_values: Vec::new(),
        broken: true,
        collides: false,
        relations: Relations::default(),
    };
    let unknown_kind = match (&ours[..], field.default) {
        (_, Some((_, default))) => mistake(
            &default,
            "a lifespan's field cannot have a default value",
            "give it its value with `#[resource(acquire = ..)]`",
        ),
        ([], _) => no_attribute(&mut parsed),
        ([attribute], _) => {
            parsed.broken = errors.keep(read_key_values(attribute, &mut parsed)).is_none();
            return Some(parsed);
        }
        ([_, second, ..], _) => two_attributes(&parsed, second),
    };
    match unknown_inputs {
        None => *unknown_inputs = Some(unknown_kind),
        Some(_) => errors.push(unknown_kind),
    }
    Some(parsed)
}

fn read_key_values(attribute: &Attribute, field: &mut Field) -> syn::Result<()> {
    let kind = field.kind;
    let example = kind.start().map(|key| format!("`#[{}({})]`", kind.name(), key.example()));
    match (&attribute.meta, &example) {
        (Meta::Path(_), _) => {}
        (Meta::List(list), _) if list.tokens.is_empty() => {}
        (Meta::List(list), _) if kind != Kind::Input || has_only_from_ref(list) => {
            key_values::parse(list.tokens.clone(), kind, &mut field.key_values)?
        }
        (meta, None) => {
            return Err(mistake(
                meta,
                "`#[input]` takes no key but `from_ref`: its value is an argument of `builder(..)`",
                "for a value that is made or released here, use `#[resource(acquire = ..)]`",
            ));
        }
        (meta, Some(example)) => {
            let problem = format!("`{kind}` takes its keys in parentheses");
            return Err(mistake(meta, problem, format!("write {example}")));
        }
    }
    let (Some(start), Some(example)) = (field.start(), example) else { return Ok(()) };
    if field.has(start) || field.has(Key::OnDrain) || field.has(Key::OnShutdown) {
        return Ok(());
    }
    let needed =
        if kind == Kind::Hook { "on_startup`, `on_drain` or `on_shutdown" } else { start.name() };
    let mut help = format!("write {example}");
    if kind == Kind::Resource {
        help += ", or `#[input]` to pass the value to `builder(..)`";
    }
    Err(mistake(attribute.path(), format!("`{kind}` needs `{needed}`"), help))
}

fn has_only_from_ref(list: &syn::MetaList) -> bool {
    list.tokens.to_string().trim_end_matches([',', ' ']) == Key::FromRef.name()
}

fn no_attribute(field: &mut Field) -> syn::Error {
    let misspelt = field.attributes.iter().find_map(|attribute| {
        let word = &attribute.path().segments.last()?.ident;
        let near = nearest(&word.to_string(), Kind::ALL.map(Kind::name))?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == near)?;
        Some((attribute.path().clone(), kind))
    });
    // Drop the other attributes: rustc would report a misspelt one a second time, as unknown.
    field.attributes.retain(|attribute| attribute.path().is_ident("doc"));
    if let Some((path, kind)) = misspelt {
        field.kind = kind;
        let problem = format!("unknown attribute `{}`", crate::errors::written(&path));
        return mistake(path, problem, format!("did you mean `{}`?", kind.name()));
    }
    mistake(
        &field.name,
        format!("`{}` needs an attribute that says where its value comes from", field.label()),
        "add `#[input]` to pass it to `builder(..)`, or `#[resource(acquire = ..)]` to make it \
         at start-up\nthe others are `#[task]`, `#[hook]`, `#[mount]` and `#[per_request]`",
    )
}

fn two_attributes(field: &Field, second: &Attribute) -> syn::Error {
    let (name, first) = (field.label(), field.kind);
    match kind_of(second).filter(|kind| *kind != first) {
        Some(other) => mistake(
            second.path(),
            format!("`{name}` cannot be both `{first}` and `{other}`"),
            "keep one of them; a field has exactly one",
        ),
        None => mistake(
            second.path(),
            format!("`{name}` has `{first}` twice"),
            "put all its keys in one attribute, with commas between them",
        ),
    }
}
