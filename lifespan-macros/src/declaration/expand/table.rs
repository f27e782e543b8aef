//! `impl Lifespan`: the table of steps that the engine runs.
//!
//! Each field's step is a function of its own. In one body they would be checked in more than
//! linear time, and a type error in one field would hide a borrow error in another.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::{Context, Site, code, lint_levels, number, relocated, state, text};
use crate::declaration::language::{Key, Kind, Provided};
use crate::declaration::model::Field;
use crate::runtime::generated;

pub fn expand(context: &Context) -> TokenStream {
    let Context { declaration, span, root, private, this, glue, .. } = context;
    let name = declaration.name.unraw().to_string();
    let (concurrent, count) = (declaration.options.concurrent, declaration.fields.len());
    let scopes = scopes_before(context, count);

    let functions: TokenStream =
        declaration.fields.iter().map(|field| step(context, field)).collect();
    let steps = declaration
        .fields
        .iter()
        .map(step_name)
        .map(|name| quote_spanned!(name.span()=> Self::#name));
    let held = context.fields().map(|(index, field)| {
        let name = relocated(&field.name);
        let make = Ident::new(state::holder(field).1, name.span());
        quote_spanned!(name.span()=> #name: __cells.#make(#index))
    });

    let functions = context.implement(this, functions);
    let lifespan = context.implement(
        quote_spanned!(*span=> #root::Lifespan for #this),
        quote_spanned! {*span=>
            const FIELDS: ::core::primitive::usize = #count;
            const SCOPES: ::core::primitive::usize = #scopes;

            fn table() -> #private::Table {
                let __has_drop = #private::classify::Struct::<Self>::TYPE.has_drop();
                #glue::table::<Self>(#name, #concurrent, __has_drop, &[#(#steps),*], |__cells| {
                    ::std::boxed::Box::new(Self { #(#held,)* })
                })
            }
        },
    );
    quote!(#functions #lifespan)
}

/// One for the struct itself, plus the scopes of the mounts above the field at `index`.
pub fn scopes_before(context: &Context, index: usize) -> TokenStream {
    let glue = &context.glue;
    let mounts = context.fields().take(index).filter(|(_, field)| field.kind == Kind::Mount);
    let children = mounts.filter(|(_, field)| !field.broken).map(|(_, field)| field.value_type());
    quote_spanned!(context.span=> 1 #(+ #glue::scopes::<#children>())*)
}

fn step_name(field: &Field) -> Ident {
    format_ident!("__step_{}", field.name, span = generated(field.name.span()))
}

fn step(context: &Context, field: &Field) -> TokenStream {
    let Site { span, private, glue, .. } = context.site(field.name.span());
    let (function, label, ty) = (step_name(field), text(&field.label(), span), field.value_type());
    let kind = Ident::new(field.kind.name(), span);
    let cell = match field.kind {
        Kind::Hook | Kind::PerRequest | Kind::Task => None,
        _ if field.is_only_moved() => Some(quote_spanned!(span=> ::<::std::sync::Mutex<#ty>>)),
        _ => Some(quote_spanned!(span=> ::<#ty>)),
    };

    let relations = &field.relations;
    let lists = [
        ("mentions", &relations.mentions),
        ("after", &relations.after),
        ("takes", &relations.takes),
    ];
    let lists = lists.iter().filter(|(_, indices)| !indices.is_empty()).map(|(list, indices)| {
        let (list, indices) = (Ident::new(list, span), indices.iter().map(|&it| number(it, span)));
        quote_spanned!(span=> .#list(&[#(#indices),*]))
    });
    let flags = [
        ("recovers", field.has(Key::OnError)),
        ("once", field.has(Key::Once)),
        ("mentions_stop", field.uses(Provided::Stop)),
        ("mentions_app", field.uses(Provided::App)),
        ("mentions_request", field.uses(Provided::Request)),
    ];
    let flags = flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| Ident::new(flag, span));
    let lints = lint_levels(&field.attributes);
    let type_constant = (relations.is_mentioned || field.has(Key::Check)).then(|| {
        let name = code::type_constant(field, span);
        let phantom = quote_spanned!(span=> ::core::marker::PhantomData);
        quote_spanned!(span=> #lints const #name: #phantom<#ty> = #phantom;)
    });
    let body = match field.broken {
        true => quote_spanned!(span=> #private::any()),
        false => {
            let code = code::setters(context, field);
            quote_spanned!(span=> #glue::#kind #cell(#label) #(#lists)* #(.#flags())* #(#code)*)
        }
    };
    quote_spanned! {span=>
        #type_constant
        #lints
        fn #function() -> #private::Draft {
            #body
        }
    }
}
