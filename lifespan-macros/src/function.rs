//! Reads the function under `#[lifespan::main]` or `#[debug_handler]`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::ItemFn;

use crate::fragments;
use crate::tokens::with_contents;

/// The function with an empty body, and its real body. That stays unopened, so that the
/// `macro_rules!` fragments in it keep their grouping.
pub fn parse(item: TokenStream) -> syn::Result<(ItemFn, Option<Group>)> {
    let mut tokens: Vec<_> = item.into_iter().collect();
    // The body, or the whole function, may itself be a fragment.
    while let Some(fragment) = tokens.last().and_then(fragments::as_fragment).cloned() {
        tokens.pop();
        tokens.extend(fragment.stream());
    }
    let mut body = None;
    if let Some(TokenTree::Group(group)) = tokens.last().cloned()
        && group.delimiter() == Delimiter::Brace
    {
        tokens.pop();
        tokens.push(with_contents(&group, TokenStream::new()));
        body = Some(group);
    }
    let function = syn::parse2(fragments::protect_all_levels(tokens.into_iter().collect()))?;
    Ok((function, body))
}
