//! A lifespan owns its fields.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericParam, Lifetime, Type};

use crate::declaration::model::Declaration;
use crate::errors::{Errors, mistake};

const HELP: &str = "own the value (`String` for `&str`), or share it in an `Arc`";

/// Reports a borrow, and goes on as if it were `'static`.
pub fn check(declaration: &mut Declaration, errors: &mut Errors) {
    let generics = &mut declaration.generics;
    let borrowed: Vec<_> = generics.lifetimes().map(|it| it.lifetime.clone()).collect();
    if let Some(first) = borrowed.first() {
        let problem = "a lifespan cannot borrow: its fields are shared with tasks and threads";
        errors.push(mistake(first, problem, HELP));
        generics.where_clause = made_static(&generics.where_clause, &borrowed).flatten();
        generics.params = (generics.params.iter())
            .filter(|parameter| !matches!(parameter, GenericParam::Lifetime(_)))
            .filter_map(|parameter| made_static(parameter, &borrowed))
            .collect();
        for field in &mut declaration.fields {
            field.broken = true;
            if let Some(ty) = made_static(&field.ty, &borrowed) {
                field.ty = ty;
            }
        }
    }
    for field in &mut declaration.fields {
        if let Type::Reference(reference) = &mut field.ty
            && reference.lifetime.is_none()
        {
            let problem = "a field cannot borrow, not even from another field";
            errors.push(mistake(&*reference, problem, HELP));
            reference.lifetime = Some(Lifetime::new("'static", reference.and_token.span));
            field.broken = true;
        }
    }
}

fn made_static<T: ToTokens + syn::parse::Parse>(syntax: &T, borrowed: &[Lifetime]) -> Option<T> {
    syn::parse2(replace(syntax.to_token_stream(), borrowed)).ok()
}

fn replace(tokens: TokenStream, borrowed: &[Lifetime]) -> TokenStream {
    let mut after_quote = false;
    let replace_token = |token| {
        let is_quote = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        match (std::mem::replace(&mut after_quote, is_quote), token) {
            (true, TokenTree::Ident(name)) if borrowed.iter().any(|it| it.ident == name) => {
                Ident::new("static", name.span()).into()
            }
            (_, TokenTree::Group(group)) => {
                Group::new(group.delimiter(), replace(group.stream(), borrowed)).into()
            }
            (_, token) => token,
        }
    };
    tokens.into_iter().map(replace_token).collect()
}
