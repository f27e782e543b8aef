//! `impl Lifespan`: the table of fields that the engine runs.
//!
//! Each field's `Draft` is built in a function of its own. In one large function, rustc's checks
//! would take more than linear time, and a type error in one field would hide a borrow error in
//! another.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::{
    Expander, NamesAtField, changes, closures, lint_levels, number, relocated, state, text,
};
use crate::declaration::language::{Choice, Key, Kind, Supplied};
use crate::declaration::model::Field;
use crate::runtime::generated;

pub fn expand(expander: &Expander) -> TokenStream {
    let Expander { declaration, span, root, private, this, glue, .. } = expander;
    let name = declaration.name.unraw().to_string();
    let (concurrent, count) = (declaration.options.concurrent, declaration.fields.len());
    let scopes = scopes_before(expander, count);
    let constants = changes::struct_constants(expander);

    let functions: TokenStream =
        declaration.fields.iter().map(|field| draft(expander, field)).collect();
    let drafts = declaration
        .fields
        .iter()
        .map(draft_name)
        .map(|name| quote_spanned!(name.span()=> Self::#name));
    let holders = expander.fields().map(|(index, field)| {
        let name = relocated(&field.name);
        let make = Ident::new(state::holder(field).1, name.span());
        quote_spanned!(name.span()=> #name: __cells.#make(#index))
    });

    let functions = expander.implement(this, functions);
    let lifespan = expander.implement(
        quote_spanned!(*span=> #root::Lifespan for #this),
        quote_spanned! {*span=>
            const FIELDS: ::core::primitive::usize = #count;
            const SCOPES: ::core::primitive::usize = #scopes;
            #constants

            fn table() -> #private::Table {
                let __has_drop = #private::classify::Struct::<Self>::TYPE.has_drop();
                #glue::table::<Self>(#name, #concurrent, __has_drop, &[#(#drafts),*], |__cells| {
                    ::std::boxed::Box::new(Self { #(#holders,)* })
                })
            }
        },
    );
    let checks = declaration.fields.iter().map(|field| changes::child_checks(expander, field));
    quote!(#functions #lifespan #(#checks)*)
}

/// Counts the struct itself and all the structs that are mounted, at any depth, above the field at
/// `index`. The runtime calls each of them a scope, and numbers them in this order.
pub fn scopes_before(expander: &Expander, index: usize) -> TokenStream {
    let glue = &expander.glue;
    let mounts = expander.fields().take(index).filter(|(_, field)| field.kind == Kind::Mount);
    let children = mounts.filter(|(_, field)| !field.broken).map(|(_, field)| field.value_type());
    quote_spanned!(expander.span=> 1 #(+ #glue::scopes::<#children>())*)
}

fn draft_name(field: &Field) -> Ident {
    format_ident!("__draft_{}", field.name, span = generated(field.name.span()))
}

fn draft(expander: &Expander, field: &Field) -> TokenStream {
    let NamesAtField { span, private, glue, .. } = expander.names_at(field.name.span());
    let (function, label, ty) = (draft_name(field), text(&field.label(), span), field.value_type());
    let is_shared = field.has(Key::Shared);
    let kind = Ident::new(if is_shared { "shared_per_request" } else { field.kind.name() }, span);
    let cell = match field.kind {
        _ if is_shared => Some(quote_spanned!(span=> ::<#ty>)),
        Kind::Hook | Kind::PerRequest | Kind::Task => None,
        _ if field.is_only_moved() => Some(quote_spanned!(span=> ::<::std::sync::Mutex<#ty>>)),
        _ => Some(quote_spanned!(span=> ::<#ty>)),
    };

    let relations = &field.relations;
    let lists = [
        ("mentions", &relations.mentions),
        ("after", &relations.after),
        ("takes", &relations.takes),
        ("fixed", &changes::fixed(field)),
    ];
    let lists = lists.iter().filter(|(_, indices)| !indices.is_empty()).map(|(list, indices)| {
        let (list, indices) = (Ident::new(list, span), indices.iter().map(|&it| number(it, span)));
        quote_spanned!(span=> .#list(&[#(#indices),*]))
    });
    let flags = [
        ("degrades", field.chooses(Choice::Degrade)),
        ("restarts", field.chooses(Choice::Restart)),
        ("skips", field.skips()),
        ("reloads", field.reloads()),
        ("rebuilds", field.rebuilds()),
        ("keeps", field.chooses(Choice::Keep)),
        ("plain", field.is_plain()),
        ("once", field.has(Key::Once)),
        ("stops_early", field.has(Key::StopEarly)),
        ("mentions_stop", field.uses(Supplied::Stop)),
        ("mentions_app", field.uses(Supplied::App)),
        ("mentions_request", field.uses(Supplied::Request)),
    ];
    let flags = flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| Ident::new(flag, span));
    let lints = lint_levels(&field.attributes);
    let is_borrowed = relations.is_mentioned || field.has(Key::Check) || field.is_plain();
    let type_constant = is_borrowed.then(|| {
        let name = closures::type_constant(field, span);
        let phantom = quote_spanned!(span=> ::core::marker::PhantomData);
        quote_spanned!(span=> #lints const #name: #phantom<#ty> = #phantom;)
    });
    let provider = closures::provider_function(expander, field).filter(|_| !field.broken);
    let body = match field.broken {
        true => quote_spanned!(span=> #private::any()),
        false => {
            let setters = closures::setters(expander, field);
            let comparisons = changes::comparisons(expander, field);
            let checks = changes::generic_child_checks(expander, field);
            quote_spanned! {span=>
                #checks
                #glue::#kind #cell(#label) #(#lists)* #(.#flags())* #(#setters)* #comparisons
            }
        }
    };
    quote_spanned! {span=>
        #type_constant
        #provider
        #lints
        fn #function() -> #private::Draft {
            #body
        }
    }
}
