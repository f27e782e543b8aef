//! What the runtime needs to replace a value: which fields can change, and whether one has.

use std::collections::HashSet;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Member};

use super::closures::type_constant;
use super::{Expander, NamesAtField, lint_levels, literal, number, text};
use crate::declaration::language::{Choice, Key, Kind};
use crate::declaration::model::{ChildCheck, Field, KeyValue, Name, Property};
use crate::declaration::types;
use crate::runtime::generated;

/// The constants of `Lifespan` that may differ from their default.
pub fn struct_constants(expander: &Expander) -> TokenStream {
    let properties = [Property::Replaceable, Property::Reloads].into_iter();
    let fields = &expander.declaration.fields;
    properties.filter_map(|it| constant(&expander.glue, fields, it)).collect()
}

/// `Key::REPLACEABLE`, if it may differ from its default.
pub fn key_constant(expander: &Expander, field: &Field) -> Option<TokenStream> {
    let glue = expander.names_at(field.name.span()).glue;
    constant(&glue, std::slice::from_ref(field), Property::Replaceable)
}

/// The constant that says whether `property` holds for any of `fields`. It has the span of `glue`.
fn constant(glue: &Ident, fields: &[Field], property: Property) -> Option<TokenStream> {
    let span = glue.span();
    let (name, holds): (_, fn(&Field) -> bool) = match property {
        Property::Replaceable => ("REPLACEABLE", Field::is_replaceable),
        Property::Reloads => ("RELOADS", Field::reloads_or_restarts),
    };
    let mounts = fields.iter().filter(|field| field.kind == Kind::Mount && !field.broken);
    let children: Vec<_> = mounts.map(|mount| of_child(glue, mount, property)).collect();
    let value = match fields.iter().any(holds) {
        true => quote_spanned!(span=> true),
        false if children.is_empty() => return None,
        false => quote_spanned!(span=> #(#children)||*),
    };
    let name = Ident::new(name, span);
    Some(quote_spanned!(span=> const #name: ::core::primitive::bool = #value;))
}

fn of_child(glue: &Ident, mount: &Field, property: Property) -> TokenStream {
    let function = match property {
        Property::Replaceable => "replaceable",
        Property::Reloads => "reloads",
    };
    let (function, child) = (Ident::new(function, glue.span()), mount.value_type());
    quote_spanned!(glue.span()=> #glue::#function::<#child>())
}

/// An item that fails to compile at the first of the field's [`ChildCheck`]s that applies.
pub fn child_checks(expander: &Expander, field: &Field) -> Option<TokenStream> {
    let checks = assertions(expander, field, false)?;
    let (lints, field_lints) = (&expander.lints, lint_levels(&field.attributes));
    Some(quote_spanned!(generated(field.name.span())=> #lints #field_lints const _: () = #checks;))
}

/// The same for children whose type has a parameter, as a statement. rustc evaluates it only when
/// it generates code for a choice of parameters, so `cargo check` misses it.
pub fn generic_child_checks(expander: &Expander, field: &Field) -> Option<TokenStream> {
    let checks = assertions(expander, field, true)?;
    Some(quote_spanned!(generated(field.name.span())=> const #checks;))
}

fn assertions(expander: &Expander, field: &Field, generic: bool) -> Option<TokenStream> {
    let declaration = expander.declaration;
    let assertion = |ChildCheck { mount, property, error }: &ChildCheck| {
        let mount = &declaration.fields[*mount];
        let NamesAtField { span, glue, .. } = expander.names_at(error.span());
        let (holds, message) = (of_child(&glue, mount, *property), text(&error.to_string(), span));
        (types::is_generic(mount.value_type(), &declaration.generics) == generic)
            .then(|| quote_spanned!(span=> #glue::refuse_if(#holds, #message);))
    };
    let all: TokenStream = field.relations.child_checks.iter().filter_map(assertion).collect();
    (!all.is_empty()).then(|| quote_spanned!(generated(field.name.span())=> { #all }))
}

/// What the keys that are evaluated once mention, where the runtime has a use for that.
pub fn fixed(field: &Field) -> Vec<usize> {
    if !field.chooses(Choice::Keep) && !field.has(Key::ReloadOn) {
        return Vec::new();
    }
    let key_values = field.key_values.iter().filter(|it| field.kind.evaluates_once(it.key));
    let mut fixed: Vec<_> = key_values.flat_map(KeyValue::mentions).map(|(it, _)| it).collect();
    fixed.sort_unstable();
    fixed.dedup();
    fixed
}

/// The calls that give the field's `Draft` the closures which compare old values with new ones.
pub fn comparisons(expander: &Expander, field: &Field) -> TokenStream {
    let NamesAtField { span, private, .. } = expander.names_at(field.name.span());
    let equal = field.is_plain().then(|| {
        let ty = type_constant(field, span);
        quote_spanned!(span=> .equal(|__old, __new| #private::Pair::own(Self::#ty, __old, __new).is_equal()))
    });

    let arm = |(position, &index): (usize, &usize)| {
        let mentioned = &expander.declaration.fields[index];
        let (ty, position) = (type_constant(mentioned, span), number(position, span));
        // The user's own tokens. A misspelt part then gives the same error here as in the user's
        // expression, and rustc prints identical errors once.
        let parts = parts(field, mentioned)?.into_iter().map(|Name { ident, part, .. }| {
            let part = members(part);
            quote_spanned! {span=>
                #private::Pair::parts(Self::#ty, __old, __new, #position, |#ident| &#ident #(.#part)*)
                    .is_equal()
            }
        });
        Some(quote_spanned!(span=> #position => #(#parts)&&*,))
    };
    let has_on_change = field.rebuilds() || field.chooses(Choice::Keep);
    let mentions = field.relations.mentions.iter().enumerate().filter(|_| has_on_change);
    let arms: TokenStream = mentions.filter_map(arm).collect();
    let same_parts = (!arms.is_empty()).then(|| {
        quote_spanned!(span=> .same_parts(|__old, __new, __position| match __position { #arms _ => false }))
    });
    quote!(#equal #same_parts)
}

/// The members of a part, as the tokens that the user wrote. The `0.1` of `pairs.0.1` is one token,
/// which syn splits into two that both keep its whole span.
fn members(mut part: &[Member]) -> Vec<TokenStream> {
    let mut tokens = Vec::new();
    while let [member, rest @ ..] = part {
        let joined = match (member, rest.first()) {
            (Member::Unnamed(first), Some(Member::Unnamed(second))) => {
                let text = format!("{}.{}", first.index, second.index);
                let written = first.span.source_text().filter(|written| *written == text);
                written.and_then(|it| it.parse::<Literal>().ok()).map(|it| literal(it, first.span))
            }
            _ => None,
        };
        part = &rest[usize::from(joined.is_some())..];
        tokens.push(joined.map_or_else(|| member.to_token_stream(), Literal::into_token_stream));
    }
    tokens
}

/// One use of each part of `mentioned` that `field` is built from. `None` unless comparing those
/// tells whether `field` is affected by a change.
fn parts<'a>(field: &'a Field, mentioned: &Field) -> Option<Vec<&'a Name>> {
    if !mentioned.is_plain() || mentioned.optional().is_some() {
        return None;
    }
    let expressions = field.lasting_key_values().filter_map(KeyValue::expression);
    let names = expressions.flat_map(|expression| &expression.names);
    let mut seen = HashSet::new();
    let uses: Vec<_> = names
        .filter(|name| name.ident.unraw() == mentioned.name.unraw() && seen.insert(&name.part))
        .collect();
    (!uses.is_empty() && uses.iter().all(|name| !name.part.is_empty())).then_some(uses)
}
