//! The comma-separated options of an attribute on an item.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Ident, Token};

use crate::errors::{mistake, nearest, one_of};
use crate::fragments;

/// Calls `each` with the name of every option, to parse what follows that name.
pub fn parse(
    tokens: TokenStream,
    known: &[&str],
    mut each: impl FnMut(&str, ParseStream) -> syn::Result<()>,
) -> syn::Result<()> {
    let options = |input: ParseStream| {
        let mut seen = Vec::new();
        while !input.is_empty() {
            let word = Ident::parse_any(input)?;
            let name = word.to_string();
            if !known.contains(&name.as_str()) {
                let help = match nearest(&name, known.iter().copied()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("use {}", one_of(known)),
                };
                return Err(mistake(word, format!("unknown option `{name}`"), help));
            }
            if seen.contains(&name) {
                return Err(mistake(word, format!("`{name}` is given twice"), "remove one"));
            }
            each(&name, input)?;
            seen.push(name);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    };
    options.parse2(fragments::protect_all_levels(tokens))
}

/// Parses `= value`.
pub fn value<T: syn::parse::Parse>(input: ParseStream) -> syn::Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}
