//! Helpers that search and change tokens, shared by the four macros.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericParam, Type};

pub fn has_word(tokens: impl ToTokens, is_wanted: &dyn Fn(&Ident) -> bool) -> bool {
    has(tokens, &|token| matches!(token, TokenTree::Ident(word) if is_wanted(word)))
}

pub fn contains_word(tokens: impl ToTokens, word: &str) -> bool {
    has_word(tokens, &|it| it == word)
}

pub fn has_symbol(tokens: impl ToTokens, symbols: &str) -> bool {
    has(tokens, &|token| is_symbol(Some(token), symbols))
}

fn has(tokens: impl ToTokens, is_wanted: &dyn Fn(&TokenTree) -> bool) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => has(group.stream(), is_wanted),
        token => is_wanted(&token),
    })
}

/// Whether `token` is one of the characters in `symbols`.
pub fn is_symbol(token: Option<&TokenTree>, symbols: &str) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if symbols.contains(punct.as_char()))
}

/// The brackets of `group`, around other tokens.
pub fn with_contents(group: &Group, contents: TokenStream) -> TokenTree {
    let mut rebuilt = Group::new(group.delimiter(), contents);
    rebuilt.set_span(group.span());
    rebuilt.into()
}

/// Without parentheses, or the invisible group that a `$ty` brings.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// `T: Bound` for `T: Bound = Default`, since an `impl` allows no defaults.
pub fn without_default(mut parameter: GenericParam) -> TokenStream {
    match &mut parameter {
        GenericParam::Type(parameter) => parameter.default = None,
        GenericParam::Const(parameter) => parameter.default = None,
        GenericParam::Lifetime(_) => {}
    }
    parameter.into_token_stream()
}
