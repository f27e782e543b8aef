//! Tokens → model.

mod calendar;
mod duration;
mod field;
mod key_values;
mod macro_names;
mod names;

use darling::FromMeta;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Fields, Ident, ItemStruct, Path, Token, parse_quote};

use super::model::{Declaration, Options};
use super::{cfg, types};
use crate::errors::{Errors, mistake};
use crate::options::{self, MacroOptions, Unquoted};
use crate::runtime::RuntimeCrate;

/// A struct with named fields, or else an error followed by the item without our attributes.
pub fn item(tokens: TokenStream) -> Result<ItemStruct, TokenStream> {
    const SHAPE: &str = "write `struct AppState { #[input] config: Config, .. }`";
    let refuse = |error: syn::Error, item: TokenStream| {
        Err([error.into_compile_error(), item].into_iter().collect())
    };
    let syntax_error = match syn::parse2::<ItemStruct>(tokens.clone()) {
        Ok(item) if !matches!(item.fields, Fields::Unnamed(_)) => return Ok(item),
        Ok(_) => None,
        Err(error) => Some(error),
    };
    let Ok(mut item) = syn::parse2::<DeriveInput>(tokens.clone()) else {
        let is_struct = tokens.clone().into_iter().any(|token| token.to_string() == "struct");
        let error = syntax_error
            .filter(|_| is_struct)
            .unwrap_or_else(|| mistake(quote!(lifespan), "`#[lifespan]` goes on a struct", SHAPE));
        return refuse(error, tokens);
    };
    let (error, fields): (_, Vec<_>) = match &mut item.data {
        Data::Struct(data) => (
            mistake(&data.fields, "the fields of a lifespan need names", SHAPE),
            data.fields.iter_mut().collect(),
        ),
        Data::Enum(data) => (
            mistake(data.enum_token, "a lifespan is a struct, not an enum", SHAPE),
            data.variants.iter_mut().flat_map(|variant| &mut variant.fields).collect(),
        ),
        Data::Union(data) => (
            mistake(data.union_token, "a lifespan is a struct, not a union", SHAPE),
            data.fields.named.iter_mut().collect(),
        ),
    };
    for field in fields {
        field.attrs.retain(|attribute| field::kind_of(attribute).is_none());
    }
    refuse(error, item.into_token_stream())
}

#[derive(Default, FromMeta)]
#[darling(default)]
struct WrittenOptions {
    /// Not darling's `Flag`, which panics on `concurrent()`.
    concurrent: Option<()>,
    module: Option<Unquoted<Ident>>,
    #[darling(rename = "crate")]
    runtime: RuntimeCrate,
}

impl MacroOptions for WrittenOptions {
    const EXAMPLES: &[&str] = &["concurrent", "module = fields", RuntimeCrate::EXAMPLE];
}

pub fn options(tokens: TokenStream, errors: &mut Errors) -> Options {
    let WrittenOptions { concurrent, module, runtime } = options::parse(tokens, errors);
    Options { concurrent: concurrent.is_some(), module: module.map(|name| name.0), runtime }
}

pub fn declaration(item: ItemStruct, options: Options, errors: &mut Errors) -> Declaration {
    let ItemStruct { attrs: mut attributes, vis, ident, mut generics, fields, .. } = item;
    let is_conditional = cfg::remove_mark(&mut attributes);
    for attribute in &mut attributes {
        errors.keep(refuse_impossible_derives(attribute));
    }

    let arguments = generics.split_for_impl().1;
    let this = quote!(#ident #arguments);
    spell_out_self(&mut generics.where_clause, &this);
    for parameter in &mut generics.params {
        spell_out_self(parameter, &this);
    }

    let mut unknown_inputs = None;
    let fields = fields.into_iter().filter_map(|mut field| {
        spell_out_self(&mut field.ty, &this);
        field::parse(field, errors, &mut unknown_inputs)
    });
    let fields = fields.collect();
    Declaration {
        attributes,
        visibility: vis,
        name: ident,
        generics,
        options,
        fields,
        is_conditional,
        unknown_inputs,
    }
}

fn spell_out_self<T: ToTokens + syn::parse::Parse>(syntax: &mut T, this: &TokenStream) {
    let tokens = syntax.to_token_stream();
    if tokens.to_string().contains("Self")
        && let Ok(replaced) = syn::parse2(types::replace_self(tokens, this))
    {
        *syntax = replaced;
    }
}

/// Reports `Clone`, `Copy` and `Default`, and removes them from the `derive`. Left in, each would
/// add an error for every field.
fn refuse_impossible_derives(attribute: &mut Attribute) -> syn::Result<()> {
    if !attribute.path().is_ident("derive") {
        return Ok(());
    }
    let Ok(derives) = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
    else {
        return Ok(());
    };
    let is = |path: &Path, name| path.segments.last().is_some_and(|last| last.ident == name);
    let (refused, kept): (Vec<_>, Vec<_>) = derives
        .into_iter()
        .partition(|path| is(path, "Clone") || is(path, "Copy") || is(path, "Default"));
    let Some(first) = refused.first() else { return Ok(()) };
    *attribute = parse_quote!(#[derive(#(#kept),*)]);
    Err(if is(first, "Default") {
        let problem = "a lifespan cannot derive `Default`: it exists only while it is running";
        mistake(first, problem, "remove the derive, and start it with `builder(..)`")
    } else {
        mistake(
            first,
            "a lifespan cannot be cloned: a copy would outlive the release of its fields",
            "remove the derive; a router's state is `Link<Self>`, which is `Copy`",
        )
    })
}
