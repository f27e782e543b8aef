//! The struct itself, and its accessors.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::{Attribute, Ident};

use super::{Context, Site, documentation, is_lint_level, lint_levels, relocated};
use crate::declaration::model::{Declaration, Field};

pub fn expand(context: &Context) -> TokenStream {
    let Context { declaration, span, root, private, this, lints, .. } = context;
    let Declaration { attributes, visibility, name, generics, fields, .. } = declaration;
    let attributes = attributes.iter().filter(|attribute| !is_lint_level(attribute));
    let where_clause = &generics.where_clause;
    // Without this `<>`, rustc reports an unknown type twice: once with the advice to declare it.
    let generics = match generics.params.is_empty() {
        true => quote_spanned!(*span=> <>),
        false => quote_spanned!(*span=> #generics),
    };
    let stored = fields.iter().map(|field| stored(context, field));
    let accessors = fields.iter().filter(|field| field.has_extractor()).map(|field| {
        if field.has_accessor() { accessor(context, field) } else { refusal(context, field) }
    });
    let methods = context.implement(
        this,
        quote_spanned! {*span=>
            #(#accessors)*

            /// The steps and their dependencies. Nothing is started.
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

/// The runtime's type that holds the field in the struct, and the method that makes one. Every
/// field keeps its place, because a derive written above `#[lifespan]` has already seen them all.
pub fn holder(field: &Field) -> (&'static str, &'static str) {
    match field.optional() {
        _ if !field.has_accessor() => ("NoAccessor", "no_accessor"),
        Some(_) => ("OptionalField", "optional_field"),
        None => ("Field", "field"),
    }
}

fn stored(context: &Context, field: &Field) -> TokenStream {
    let moves_to_accessor = |attribute: &Attribute| {
        is_lint_level(attribute)
            || ["doc", "deprecated"].iter().any(|name| attribute.path().is_ident(name))
    };
    let attributes = field.attributes.iter().filter(|attribute| !moves_to_accessor(attribute));
    let lints = lint_levels(&field.attributes);
    let Site { span, private, .. } = context.site(field.name.span());
    let (name, ty) = (relocated(&field.name), field.value_type());
    let holder = Ident::new(holder(field).0, span);
    quote_spanned!(span=> #(#attributes)* #lints #name: #private::#holder<#ty>)
}

/// Stands where a per-request field's accessor would, to tell whoever calls it why there is none.
fn refusal(context: &Context, field: &Field) -> TokenStream {
    let Site { span, private, visibility, .. } = context.site(field.name.span());
    let (name, ty, lints) =
        (relocated(&field.name), field.value_type(), lint_levels(&field.attributes));
    quote_spanned! {span=>
        #[doc(hidden)] #lints
        #visibility fn #name(&self) -> #ty where for<'never> (): #private::expect::OutsideARequest {
            #private::any()
        }
    }
}

fn accessor(context: &Context, field: &Field) -> TokenStream {
    let Site { span, private, visibility, .. } = context.site(field.name.span());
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
