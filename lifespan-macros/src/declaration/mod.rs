//! `#[lifespan]`: tokens → model → checks → tokens.
//!
//! A mistake never stops the expansion. The expressions of the field with the mistake are left out,
//! and everything else is still emitted. So one mistake gives one error, and completion in an
//! editor keeps working.

mod cfg;
mod check;
mod expand;
mod language;
mod model;
mod parse;
mod types;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

use crate::errors::Errors;
use crate::fragments;

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let item = match parse::item(fragments::protect_all_levels(item)) {
        Ok(item) => item,
        Err(refusal) => return refusal,
    };
    let mut errors = Errors::default();
    let parsed_options = parse::options(options.clone(), &mut errors);
    if let Some(branches) = cfg::branch(&item, &options, &parsed_options.runtime) {
        return branches;
    }
    let mut declaration = parse::declaration(item, parsed_options, &mut errors);
    check::declaration(&mut declaration, &mut errors);
    let expansion = expand::declaration(&declaration);
    quote!(#errors #expansion)
}

/// `word` as an identifier, raw if it is a keyword; `None` if it cannot be one.
fn identifier(word: &str, span: Span) -> Option<Ident> {
    // Anything else could make the compiler's lexer report an error of its own.
    let is_word = word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_word || matches!(word, "_" | "self" | "Self" | "super" | "crate") {
        return None;
    }
    let plain = syn::parse_str::<Ident>(word).ok().filter(|_| word != "gen");
    let mut ident = plain.or_else(|| syn::parse_str(&format!("r#{word}")).ok())?;
    ident.set_span(span);
    Some(ident)
}
