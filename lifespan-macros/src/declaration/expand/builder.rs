//! `AppState::builder(..)` and the type that it returns.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::code::erase;
use super::{Context, Site, lint_levels, number, relocated, text};
use crate::declaration::language::Kind;
use crate::declaration::model::Field;

pub fn expand(context: &Context) -> TokenStream {
    let Context { declaration, span, root, private, this, builder, generics, lints, .. } = context;
    let visibility = &declaration.visibility;
    let (_, arguments, where_clause) = generics.split_for_impl();
    let builder_type = quote!(#builder #arguments);
    let docs = format!("Configures and starts [`{}`].", declaration.name.unraw());

    let constructor = context.implement(this, constructor(context, &builder_type));
    let overrides = context.fields().filter(|(_, field)| field.has_override());
    let overrides = overrides.map(|(index, field)| replacement(context, index, field));
    let methods = context.implement(
        &builder_type,
        quote_spanned!(*span=> #(#overrides)* #private::builder_methods!(#visibility, #this);),
    );
    let conversion = context.implement(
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

fn constructor(context: &Context, builder_type: &TokenStream) -> TokenStream {
    let Context { declaration, span, private, builder, glue, .. } = context;
    let visibility = &declaration.visibility;
    if let Some(error) = &declaration.unknown_inputs {
        // With the error in its type, a call is not a second error, whatever its arguments.
        let error = error.to_compile_error();
        return quote_spanned!(*span=> #visibility const builder: [(); { #error }] = loop {};);
    }
    let inputs = || context.fields().filter(|(_, field)| field.kind == Kind::Input);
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

fn replacement(context: &Context, index: usize, field: &Field) -> TokenStream {
    let Site { span, root, glue, visibility, .. } = context.site(field.name.span());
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
