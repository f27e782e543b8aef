//! How generated code names the runtime crate, and which spans it carries.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::{LitStr, Path, Token};

use crate::errors::mistake;

/// The span for generated code: errors point at `location`, yet the user's lints do not apply,
/// and the user's expressions cannot see its locals.
pub fn generated(location: Span) -> Span {
    Span::mixed_site().located_at(location)
}

/// The first and the last token's span, since stable Rust cannot join them.
pub fn ends(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// The path of the runtime crate: `::lifespan`, unless `crate = path` says otherwise.
#[derive(Default)]
pub struct Runtime(Option<Path>);

impl Runtime {
    /// Parses what follows the word `crate`.
    pub fn parse_option(input: ParseStream) -> syn::Result<Self> {
        input.parse::<Token![=]>()?;
        if let Some(text) = input.parse::<Option<LitStr>>()? {
            let help = format!("write `crate = {}`", text.value());
            return Err(mistake(text, "`crate` takes a path, without quotes", help));
        }
        Ok(Self(Some(Path::parse_mod_style(input)?)))
    }

    pub fn root(&self, span: Span) -> TokenStream {
        let Some(path) = &self.0 else { return quote_spanned!(span=> ::lifespan) };
        let relocate = |mut token: TokenTree| {
            token.set_span(token.span().located_at(span));
            token
        };
        path.to_token_stream().into_iter().map(relocate).collect()
    }

    pub fn private(&self, span: Span) -> TokenStream {
        let root = self.root(span);
        quote_spanned!(span=> #root::__private)
    }

    /// The path as seen from a child module, and the import that it needs there.
    pub fn in_child_module(&self) -> (TokenStream, TokenStream) {
        let root = self.root(Span::call_site());
        let relative = self.0.as_ref().filter(|path| path.leading_colon.is_none());
        match relative.and_then(|path| path.segments.first()).map(|first| &first.ident) {
            Some(first) if first == "super" => (quote!(super::#root), quote!()),
            Some(_) => (
                root,
                quote!(
                    use super::*;
                ),
            ),
            None => (root, quote!()),
        }
    }
}
