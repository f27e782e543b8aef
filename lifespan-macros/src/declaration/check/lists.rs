//! `take = [..]` and `after = [..]`.

use syn::Ident;
use syn::ext::IdentExt;

use super::Indices;
use crate::declaration::language::{Key, Kind};
use crate::declaration::model::Field;
use crate::errors::{mistake, nearest, one_of};

pub fn resolve(fields: &mut [Field], index: usize, indices: &Indices) -> syn::Result<()> {
    for name in fields[index].listed(Key::After).to_vec() {
        let earlier = earlier(fields, index, indices, &name, Key::After)?;
        check_after(&fields[index], &fields[earlier], &name)?;
        if !fields[index].relations.after.contains(&earlier) {
            fields[index].relations.after.push(earlier);
        }
    }
    for name in fields[index].listed(Key::Take).to_vec() {
        let earlier = earlier(fields, index, indices, &name, Key::Take)?;
        check_take(fields, &fields[earlier], &name)?;
        fields[earlier].relations.taken_by = Some(index);
        fields[index].relations.takes.push(earlier);
    }
    Ok(())
}

fn earlier(
    fields: &[Field],
    index: usize,
    indices: &Indices,
    name: &Ident,
    key: Key,
) -> syn::Result<usize> {
    let (word, own) = (name.unraw().to_string(), fields[index].label());
    let (problem, help) = match indices.get(&word) {
        Some(&found) if found < index => return Ok(found),
        Some(&found) if found == index => {
            (format!("`{own}` cannot name itself in `{key}`"), "remove it from the list".into())
        }
        Some(_) => (
            format!("`{key}` can name only fields above `{own}`, and `{word}` is below it"),
            format!("move `{word}` above `{own}`"),
        ),
        None => {
            let above: Vec<_> = fields[..index].iter().map(Field::label).collect();
            let help = match nearest(&word, above.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None if above.is_empty() => format!("remove `{key}`: no field is above `{own}`"),
                None => format!("name a field above `{own}`: {}", one_of(&above)),
            };
            (format!("there is no field `{word}`"), help)
        }
    };
    Err(mistake(name, problem, help))
}

fn check_after(field: &Field, earlier: &Field, name: &Ident) -> syn::Result<()> {
    match earlier.kind {
        Kind::Task if field.kind != Kind::Task => Err(mistake(
            name,
            format!("a `{}` cannot come after the task `{name}`: tasks start last", field.kind),
            "for work that must finish during start-up, use `#[hook(on_startup = ..)]`",
        )),
        Kind::PerRequest => Err(mistake(
            name,
            format!("nothing can come after `{name}`: it is made anew in each request"),
            "remove it from the list",
        )),
        _ => Ok(()),
    }
}

fn check_take(fields: &[Field], taken: &Field, name: &Ident) -> syn::Result<()> {
    if !matches!(taken.kind, Kind::Input | Kind::Resource) {
        let problem = format!("`{name}` is a `{}`, which cannot be taken", taken.kind);
        return Err(mistake(name, problem, "only an `#[input]` or a `#[resource]` can be"));
    }
    match taken.relations.taken_by {
        Some(taker) => Err(mistake(
            name,
            format!("`{name}` is already taken by `{}`", fields[taker].label()),
            "a value has one owner; to share it, remove `take` and mention it",
        )),
        None => Ok(()),
    }
}

/// A taken field cannot have `with`, `release` or `check`, or be replaced: another field owns its value.
pub fn check_taken(fields: &[Field], index: usize) -> syn::Result<()> {
    let field = &fields[index];
    let Some(taker) = field.relations.taken_by else { return Ok(()) };
    let (name, taker) = (field.label(), fields[taker].label());
    let key_value = [Key::With, Key::Release, Key::Check, Key::FromRef]
        .into_iter()
        .find_map(|key| field.key_value(key));
    let Some(key_value) = key_value.or(field.replaced_through()) else {
        return Ok(());
    };
    let help = match key_value.key {
        Key::With => {
            format!("use `acquire`; `{taker}` owns the value, so no provider can release it")
        }
        Key::Release => format!("remove `release`; `{taker}` owns the value and closes it"),
        Key::Check => "remove `check`, or test the value inside `acquire`".into(),
        Key::OnError => "remove `on_error`; to try again before failing, use `retry = 3`".into(),
        Key::OnChange => format!("write `on_change = keep`, or remove `take` and mention `{name}`"),
        key => format!("remove `{key}`, or remove `take` and mention `{name}`"),
    };
    let problem =
        format!("`{name}` cannot have `{}`, because `{taker}` takes it", key_value.label());
    Err(mistake(&key_value.word, problem, help))
}
