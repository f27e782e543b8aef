//! `from_ref`: a router's state keeps one clone of the field, and finds it by its type.

use syn::Type;

use crate::declaration::language::Key;
use crate::declaration::model::{Declaration, Field};
use crate::errors::{mistake, written};
use crate::tokens::bare;

pub fn check(declaration: &Declaration, index: usize) -> syn::Result<()> {
    let field = &declaration.fields[index];
    let Some(from_ref) = field.key_value(Key::FromRef) else { return Ok(()) };
    let (name, ty) = (field.label(), written(bare(&field.ty)));
    let has_same_type = |other: &&Field| other.has(Key::FromRef) && written(bare(&other.ty)) == ty;
    let is_parameter = matches!(bare(&field.ty), Type::Path(path)
        if declaration.generics.type_params().any(|it| path.path.is_ident(&it.ident)));

    let (problem, help) = if let Some(key_value) = field.replaced_through() {
        (
            format!(
                "`{name}` cannot have both `from_ref` and `{}`: the router would keep its first value for ever",
                key_value.label()
            ),
            match key_value.key {
                Key::OnChange => "write `on_change = keep`, or remove `from_ref`".into(),
                _ => format!(
                    "remove `from_ref`, and take the extractor `{}<'_>`, which gives the current value",
                    field.extractor_name()
                ),
            },
        )
    } else if let Some(other) = declaration.fields[..index].iter().find(has_same_type) {
        (
            format!(
                "`{}` and `{name}` both have `from_ref`, so `State<{ty}>` could mean either",
                other.label()
            ),
            "remove one `from_ref` and take that field's extractor, or wrap one in a type of its own"
                .into(),
        )
    } else if name.starts_with('_') {
        (
            format!("`{name}` cannot have `from_ref`: the `_` hides it from handlers"),
            "rename the field".into(),
        )
    } else if is_parameter {
        (
            format!("`FromRef` cannot be implemented for the bare parameter `{ty}`"),
            format!("write `{name}: Arc<{ty}>`"),
        )
    } else {
        return Ok(());
    };
    Err(mistake(&from_ref.word, problem, help))
}
