//! The struct itself, and its accessors.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::{Attribute, Ident};

use super::{Expander, NamesAtField, documentation, is_lint_level, lint_levels, relocated};
use crate::declaration::model::{Declaration, Field};

pub fn expand(expander: &Expander) -> TokenStream {
    let Expander { declaration, span, root, private, this, lints, .. } = expander;
    let Declaration { attributes, visibility, name, generics, fields, .. } = declaration;
    let attributes = attributes.iter().filter(|attribute| !is_lint_level(attribute));
    let where_clause = &generics.where_clause;
    // Without an empty `<>`, rustc reports an unknown type in a field twice: once plainly, and once
    // with the advice to add it as a parameter.
    let generics = match generics.params.is_empty() {
        true => quote_spanned!(*span=> <>),
        false => quote_spanned!(*span=> #generics),
    };
    let stored = fields.iter().map(|field| stored(expander, field));
    let accessors = fields.iter().filter(|field| field.has_extractor()).map(|field| {
        if field.has_accessor() { accessor(expander, field) } else { refusal(expander, field) }
    });
    let methods = expander.implement(
        this,
        quote_spanned! {*span=>
            #(#accessors)*

            /// The fields and their dependencies. Nothing is started.
            #[must_use]
            #visibility fn plan() -> #root::Plan {
                #private::plan::<Self>()
            }
        },
    );
    quote_spanned! {*span=>
        #(#attributes)*
        #lints
        #visibility struct #name #generics #where_clause { #(#stored,)* }
        #methods
    }
}

/// The runtime's type that holds the field in the struct, and the method that makes one. Even a
/// field without a value stays in the struct, because a derive written above `#[lifespan]` has
/// already generated code that names it.
pub fn holder(field: &Field) -> (&'static str, &'static str) {
    match field.optional() {
        _ if !field.has_accessor() => ("NoAccessor", "no_accessor"),
        Some(_) => ("OptionalField", "optional_field"),
        None => ("Field", "field"),
    }
}

fn stored(expander: &Expander, field: &Field) -> TokenStream {
    let moves_to_accessor = |attribute: &Attribute| {
        is_lint_level(attribute)
            || ["doc", "deprecated"].iter().any(|name| attribute.path().is_ident(name))
    };
    let attributes = field.attributes.iter().filter(|attribute| !moves_to_accessor(attribute));
    let lints = lint_levels(&field.attributes);
    let NamesAtField { span, private, .. } = expander.names_at(field.name.span());
    let (name, ty) = (relocated(&field.name), field.value_type());
    let holder = Ident::new(holder(field).0, span);
    quote_spanned!(span=> #(#attributes)* #lints #name: #private::#holder<#ty>)
}

/// A per-request field has no accessor. This method has its name and a bound that never holds, so
/// that a call gives an error which explains why.
fn refusal(expander: &Expander, field: &Field) -> TokenStream {
    let NamesAtField { span, private, visibility, .. } = expander.names_at(field.name.span());
    let (name, ty, lints) =
        (relocated(&field.name), field.value_type(), lint_levels(&field.attributes));
    quote_spanned! {span=>
        #[doc(hidden)] #lints
        #visibility fn #name(&self) -> #ty where for<'never> (): #private::expect::OutsideARequest {
            #private::any()
        }
    }
}

fn accessor(expander: &Expander, field: &Field) -> TokenStream {
    let NamesAtField { span, private, visibility, .. } = expander.names_at(field.name.span());
    let (name, ty) = (relocated(&field.name), field.value_type());
    let docs = documentation(field, &format!("The `{}` field.", field.label()));
    let lints = lint_levels(&field.attributes);
    let deprecated = field.attributes.iter().filter(|it| it.path().is_ident("deprecated"));
    let (output, body) = match field.optional() {
        Some(_) => (
            quote_spanned!(span=> ::core::option::Option<&#ty>),
            quote_spanned!(span=> #private::OptionalField::get(&self.#name)),
        ),
        None => (quote_spanned!(span=> &#ty), quote_spanned!(span=> &self.#name)),
    };
    quote_spanned! {span=>
        #docs #lints #(#deprecated)*
        #[inline]
        #visibility fn #name(&self) -> #output { #body }
    }
}
