//! The options of the four macros. darling reads them, and this module words the mistakes.

use std::slice;

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Ident, LitStr, Meta, MetaNameValue, Token, Type};

use crate::errors::{Errors, mistake, nearest, one_of, written};
use crate::fragments;

pub trait MacroOptions: FromMeta + Default {
    /// Each option as a user would write it, starting with its name.
    const EXAMPLES: &[&str];
}

/// An option with a mistake is reported and left out. The others still apply, since losing
/// `crate = ..` would turn one mistake into many errors.
pub fn parse<T: MacroOptions>(tokens: TokenStream, errors: &mut Errors) -> T {
    let mut valid = Vec::new();
    let list = |input: ParseStream| {
        while !input.is_empty() {
            let (name, option) = next_option(input)?;
            if valid.iter().any(|(earlier, _)| *earlier == name) {
                errors.push(mistake(&name, format!("`{name}` is given twice"), "remove one"));
            } else if errors.keep(check::<T>(&name, &option)).is_some() {
                valid.push((name, option));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    };
    let parsed = list.parse2(fragments::protect_all_levels(tokens));
    errors.keep(parsed);
    let valid: Vec<_> = valid.into_iter().map(|(_, option)| option).collect();
    errors.keep(T::from_list(&valid).map_err(Into::into)).unwrap_or_default()
}

fn next_option(input: ParseStream) -> syn::Result<(Ident, NestedMeta)> {
    let ahead = input.fork();
    let name = Ident::parse_any(&ahead)?;
    // darling expects an expression after `=`, and would cut `state = App<A, B>` at its comma.
    if let (Ok(eq_token), Ok(ty)) = (ahead.parse(), ahead.parse::<Type>())
        && (ahead.is_empty() || ahead.peek(Token![,]))
        && syn::parse2::<Expr>(ty.to_token_stream()).is_err()
    {
        input.advance_to(&ahead);
        let (path, value) = (name.clone().into(), Expr::Verbatim(ty.into_token_stream()));
        return Ok((name, NestedMeta::Meta(MetaNameValue { path, eq_token, value }.into())));
    }
    Ok((name, input.parse()?))
}

/// darling's own messages speak of "fields" and "meta-items", and do not say what to write.
fn check<T: MacroOptions>(name: &Ident, option: &NestedMeta) -> syn::Result<()> {
    let names = || T::EXAMPLES.iter().filter_map(|example| example.split(' ').next());
    let Some((_, example)) = names().zip(T::EXAMPLES).find(|(known, _)| name == known) else {
        let help = match nearest(&name.to_string(), names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use {}", one_of(names())),
        };
        return Err(mistake(name, format!("unknown option `{name}`"), help));
    };
    let Err(error) = T::from_list(slice::from_ref(option)) else { return Ok(()) };
    let problem = match option {
        NestedMeta::Meta(Meta::Path(_)) => format!("`{name}` needs `=` and a value"),
        _ if !example.contains('=') => format!("`{name}` takes no value"),
        // The option's own parser has used `mistake`.
        _ if error.to_string().contains("\nhelp: ") => return Err(error.into()),
        _ => format!("`{}` is not a valid option", written(option)),
    };
    Err(mistake(option, problem, format!("for example, `{example}`")))
}

/// A value that is written as code. On its own, darling also takes a string and parses its text.
pub struct Unquoted<T>(pub T);

impl<T: FromMeta> FromMeta for Unquoted<T> {
    fn from_expr(value: &Expr) -> darling::Result<Self> {
        let Ok(text) = LitStr::from_expr(value) else { return T::from_expr(value).map(Self) };
        let help = format!("write `{}`", text.value());
        Err(mistake(text, "this value is written without quotes", help).into())
    }
}
