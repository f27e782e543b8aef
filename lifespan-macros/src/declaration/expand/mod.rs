//! Model → tokens. Nothing here can fail.

mod builder;
mod changes;
mod closures;
mod extractors;
mod refs;
mod state;
mod table;
mod type_checks;

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, Generics, Ident, Meta, Visibility, parse_quote};

use super::language::{Key, Kind};
use super::model::{Declaration, Field};
use super::types;
use crate::runtime::{RuntimePath, generated};
use crate::tokens::has_word;

pub fn declaration(declaration: &Declaration) -> TokenStream {
    let expander = Expander::new(declaration);
    [
        state::expand,
        type_checks::expand,
        builder::expand,
        table::expand,
        extractors::expand,
        refs::expand,
    ]
    .iter()
    .map(|expand| expand(&expander))
    .collect()
}

/// What every part of the expansion needs.
struct Expander<'a> {
    declaration: &'a Declaration,
    /// For generated code that belongs to no field.
    span: Span,
    root: RuntimePath<'a>,
    private: RuntimePath<'a>,
    /// The struct's type, with its parameters.
    this: TokenStream,
    builder: Ident,
    /// The struct's alias for the runtime's `Glue`, which [`type_checks`] defines. Every call with
    /// a bound on a field's type goes through it, so that a wrong type gives only one error.
    glue: Ident,
    /// The struct's generics, with the bounds that its fields need.
    generics: Generics,
    /// The struct's lint levels, which cover everything generated from it.
    lints: TokenStream,
}

/// The names that generated code uses, with their spans set to one field.
///
/// This keeps incremental builds fast. rustc checks a function again if one of its tokens has moved
/// relative to it. If a field's function held a token with a span at the top of the struct, an edit
/// to any field above would count as such a move.
struct NamesAtField<'a> {
    span: Span,
    root: RuntimePath<'a>,
    private: RuntimePath<'a>,
    glue: Ident,
    visibility: Visibility,
}

impl<'a> Expander<'a> {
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
            glue: format_ident!("__{}Glue", name, span = span),
            generics: bounded_generics(declaration, root),
            lints: lint_levels(&declaration.attributes),
            root,
        }
    }

    fn names_at(&self, location: Span) -> NamesAtField<'a> {
        let (span, runtime) = (generated(location), &self.declaration.options.runtime);
        let (mut glue, mut visibility) = (self.glue.clone(), self.declaration.visibility.clone());
        glue.set_span(span);
        match &mut visibility {
            Visibility::Public(word) => word.span = span,
            Visibility::Restricted(restricted) => restricted.pub_token.span = span,
            Visibility::Inherited => {}
        }
        NamesAtField {
            span,
            root: runtime.root(span),
            private: runtime.private(span),
            glue,
            visibility,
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
}

/// Spares the user from writing `Send + Sync + 'static` on each parameter.
fn bounded_generics(declaration: &Declaration, root: RuntimePath) -> Generics {
    let mut generics = declaration.generics.clone();
    for parameter in declaration.generics.type_params() {
        let name = &parameter.ident;
        // We cannot see which bounds a mounted child puts on the parameter, so assume both.
        let mut mounts = declaration.fields.iter().filter(|field| field.kind == Kind::Mount);
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote!(#name: 'static));
        if mounts.any(|field| has_word(&field.ty, &|word| word == name)) {
            predicates.push(parse_quote!(#name: ::core::marker::Send + ::core::marker::Sync));
        }
    }
    for field in &declaration.fields {
        let ty = field.value_type();
        if types::is_generic(ty, &declaration.generics) {
            let bounds = match field.kind {
                Kind::Mount => quote!(#root::Lifespan),
                _ if field.has(Key::FromRef) => {
                    quote!(
                        ::core::clone::Clone
                            + ::core::marker::Send
                            + ::core::marker::Sync
                            + 'static
                    )
                }
                _ if field.kind == Kind::PerRequest && !field.has(Key::Shared)
                    || field.is_only_moved() =>
                {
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
    let span = generated(field.name.span());
    let fallback = text(fallback, span);
    if docs.is_empty() { quote_spanned!(span=> #[doc = #fallback]) } else { quote!(#(#docs)*) }
}

/// A literal at `span`. `quote` would give it the span of `#[lifespan]`, which slows incremental
/// builds: see [`NamesAtField`].
fn literal(mut literal: Literal, span: Span) -> Literal {
    literal.set_span(span);
    literal
}

fn number(number: usize, span: Span) -> Literal {
    literal(Literal::usize_unsuffixed(number), span)
}

fn text(text: &str, span: Span) -> Literal {
    literal(Literal::string(text), span)
}

/// A copy of the user's `ident` with a [`generated`] span.
fn relocated(ident: &Ident) -> Ident {
    let span = generated(ident.span());
    // That span has this crate's edition, where `gen` is a keyword even if it is none for the user.
    let mut ident = if ident == "gen" { Ident::new_raw("gen", span) } else { ident.clone() };
    ident.set_span(span);
    ident
}
