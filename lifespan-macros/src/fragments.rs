//! Keeps the grouping of `macro_rules!` fragments, such as `$value` in `$value * 2`.
//!
//! A fragment reaches us as a group without delimiters. rustc honours that group only if we hand
//! back the token stream around it unopened. Once we have taken that stream apart, rustc ignores
//! the group, and reads `$value * 2` as `1 + 2 * 2`.
//!
//! So the user's brackets are passed on unopened wherever that is possible, and in the streams
//! that must be opened, this module puts parentheses around the fragments.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{Ident, Item, Lifetime, Lit, TraitBound, Type, TypePath, Visibility};

use crate::runtime::generated;
use crate::tokens::{is_symbol, with_contents};

/// For tokens that are emitted as they are: nothing inside their brackets is opened.
pub fn protect_top_level(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let protect = |(position, token): (usize, &TokenTree)| match as_fragment(token) {
        Some(fragment)
            if needs_parentheses(&tokens[..position], fragment, &tokens[position + 1..]) =>
        {
            let mut group = Group::new(Delimiter::Parenthesis, fragment.stream());
            // With the user's span, `unused_parens` would warn where they turn out to be needless.
            group.set_span(generated(fragment.span()));
            group.into()
        }
        _ => token.clone(),
    };
    tokens.iter().enumerate().map(protect).collect()
}

/// For tokens that syn will parse and print again. That opens all brackets, except those around
/// the arguments of an attribute or of a macro.
pub fn protect_all_levels(tokens: TokenStream) -> TokenStream {
    let mut protected: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let holds_arguments = match &protected[..] {
            // A keyword is no macro's name: `if !(..)`.
            [.., name, last] if is_symbol(Some(last), "!") => {
                syn::parse2::<Ident>(name.clone().into()).is_ok()
            }
            tokens => is_symbol(tokens.last(), "#"),
        };
        protected.push(match token {
            TokenTree::Group(group) if !holds_arguments && contains_fragment(&group) => {
                with_contents(&group, protect_all_levels(group.stream()))
            }
            token => token,
        });
    }
    protect_top_level(protected.into_iter().collect())
}

pub fn as_fragment(token: &TokenTree) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => Some(group),
        _ => None,
    }
}

fn contains_fragment(group: &Group) -> bool {
    group.stream().into_iter().any(|token| match token {
        TokenTree::Group(inner) => {
            inner.delimiter() == Delimiter::None || contains_fragment(&inner)
        }
        _ => false,
    })
}

/// rustc does not say which kind a fragment is. Parentheses suit any expression, type or pattern,
/// so a fragment gets them unless it is known to be something else, or to be safe without.
fn needs_parentheses(before: &[TokenTree], fragment: &Group, after: &[TokenTree]) -> bool {
    let (previous, next) = (before.last(), after.first());
    let stands_alone = (previous.is_none() || is_symbol(previous, ",;"))
        && (next.is_none() || is_symbol(next, ",;"));
    let is_cast = matches!(previous, Some(TokenTree::Ident(word)) if word == "as");
    let contents: Vec<_> = fragment.stream().into_iter().collect();
    match &contents[..] {
        _ if stands_alone => false,
        [TokenTree::Group(inner)] if inner.delimiter() == Delimiter::None => {
            needs_parentheses(before, inner, after)
        }
        // In `x as $ty < y`, the `<` would start the type's arguments.
        _ if is_cast && is_symbol(next, "<") => true,
        // At the start of an expression, a block would be read as a statement.
        [TokenTree::Group(only)] => only.delimiter() == Delimiter::Brace && previous.is_none(),
        [] | [_] => false,
        // A negative number. Patterns and const arguments allow no parentheses around it, and
        // only a method call binds more tightly than its sign.
        _ if is::<Lit>(fragment) => is_symbol(next, ".") && !is_symbol(after.get(1), "."),
        // A field's type or a type argument. Our messages quote these, so they stay as written.
        _ if is_symbol(previous, ":<,") && is_symbol(next, ">,") && is::<Type>(fragment) => false,
        _ => {
            let is_path = is::<TypePath>(fragment) || is::<TraitBound>(fragment);
            !(is_path
                || is::<Lifetime>(fragment)
                || is::<Visibility>(fragment)
                || is::<Item>(fragment))
        }
    }
}

fn is<T: syn::parse::Parse>(fragment: &Group) -> bool {
    syn::parse2::<T>(fragment.stream()).is_ok()
}
