//! Small questions and changes that several macros put to tokens.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::GenericParam;

pub fn has_word(tokens: impl ToTokens, is_wanted: &dyn Fn(&Ident) -> bool) -> bool {
    has(tokens, &|token| matches!(token, TokenTree::Ident(word) if is_wanted(word)))
}

pub fn has_question_mark(tokens: impl ToTokens) -> bool {
    has(tokens, &|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == '?'))
}

fn has(tokens: impl ToTokens, is_wanted: &dyn Fn(&TokenTree) -> bool) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => has(group.stream(), is_wanted),
        token => is_wanted(&token),
    })
}

/// A parameter as an `impl` declares it.
pub fn without_default(mut parameter: GenericParam) -> TokenStream {
    match &mut parameter {
        GenericParam::Type(parameter) => parameter.default = None,
        GenericParam::Const(parameter) => parameter.default = None,
        GenericParam::Lifetime(_) => {}
    }
    parameter.into_token_stream()
}
