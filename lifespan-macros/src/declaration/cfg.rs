//! Lets the compiler decide `#[cfg]` and `#[cfg_attr]` on fields before they are read.
//!
//! An attribute macro gets these attributes unevaluated. So we pick one condition and emit the
//! struct twice, once as if it were true and once as if it were false. rustc keeps one copy, and
//! runs `#[lifespan]` on it again, until no condition is left.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::Parser;
use syn::{Attribute, Fields, GenericParam, Ident, ItemStruct};

use crate::runtime::RuntimeCrate;

/// An attribute of ours that tells the next run that a condition was decided.
const MARK: &str = "__lifespan_conditional";

/// Whether [`branch`] emitted this struct.
pub fn remove_mark(attributes: &mut Vec<Attribute>) -> bool {
    attributes.extract_if(.., |attribute| attribute.path().is_ident(MARK)).count() > 0
}

/// `None` once no condition is left.
pub fn branch(
    item: &ItemStruct,
    options: &TokenStream,
    runtime: &RuntimeCrate,
) -> Option<TokenStream> {
    let parameters = item.generics.params.iter().flat_map(|parameter| match parameter {
        GenericParam::Type(parameter) => &parameter.attrs,
        GenericParam::Const(parameter) => &parameter.attrs,
        GenericParam::Lifetime(parameter) => &parameter.attrs,
    });
    let fields = item.fields.iter().flat_map(|field| &field.attrs);
    let predicate = parameters.chain(fields).find_map(CfgAttribute::of)?.predicate;
    let [holds, fails] = [true, false].map(|holds| assume(item, &predicate.to_string(), holds));
    let root = runtime.root(Span::call_site());
    let mark = Ident::new(MARK, Span::call_site());
    Some(quote! {
        #[cfg(#predicate)] #[#root::lifespan(#options)] #[#mark] #holds
        #[cfg(not(#predicate))] #[#root::lifespan(#options)] #[#mark] #fails
    })
}

struct CfgAttribute {
    predicate: TokenStream,
    /// What a `cfg_attr` adds; `None` for a `cfg`.
    attributes: Option<Vec<Attribute>>,
}

impl CfgAttribute {
    fn of(attribute: &Attribute) -> Option<Self> {
        let is_cfg = attribute.path().is_ident("cfg");
        if !is_cfg && !attribute.path().is_ident("cfg_attr") {
            return None;
        }
        let tokens: Vec<_> =
            attribute.meta.require_list().ok()?.tokens.clone().into_iter().collect();
        let mut parts = tokens
            .split(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ','))
            .filter(|part| !part.is_empty());
        let predicate = parts.next()?.iter().cloned().collect();
        let attributes = parts.map(|part| quote!(#[#(#part)*])).collect();
        let attributes = Attribute::parse_outer.parse2(attributes).ok()?;
        Some(Self { predicate, attributes: (!is_cfg).then_some(attributes) })
    }
}

fn assume(item: &ItemStruct, predicate: &str, holds: bool) -> ItemStruct {
    // Applies the assumption to `attributes`. False if a `cfg` removes their field or parameter.
    let decide = |attributes: &mut Vec<Attribute>| {
        for attribute in std::mem::take(attributes) {
            match CfgAttribute::of(&attribute).filter(|it| it.predicate.to_string() == predicate) {
                None => attributes.push(attribute),
                Some(condition) if holds => {
                    attributes.extend(condition.attributes.unwrap_or_default())
                }
                Some(CfgAttribute { attributes: None, .. }) => return false,
                Some(_) => {}
            }
        }
        true
    };
    let mut item = item.clone();
    if let Fields::Named(fields) = &mut item.fields {
        fields.named = std::mem::take(&mut fields.named)
            .into_iter()
            .filter_map(|mut field| decide(&mut field.attrs).then_some(field))
            .collect();
    }
    item.generics.params = std::mem::take(&mut item.generics.params)
        .into_iter()
        .filter_map(|mut parameter| {
            decide(match &mut parameter {
                GenericParam::Type(parameter) => &mut parameter.attrs,
                GenericParam::Const(parameter) => &mut parameter.attrs,
                GenericParam::Lifetime(parameter) => &mut parameter.attrs,
            })
            .then_some(parameter)
        })
        .collect();
    item
}
