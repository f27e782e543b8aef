//! Model → tokens. Nothing here can fail.

mod builder;
mod code;
mod keys;
mod state;
mod table;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, Generics, Ident, Meta, parse_quote};

use super::language::Kind;
use super::model::{Declaration, Field};
use super::types;
use crate::runtime::generated;
use crate::tokens::has_word;

pub fn declaration(declaration: &Declaration) -> TokenStream {
    let context = Context::new(declaration);
    [state::expand, builder::expand, table::expand, keys::expand]
        .iter()
        .map(|expand| expand(&context))
        .collect()
}

/// What every part of the expansion needs.
struct Context<'a> {
    declaration: &'a Declaration,
    /// For generated code that belongs to no field.
    span: Span,
    root: TokenStream,
    private: TokenStream,
    /// The struct's type, with its parameters.
    this: TokenStream,
    builder: Ident,
    /// The struct's generics, with the bounds that its fields need.
    generics: Generics,
    /// The struct's lint levels, which cover everything generated from it.
    lints: TokenStream,
}

impl<'a> Context<'a> {
    fn new(declaration: &'a Declaration) -> Self {
        let name = &declaration.name;
        let span = generated(name.span());
        let root = declaration.options.runtime.root(span);
        let arguments = declaration.generics.split_for_impl().1;
        Self {
            declaration,
            span,
            private: declaration.options.runtime.private(span),
            this: quote!(#name #arguments),
            builder: format_ident!("{}Builder", name, span = span),
            generics: bounded_generics(declaration, &root),
            lints: lint_levels(&declaration.attributes),
            root,
        }
    }

    fn fields(&self) -> impl Iterator<Item = (usize, &'a Field)> + use<'a> {
        self.declaration.fields.iter().enumerate()
    }

    /// `impl<..> #header where .. { #items }`
    fn implement(&self, header: impl ToTokens, items: impl ToTokens) -> TokenStream {
        let (parameters, _, where_clause) = self.generics.split_for_impl();
        let lints = &self.lints;
        quote_spanned!(self.span=> #lints impl #parameters #header #where_clause { #items })
    }

    /// The type of a field's value in code that only the compiler reads.
    fn value_type(&self, field: &Field) -> TokenStream {
        field.value_type().to_token_stream()
    }
}

/// Spares the user from writing `Send + Sync + 'static` on each parameter.
fn bounded_generics(declaration: &Declaration, root: &TokenStream) -> Generics {
    let mut generics = declaration.generics.clone();
    for parameter in declaration.generics.type_params() {
        let name = &parameter.ident;
        // A child's own bounds on its parameters cannot be seen from here.
        let mut mounts = declaration.fields.iter().filter(|field| field.kind == Kind::Mount);
        let shared = mounts
            .any(|field| has_word(&field.ty, &|word| word == name))
            .then(|| quote!(::core::marker::Send + ::core::marker::Sync));
        generics.make_where_clause().predicates.push(parse_quote!(#name: #shared 'static));
    }
    for field in &declaration.fields {
        let ty = field.value_type();
        if types::is_generic(ty, &declaration.generics) {
            let bounds = match field.kind {
                Kind::Mount => quote!(#root::Lifespan),
                _ if field.kind == Kind::PerRequest || field.is_only_moved() => {
                    quote!(::core::marker::Send + 'static)
                }
                _ => quote!(::core::marker::Send + ::core::marker::Sync + 'static),
            };
            generics
                .make_where_clause()
                .predicates
                .extend(syn::parse2::<syn::WherePredicate>(quote!(#ty: #bounds)));
        }
    }
    generics
}

fn is_lint_level(attribute: &Attribute) -> bool {
    ["allow", "expect", "warn", "deny", "forbid"]
        .iter()
        .any(|level| attribute.path().is_ident(level))
}

/// An `expect` becomes an `allow`, since it is copied to places where the lint does not fire.
fn lint_levels(attributes: &[Attribute]) -> TokenStream {
    let level = |attribute: &Attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("expect") => {
            let lints = &list.tokens;
            Some(quote!(#[allow(#lints)]))
        }
        meta if meta.path().is_ident("deprecated") => Some(quote!(#[allow(deprecated)])),
        meta => is_lint_level(attribute).then(|| quote!(#[#meta])),
    };
    attributes.iter().filter_map(level).collect()
}

/// The field's own documentation, or else `fallback`.
fn documentation(field: &Field, fallback: &str) -> TokenStream {
    let is_doc = |attribute: &&Attribute| attribute.path().is_ident("doc");
    let docs: Vec<_> = field.attributes.iter().filter(is_doc).collect();
    if docs.is_empty() { quote!(#[doc = #fallback]) } else { quote!(#(#docs)*) }
}

/// `ident`, as a part of generated code.
fn relocated(ident: &Ident) -> Ident {
    let mut ident = ident.clone();
    ident.set_span(generated(ident.span()));
    ident
}
