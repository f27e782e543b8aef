//! How generated code names the runtime crate, and which spans it carries.

use darling::FromMeta;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::Parser;
use syn::{Expr, Ident, LitStr, Path, Token};

use crate::errors::mistake;

/// The span for generated code. Errors point at `location`, but rustc knows that a macro wrote the
/// code: the user's lints do not apply to it, and the user's expressions cannot see its locals.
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
pub struct RuntimeCrate(Option<Path>);

impl FromMeta for RuntimeCrate {
    fn from_expr(value: &Expr) -> darling::Result<Self> {
        if let Ok(text) = LitStr::from_expr(value) {
            let help = format!("write `crate = {}`", text.value());
            return Err(mistake(text, "`crate` takes a path, without quotes", help).into());
        }
        Ok(Self(Some(Path::parse_mod_style.parse2(value.to_token_stream())?)))
    }
}

impl RuntimeCrate {
    pub const EXAMPLE: &str = "crate = path::to::lifespan";

    pub fn root(&self, span: Span) -> RuntimePath<'_> {
        RuntimePath { custom: self.0.as_ref(), span, from_child: false, private: false }
    }

    pub fn private(&self, span: Span) -> RuntimePath<'_> {
        RuntimePath { private: true, ..self.root(span) }
    }

    /// The path as a generated child module must write it. That module must also contain
    /// [`Self::import_for_child_module`], or a relative `crate = path` would not resolve.
    pub fn root_in_child_module(&self, span: Span) -> RuntimePath<'_> {
        let from_child = self.relative_start().is_some_and(|first| first == "super");
        RuntimePath { from_child, ..self.root(span) }
    }

    pub fn import_for_child_module(&self) -> Option<TokenStream> {
        self.relative_start().filter(|first| *first != "super").map(|_| quote! { use super::*; })
    }

    fn relative_start(&self) -> Option<&Ident> {
        let relative = self.0.as_ref().filter(|path| path.leading_colon.is_none())?;
        Some(&relative.segments.first()?.ident)
    }
}

/// A path into the runtime crate. It is written out token by token, because inserting a stored
/// `TokenStream` calls into the compiler, which is several times slower.
#[derive(Clone, Copy)]
pub struct RuntimePath<'a> {
    custom: Option<&'a Path>,
    span: Span,
    from_child: bool,
    private: bool,
}

impl ToTokens for RuntimePath<'_> {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let segment = |name, tokens: &mut TokenStream| {
            Token![::](self.span).to_tokens(tokens);
            tokens.append(Ident::new(name, self.span));
        };
        if self.from_child {
            Token![super](self.span).to_tokens(tokens);
            Token![::](self.span).to_tokens(tokens);
        }
        match self.custom {
            None => segment("lifespan", tokens),
            Some(path) => tokens.extend(path.to_token_stream().into_iter().map(|mut token| {
                token.set_span(token.span().located_at(self.span));
                token
            })),
        }
        if self.private {
            segment("__private", tokens);
        }
    }
}
