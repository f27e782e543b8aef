//! `impl Lifespan`: the table of steps that the engine runs.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;

use super::{Context, code, relocated, state};
use crate::declaration::language::{Key, Kind, Provided};
use crate::declaration::model::Field;

pub fn expand(context: &Context) -> TokenStream {
    let Context { declaration, span, root, private, this, .. } = context;
    let name = declaration.name.unraw().to_string();
    let (concurrent, count) = (declaration.options.concurrent, declaration.fields.len());
    let scopes = scopes_before(context, count);

    let mut functions = TokenStream::new();
    let steps = context.fields().filter(|(_, field)| !field.broken);
    let steps: Vec<_> = steps.map(|(_, field)| step(context, field, &mut functions)).collect();
    let stored = context.fields().map(|(index, field)| {
        let (name, holder) = (relocated(&field.name), state::holder(context, field));
        quote_spanned!(*span=> #name: #holder::from_deps(__deps, #index))
    });

    let functions = context.implement(this, functions);
    let lifespan = context.implement(
        quote_spanned!(*span=> #root::Lifespan for #this),
        quote_spanned! {*span=>
            const FIELDS: ::core::primitive::usize = #count;
            const SCOPES: ::core::primitive::usize = #scopes;

            fn table() -> #private::Table {
                let mut __table = #private::table::<Self>(#name, #concurrent, |__deps| {
                    #private::assembled(Self { #(#stored,)* })
                });
                #(#private::push(&mut __table, #steps);)*
                __table
            }
        },
    );
    quote!(#functions #lifespan)
}

/// One for the struct itself, plus the scopes of the mounts above the field at `index`.
pub fn scopes_before(context: &Context, index: usize) -> TokenStream {
    let root = &context.root;
    let mounts = context.fields().take(index).filter(|(_, field)| field.kind == Kind::Mount);
    let children = mounts.map(|(_, field)| context.value_type(field));
    quote_spanned!(context.span=> 1 #(+ <#children as #root::Lifespan>::SCOPES)*)
}

/// The field's entry in the table. Its expressions are added to `functions`.
fn step(context: &Context, field: &Field, functions: &mut TokenStream) -> TokenStream {
    let Context { span, private, .. } = context;
    let (name, ty) = (field.label(), context.value_type(field));
    let cell = match field.is_only_moved() {
        true => quote_spanned!(*span=> ::std::sync::Mutex<#ty>),
        false => ty.clone(),
    };
    let plain = match field.kind {
        Kind::Input => quote_spanned!(*span=> new::<#cell>(#name, #private::Kind::Input)),
        Kind::Resource => quote_spanned!(*span=> new::<#cell>(#name, #private::Kind::Resource)),
        Kind::Hook => quote_spanned!(*span=> new::<()>(#name, #private::Kind::Hook)),
        Kind::PerRequest => quote_spanned!(*span=> new::<()>(#name, #private::Kind::PerRequest)),
        Kind::Task => quote_spanned!(*span=> task::<#ty>(#name)),
        Kind::Mount => quote_spanned!(*span=> mount::<#ty>(#name)),
    };

    let relations = &field.relations;
    let lists = [
        (quote!(mentions), &relations.mentions),
        (quote!(after), &relations.after),
        (quote!(takes), &relations.takes),
    ];
    let lists = lists.iter().filter(|(_, indices)| !indices.is_empty());
    let lists = lists.map(|(list, indices)| quote!(#list: &[#(#indices),*]));
    let flags = [
        (quote!(recovers), field.has(Key::OnError)),
        (quote!(once), field.has(Key::Once)),
        (quote!(mentions_stop), field.uses(Provided::Stop)),
        (quote!(mentions_app), field.uses(Provided::App)),
        (quote!(mentions_request), field.uses(Provided::Request)),
    ];
    let flags = flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| quote!(#flag: true));
    let code = code::functions(context, field).map(|function| {
        functions.extend(function.definition);
        function.entry
    });
    let entries = lists.chain(flags).chain(code);
    quote_spanned!(*span=> #private::Step { #(#entries,)* ..#private::Step::#plain })
}
