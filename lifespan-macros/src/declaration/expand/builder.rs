//! `AppState::builder(..)` and the type that it returns.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::closures::erase;
use super::{Expander, NamesAtField, lint_levels, number, relocated, text};
use crate::declaration::language::Kind;
use crate::declaration::model::Field;

pub fn expand(expander: &Expander) -> TokenStream {
    let Expander { declaration, span, root, private, this, builder, generics, lints, .. } =
        expander;
    let visibility = &declaration.visibility;
    let (_, arguments, where_clause) = generics.split_for_impl();
    let builder_type = quote!(#builder #arguments);
    let docs = format!("Configures and starts [`{}`].", declaration.name.unraw());

    let constructor = expander.implement(this, constructor(expander, &builder_type));
    let overrides = expander.fields().filter(|(_, field)| field.has_override());
    let overrides = overrides.map(|(index, field)| replacement(expander, index, field));
    let methods = expander.implement(
        &builder_type,
        quote_spanned!(*span=> #(#overrides)* #private::builder_methods!(#visibility, #this);),
    );
    let conversion = expander.implement(
        quote_spanned!(*span=> ::core::convert::From<#builder_type> for #root::Builder<#this>),
        quote_spanned!(*span=> fn from(__builder: #builder_type) -> Self { __builder.0 }),
    );
    quote_spanned! {*span=>
        #[doc = #docs]
        #[must_use = "nothing starts until you call `serve`, `run`, `scope` or `start`, and await it"]
        #lints
        #visibility struct #builder #generics (#root::Builder<#this>) #where_clause;
        #constructor
        #methods
        #conversion
    }
}

fn constructor(expander: &Expander, builder_type: &TokenStream) -> TokenStream {
    let Expander { declaration, span, private, builder, glue, .. } = expander;
    let visibility = &declaration.visibility;
    if let Some(error) = &declaration.unknown_inputs {
        // `builder` becomes a constant whose type holds the error. rustc reports that error, and
        // then accepts any call of `builder`, so that the call does not give a second one.
        let error = error.to_compile_error();
        return quote_spanned!(*span=> #visibility const builder: [(); { #error }] = loop {};);
    }
    let inputs = || expander.fields().filter(|(_, field)| field.kind == Kind::Input);
    let parameters = inputs().map(|(_, field)| {
        let (name, ty, lints) = (relocated(&field.name), &field.ty, lint_levels(&field.attributes));
        quote_spanned!(*span=> #lints #name: #ty)
    });
    let values = inputs().map(|(index, field)| {
        let (erase, name) =
            (erase(field, field.optional().is_some(), *span), relocated(&field.name));
        quote_spanned!(*span=> (#index, #glue::#erase(#name)))
    });
    quote_spanned! {*span=>
        /// Takes the `#[input]` fields, in the order of their declaration. Nothing is started yet.
        #visibility fn builder(#(#parameters),*) -> #builder_type {
            #builder(#private::builder(::core::convert::From::from([#(#values),*])))
        }
    }
}

fn replacement(expander: &Expander, index: usize, field: &Field) -> TokenStream {
    let NamesAtField { span, root, glue, visibility, .. } = expander.names_at(field.name.span());
    let (method, name) = (Ident::new(&field.override_name(), span), relocated(&field.name));
    let (label, ty, lints) = (field.label(), field.value_type(), lint_levels(&field.attributes));

    let (docs, parameter, value);
    if field.kind == Kind::Mount {
        docs = format!("Starts `{label}` from this builder, in place of its `with` expression.");
        parameter = quote_spanned!(span=> impl ::core::convert::Into<#root::Builder<#ty>>);
        value = quote_spanned!(span=> #glue::mounted(::core::convert::Into::into(#name)));
    } else {
        let erase = erase(field, field.optional().is_some(), span);
        docs = format!(
            "Uses this value for `{label}`, whose `acquire`, `check` and `release` do not run."
        );
        (parameter, value) = match field.optional() {
            Some(_) => (
                quote_spanned!(span=> impl ::core::convert::Into<::core::option::Option<#ty>>),
                quote_spanned!(span=> #glue::#erase(::core::convert::Into::into(#name))),
            ),
            None => (quote!(#ty), quote_spanned!(span=> #glue::#erase(#name))),
        };
    }
    let (docs, index) = (text(&docs, span), number(index, span));
    quote_spanned! {span=>
        #[doc = #docs]
        #lints
        #visibility fn #method(self, #name: #parameter) -> Self {
            Self(#glue::with(self.0, #index, #value))
        }
    }
}
