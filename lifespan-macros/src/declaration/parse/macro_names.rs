//! Names in tokens that are not Rust's own syntax: `select!`, `json!`, a half-typed expression.

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::{Ident, Lit, LitStr};

/// Every word that could be a variable. Guessing too many is safe: a false mention only makes one
/// field wait for another. A missed mention would not compile.
pub fn in_tokens(tokens: TokenStream) -> Vec<Ident> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut names = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => names.extend(in_tokens(group.stream())),
            TokenTree::Literal(literal) => {
                if let Lit::Str(text) = Lit::new(literal.clone()) {
                    names.extend(in_format_string(&text));
                }
            }
            TokenTree::Ident(ident) => {
                let before = operator_ending(&tokens[..position]);
                let after = operator_starting(&tokens[position + 1..]);
                let is_member = before.ends_with('.') && !before.ends_with("..");
                let is_path = before.ends_with("::") || after.starts_with("::");
                let is_other = before.ends_with(['\'', '$']) || after == "!" || after == "=";
                if !is_member && !is_path && !is_other {
                    names.push(ident.clone());
                }
            }
            TokenTree::Punct(_) => {}
        }
    }
    names
}

fn operator_ending(tokens: &[TokenTree]) -> String {
    let last_two = &tokens[tokens.len().saturating_sub(2)..];
    let symbol = |token: &TokenTree| match token {
        TokenTree::Punct(punct) => punct.as_char(),
        _ => ' ',
    };
    last_two.iter().map(symbol).collect()
}

fn operator_starting(tokens: &[TokenTree]) -> String {
    let mut operator = String::new();
    for token in tokens {
        let TokenTree::Punct(punct) = token else { break };
        operator.push(punct.as_char());
        if punct.spacing() == Spacing::Alone {
            break;
        }
    }
    operator
}

/// What `"{name:width$.precision$}"` captures. Each name has the string's span, as in `format!`.
pub fn in_format_string(literal: &LitStr) -> Vec<Ident> {
    let text = literal.value().replace("{{", "");
    let placeholders = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let words = placeholders.flat_map(|placeholder| {
        let (name, format) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let counts = format.split_inclusive('$').filter_map(|part| {
            let word = part.strip_suffix('$')?.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
            Some(word.into_iter().next()?.trim_start_matches('0'))
        });
        [name.trim_end()].into_iter().chain(counts)
    });
    words.filter_map(|word| crate::declaration::identifier(word, literal.span())).collect()
}
