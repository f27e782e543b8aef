//! A lifespan owns its fields, so their types must have a size and must not borrow.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{GenericParam, Lifetime, Type};

use crate::declaration::model::Declaration;
use crate::errors::{Errors, mistake};
use crate::tokens::bare;

const HELP: &str = "own the value (`String` for `&str`), or share it in an `Arc`";

/// Reports a lifetime parameter, and goes on as if it were `'static`.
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
        if let Some(error) = without_a_size(&field.ty).or_else(|| elided_borrow(&field.ty)) {
            // Put the error inside the type. rustc then reports it once, and keeps quiet about
            // all the generated code that uses the type.
            let error = error.into_compile_error();
            field.ty = Type::Verbatim(quote!([(); { #error }]));
            field.broken = true;
        }
    }
}

fn without_a_size(ty: &Type) -> Option<syn::Error> {
    let help = match bare(ty) {
        Type::TraitObject(_) | Type::ImplTrait(_) => {
            "write `Arc<dyn Trait + Send + Sync>`, or give the struct a type parameter"
        }
        Type::Slice(_) => "write `Vec<..>`",
        Type::Path(path) if path.path.is_ident("str") => "write `String`",
        _ => return None,
    };
    Some(mistake(ty, "a field needs a concrete type with a size", help))
}

fn elided_borrow(ty: &Type) -> Option<syn::Error> {
    let mut search = ElidedBorrow(None);
    search.visit_type(ty);
    Some(mistake(search.0?, "a field cannot borrow, not even from another field", HELP))
}

/// Finds `&T` or `'_`, except in `fn(&T)` and `Fn(&T)`, where the field itself borrows nothing.
struct ElidedBorrow(Option<TokenStream>);

impl Visit<'_> for ElidedBorrow {
    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::Reference(reference) if reference.lifetime.is_none() => {
                self.0 = Some(ty.to_token_stream());
            }
            Type::FnPtr(_) => {}
            _ => visit::visit_type(self, ty),
        }
    }

    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        if lifetime.ident == "_" {
            self.0 = Some(lifetime.to_token_stream());
        }
    }

    fn visit_parenthesized_generic_arguments(&mut self, _: &syn::ParenthesizedGenericArguments) {}

    fn visit_expr(&mut self, _: &syn::Expr) {}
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
