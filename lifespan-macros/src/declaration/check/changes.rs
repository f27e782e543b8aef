//! `on_change`: a field that goes on using a replaceable one must say what a replacement does to it.

use syn::Ident;

use crate::declaration::language::{Choice, Key, Kind, Supplied};
use crate::declaration::model::{ChildCheck, Declaration, Field, KeyValue, Property, Target};
use crate::declaration::types;
use crate::errors::mistake;

pub fn check(declaration: &mut Declaration, index: usize) -> syn::Result<()> {
    let field = &declaration.fields[index];
    check_has_effect(declaration, field)?;
    declaration.fields[index].relations.child_checks = check_is_given(&declaration.fields, field)?;
    Ok(())
}

/// Gives the checks that are left to rustc, because they depend on a mounted child.
fn check_is_given(fields: &[Field], field: &Field) -> syn::Result<Vec<ChildCheck>> {
    let mut checks = Vec::new();
    if field.chooses(Choice::Keep) {
        return Ok(checks);
    }
    // These keys go first: they allow only `keep`, so the choice of both would be bad advice.
    let (once, others): (Vec<_>, Vec<_>) =
        field.lasting_key_values().partition(|key_value| field.kind.evaluates_once(key_value.key));
    let others = others.into_iter().filter(|_| !field.rebuilds());
    for key_value in once.into_iter().chain(others) {
        for (index, mention) in key_value.mentions().filter(|(index, _)| !fields[*index].broken) {
            let error = |why: &str| match field.kind.evaluates_once(key_value.key) {
                true => needs_keep(field, key_value, mention, why),
                false => needs_choice(field, mention, why),
            };
            if let Some(key_value) = fields[index].replaced_through() {
                return Err(error(&format!("it has `{}`", key_value.label())));
            }
            if fields[index].kind == Kind::Mount {
                let error = error("it has a replaceable field");
                checks.push(ChildCheck { mount: index, property: Property::Replaceable, error });
            }
        }
    }

    let Some(app) = lasting_app(field).filter(|_| !field.rebuilds()) else { return Ok(checks) };
    for (index, other) in fields.iter().enumerate().filter(|(_, other)| !other.broken) {
        let (name, key_value) = (other.label(), other.replaced_through());
        if let Some(key_value) = key_value.filter(|_| other.reloads_or_restarts()) {
            return Err(needs_choice(field, app, &format!("`{name}` has `{}`", key_value.label())));
        }
        if other.kind == Kind::Mount {
            let error =
                needs_choice(field, app, &format!("a field of `{name}` reloads or restarts"));
            checks.push(ChildCheck { mount: index, property: Property::Reloads, error });
        }
    }
    Ok(checks)
}

/// The `app` of an endless task, which would hold the first value of every field until the stop.
fn lasting_app(field: &Field) -> Option<&Ident> {
    let run = field.expression(Key::Run).filter(|_| field.is_endless_task())?;
    run.binding(Target::Supplied(Supplied::App))
}

fn needs_choice(field: &Field, mention: &Ident, why: &str) -> syn::Error {
    let name = field.label();
    let problem = format!(
        "`{name}` needs `on_change`, because `{mention}` can change while the service runs: {why}"
    );
    let help = match field.kind {
        Kind::Mount => format!(
            "add `on_change = keep`: a child starts once, so `{name}` stays as it was built\n\
             to follow the change, move `{mention}` into the child"
        ),
        _ if field.has(Key::Take) => format!(
            "add `on_change = keep`, and `{name}` goes on with the first `{mention}`\n\
             `on_change = rebuild` would follow the change, but cannot be used with `take`"
        ),
        _ if field.relations.taken_by.is_some() => format!(
            "add `on_change = keep`, and `{name}` stays as it was built\n\
             `on_change = rebuild` would follow the change, but not for a field that is taken"
        ),
        Kind::Task => format!(
            "add `on_change = rebuild` to end it through `stop`, and run it with the new `{mention}`\n\
             or `on_change = keep` to let it run on with the first one, which then stays open"
        ),
        _ => format!(
            "add `on_change = rebuild` to acquire it again from the new `{mention}`, as suits a client or a pool\n\
             or `on_change = keep` to leave it as it was built, as suits what holds state or cannot be open twice"
        ),
    };
    mistake(mention, problem, help)
}

fn needs_keep(field: &Field, key_value: &KeyValue, mention: &Ident, why: &str) -> syn::Error {
    let word = &key_value.word;
    let problem = format!(
        "`{word}` is evaluated only once, but `{mention}` can change while the service runs: {why}"
    );
    let edit = match field.has(Key::OnChange) {
        true => "write `on_change = keep`",
        false => "add `on_change = keep`",
    };
    let other = match (key_value.key, field.kind) {
        (Key::When, Kind::Resource) => "remove `when`, and let `acquire` give the `Option`".into(),
        _ => format!("let `{word}` mention a field that is never replaced"),
    };
    mistake(mention, problem, format!("{edit} to go by the first `{mention}`\nor {other}"))
}

/// Refuses an `on_change` that can never apply, since its author expects something that will not
/// happen. Whatever is in doubt is accepted.
fn check_has_effect(declaration: &Declaration, field: &Field) -> syn::Result<()> {
    let Some(on_change) = field.key_value(Key::OnChange) else { return Ok(()) };
    let may_change = |(index, _): (usize, _)| {
        let other = &declaration.fields[index];
        other.is_replaceable()
            || other.broken
            || other.kind == Kind::Mount
            || types::is_generic(&other.ty, &declaration.generics)
    };
    if declaration.is_conditional
        || lasting_app(field).is_some()
        || field.lasting_key_values().flat_map(KeyValue::mentions).any(may_change)
    {
        return Ok(());
    }
    let name = field.label();
    let (why, help) = match field.is_built_from_mentions() {
        true => (
            format!("nothing that `{name}` mentions is ever replaced"),
            "remove it, or give `reload` to the `#[resource]` that should change",
        ),
        false => (
            format!("`{name}` sees the fields as they are when it runs"),
            "remove it; it is needed only if a setting such as `when` or `every` mentions a replaceable field",
        ),
    };
    Err(mistake(&on_change.word, format!("`on_change` has no effect: {why}"), help))
}
