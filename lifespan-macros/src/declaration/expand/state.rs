//! The struct itself, and its accessors.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Attribute;

use super::{Context, documentation, is_lint_level, lint_levels, relocated};
use crate::declaration::model::{Declaration, Field};
use crate::runtime::generated;

pub fn expand(context: &Context) -> TokenStream {
    let Context { declaration, span, root, private, this, lints, .. } = context;
    let Declaration { attributes, visibility, name, generics, fields, .. } = declaration;
    let attributes = attributes.iter().filter(|attribute| !is_lint_level(attribute));
    let where_clause = &generics.where_clause;
    let stored = fields.iter().map(|field| stored(context, field));
    let accessors = fields.iter().filter(|field| field.has_accessor());
    let accessors = accessors.map(|field| accessor(context, field));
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

/// The runtime's type that holds the field in the struct. Every field keeps its place, because a
/// derive written above `#[lifespan]` has already seen them all.
pub fn holder(context: &Context, field: &Field) -> TokenStream {
    let (span, private) = (context.span, &context.private);
    match field.optional() {
        _ if !field.has_accessor() => quote_spanned!(span=> #private::NoAccessor),
        Some(_) => quote_spanned!(span=> #private::StoredOption),
        None => quote_spanned!(span=> #private::Stored),
    }
}

fn stored(context: &Context, field: &Field) -> TokenStream {
    let moves_to_accessor = |attribute: &Attribute| {
        is_lint_level(attribute)
            || ["doc", "deprecated"].iter().any(|name| attribute.path().is_ident(name))
    };
    let attributes = field.attributes.iter().filter(|attribute| !moves_to_accessor(attribute));
    let lints = lint_levels(&field.attributes);
    let (name, holder, ty) =
        (relocated(&field.name), holder(context, field), context.value_type(field));
    quote_spanned!(name.span()=> #(#attributes)* #lints #name: #holder<#ty>)
}

fn accessor(context: &Context, field: &Field) -> TokenStream {
    let (private, visibility) = (&context.private, &context.declaration.visibility);
    let (name, ty) = (relocated(&field.name), field.value_type());
    let span = generated(name.span());
    let docs = documentation(field, &format!("The `{}` field.", field.label()));
    let lints = lint_levels(&field.attributes);
    let deprecated = field.attributes.iter().filter(|it| it.path().is_ident("deprecated"));
    let (output, body) = match field.optional() {
        Some(_) => (
            quote_spanned!(span=> ::core::option::Option<&#ty>),
            quote_spanned!(span=> #private::StoredOption::get(&self.#name)),
        ),
        None => (quote_spanned!(span=> &#ty), quote_spanned!(span=> &*self.#name)),
    };
    quote_spanned! {span=>
        #docs #lints #(#deprecated)*
        #[inline]
        #visibility fn #name(&self) -> #output { #body }
    }
}
