//! `#[derive(Extract)]`. The runtime knows which frameworks are enabled, so it writes the impls.

use darling::FromMeta;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Data, DeriveInput};

use crate::errors::{Errors, mistake};
use crate::fragments;
use crate::options::{self, MacroOptions};
use crate::runtime::RuntimeCrate;
use crate::tokens::without_default;

#[derive(Default, FromMeta)]
struct Options {
    #[darling(rename = "crate")]
    runtime: Option<RuntimeCrate>,
}

impl MacroOptions for Options {
    const EXAMPLES: &[&str] = &[RuntimeCrate::EXAMPLE];
}

pub fn expand(item: TokenStream) -> TokenStream {
    let item = fragments::protect_all_levels(item);
    syn::parse2(item).and_then(describe).unwrap_or_else(syn::Error::into_compile_error)
}

fn describe(item: DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        let help = "write a struct with one extractor a field";
        return Err(mistake(&item.ident, "only a struct can derive `Extract`", help));
    };
    let mut errors = Errors::default();
    let mut runtime = RuntimeCrate::default();
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("extract")) {
        let tokens = attribute.meta.require_list()?.tokens.clone();
        runtime = options::parse::<Options>(tokens, &mut errors).runtime.unwrap_or(runtime);
    }

    if !errors.is_empty() {
        return Ok(quote!(#errors));
    }

    let private = runtime.private(Span::call_site());
    let name = &item.ident;
    let (_, arguments, where_clause) = item.generics.split_for_impl();
    let parameters = item.generics.params.iter().cloned().map(without_default);
    let predicates = where_clause.into_iter().flat_map(|clause| &clause.predicates);
    // Each type parameter must be `Send`: the future that extracts the struct holds the earlier
    // fields while it awaits the later ones.
    let sent = item.generics.type_params().map(|parameter| &parameter.ident);
    let members = data.fields.members();
    let types = data.fields.iter().map(|field| &field.ty);
    Ok(quote! {
        #private::extract! {
            impl [#(#parameters,)*] for [#name #arguments] where [#(#predicates,)* #(#sent: ::core::marker::Send,)*]
            { #(#members: #types,)* }
        }
    })
}
