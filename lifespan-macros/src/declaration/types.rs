//! What can be told about a type from how it is written.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, Generics, PathArguments, Type};

use crate::fragments;
use crate::tokens::{bare, contains_word, has_word, with_contents};

/// The `T` of `Option<T>`.
pub fn option_of(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let mut segments = path.path.segments.iter().rev();
    let last = segments.next().filter(|last| last.ident == "Option")?;
    if path.qself.is_some() || segments.next().is_some_and(|module| module.ident != "option") {
        return None;
    }
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(inner) if arguments.args.len() == 1 => Some(inner),
        _ => None,
    }
}

pub fn is_unit(ty: &Type) -> bool {
    matches!(bare(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
}

/// Whether it names one of the struct's type or const parameters.
pub fn is_generic(ty: impl ToTokens, generics: &Generics) -> bool {
    !generics.params.is_empty()
        && has_word(ty, &|word| {
            generics.type_params().any(|parameter| parameter.ident == *word)
                || generics.const_params().any(|parameter| parameter.ident == *word)
        })
}

/// Replaces `Self` with the struct's type. Field types are copied into the impls of the builder
/// and of the extractors, where `Self` is another type.
pub fn replace_self(tokens: TokenStream, with: &TokenStream) -> TokenStream {
    let mut tokens = fragments::protect_top_level(tokens).into_iter().peekable();
    let mut replaced = TokenStream::new();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(ident) if ident == "Self" => {
                let starts_path = matches!(tokens.peek(), Some(TokenTree::Punct(next))
                    if next.as_char() == ':' && next.spacing() == proc_macro2::Spacing::Joint);
                replaced.extend(if starts_path { quote!(<#with>) } else { with.clone() });
            }
            TokenTree::Group(group) if contains_word(&group, "Self") => {
                with_contents(&group, replace_self(group.stream(), with)).to_tokens(&mut replaced);
            }
            token => token.to_tokens(&mut replaced),
        }
    }
    replaced
}
