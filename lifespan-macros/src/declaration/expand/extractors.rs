//! The module of extractors. Each has a marker type in `key`, which an impl ties to its field.
//!
//! The module names none of the user's types, so the struct may stand anywhere, even in a function.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{GenericParam, Ident, Type};

use super::{
    Expander, NamesAtField, changes, documentation, lint_levels, number, relocated, table,
};
use crate::declaration::language::{Key, Kind};
use crate::declaration::model::Field;
use crate::declaration::types;
use crate::runtime::generated;
use crate::tokens::{bare, without_default};

pub fn expand(expander: &Expander) -> TokenStream {
    let containment = containment(expander);
    let Some(name) = expander.declaration.options.module.as_ref().map(relocated) else {
        return containment;
    };
    let module = module(expander, &name);
    let fields = expander.fields().filter(|(_, field)| field.has_extractor());
    let impls = fields.map(|(index, field)| key_impls(expander, &name, index, field));
    quote!(#module #(#impls)* #containment)
}

fn extractor(field: &Field) -> Ident {
    Ident::new(&field.extractor_name(), generated(field.name.span()))
}

fn module(expander: &Expander, name: &Ident) -> TokenStream {
    let Expander { declaration, span, .. } = expander;
    let (visibility, generics) = (&declaration.visibility, &declaration.generics);
    let runtime = &declaration.options.runtime;
    let import = runtime.import_for_child_module();
    let arguments = generics.split_for_impl().1;
    let parameters = |bound: TokenStream| {
        let parameters = generics.params.iter().map(|parameter| match parameter {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
            GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#ident #bound),
            GenericParam::Lifetime(lifetime) => lifetime.to_token_stream(),
        });
        quote!(#(#parameters),*)
    };
    let (unbounded, maybe_unsized) =
        (parameters(quote!()), parameters(quote!(: ?::core::marker::Sized)));
    let markers = generics.type_params().map(|parameter| &parameter.ident);
    let markers = quote!(#(::core::marker::PhantomData<fn() -> #markers>),*);

    let fields = || declaration.fields.iter().filter(|field| field.has_extractor());
    let aliases = fields().map(|field| {
        let name = extractor(field);
        let root = runtime.root_in_child_module(name.span());
        let docs = documentation(field, &format!("Extracts the `{}` field.", field.label()));
        let wrapper = if field.kind == Kind::PerRequest { "PerRequest" } else { "Handle" };
        let wrapper = Ident::new(wrapper, name.span());
        quote_spanned! {name.span()=>
            #docs
            pub type #name<'a, #unbounded> = #root::#wrapper<'a, key::#name #arguments>;
        }
    });
    let keys = fields().map(extractor);
    let keys = match generics.params.is_empty() {
        // An empty enum compiles faster than a struct, which also defines a constructor.
        true => quote_spanned!(*span=> #(pub enum #keys {})*),
        false => quote_spanned!(*span=> #(pub struct #keys<#maybe_unsized>(#markers);)*),
    };
    let refs = declaration.has_refs().then(|| {
        let root = runtime.root_in_child_module(*span);
        quote_spanned! {*span=>
            /// A router state for `Server::with_state`: a link, and a clone of each field that has
            /// `from_ref`. `Refs::from(&app)` makes one from a handle to the whole state.
            pub struct Refs<#maybe_unsized>(
                pub(super) #root::__private::refs::Refs,
                pub(super) ::core::marker::PhantomData<(#markers)>,
            );
        }
    });
    let docs = format!("One extractor for each field of `{}`.", declaration.name.unraw());
    quote_spanned! {*span=>
        #[doc = #docs]
        // The fields' docs are copied in here, where rustdoc cannot resolve a path from `Self`.
        #[cfg_attr(doc, allow(rustdoc::broken_intra_doc_links))]
        #visibility mod #name {
            #[cfg(doc)]
            use super::*;
            #import
            #(#aliases)*
            #refs

            #[doc(hidden)]
            pub mod key { #keys }
        }
    }
}

fn key_impls(expander: &Expander, module: &Ident, index: usize, field: &Field) -> TokenStream {
    let Expander { this, lints, generics, .. } = expander;
    let NamesAtField { span, root, private, .. } = expander.names_at(field.name.span());
    let (name, arguments) = (extractor(field), generics.split_for_impl().1);
    // The same span for every field. If the module's name is already in use, this path does not
    // resolve, and rustc merges errors that have one span.
    let key = quote_spanned!(expander.span=> #module::key::#name #arguments);
    let (ty, field_lints) = (field.value_type(), lint_levels(&field.attributes));
    let (key_trait, bound) = match field.kind {
        Kind::PerRequest => (
            quote_spanned!(span=> #root::RequestKey),
            quote_spanned!(span=> ::core::marker::Send + 'static),
        ),
        _ => (quote_spanned!(span=> #root::Key), quote_spanned!(span=> #private::Shared)),
    };
    let parameters = generics.params.iter().cloned().map(without_default);
    let parameters = quote!(#(#parameters,)*);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let predicates = quote!(#(#predicates,)*);

    let (position, replaceable) = (number(index, span), changes::key_constant(expander, field));
    // `for<'any>` keeps rustc from checking the bound here. If the type is no lifespan, the impl
    // just does not apply, and only `type_checks` reports the mistake.
    let mount = (field.kind == Kind::Mount).then(|| {
        let scope = scope(expander, index);
        quote_spanned! {span=>
            #lints #field_lints
            impl<#parameters> #root::MountKey for #key
            where #predicates for<'any> #ty: #root::Lifespan { #scope }
        }
    });
    let exclusive = (field.kind == Kind::PerRequest && !field.has(Key::Shared)).then(|| {
        quote_spanned! {span=>
            #lints #field_lints
            impl<#parameters> #root::Exclusive for #key where #predicates {}
        }
    });
    // A public impl cannot name a private type as an associated type, but it can equate a
    // parameter with one.
    quote_spanned! {span=>
        #lints #field_lints
        impl<#parameters __State: #root::Lifespan, __Value: #bound> #key_trait for #key
        where #predicates (#this, #ty): #private::Same<This = (__State, __Value)>
        {
            type State = __State;
            type Value = __Value;
            const INDEX: ::core::primitive::usize = #position;
            #replaceable
        }
        #mount
        #exclusive
    }
}

fn scope(expander: &Expander, index: usize) -> TokenStream {
    let scope = table::scopes_before(expander, index);
    quote_spanned!(expander.span=> const SCOPE: ::core::primitive::usize = #scope;)
}

/// `Contains` for the struct itself, and for each type that it mounts exactly once.
fn containment(expander: &Expander) -> TokenStream {
    let Expander { span, root, this, .. } = expander;
    let contains = |child: &TokenStream, scope| {
        expander.implement(quote_spanned!(*span=> #root::Contains<#child> for #this), scope)
    };
    let mounts: Vec<_> = expander.fields().filter(|(_, field)| field.kind == Kind::Mount).collect();
    let unique = mounts.iter().filter(|(index, field)| {
        let mut others = mounts.iter().filter(|(other, _)| other != index);
        !others.any(|(_, other)| may_be_same(expander, field.value_type(), other.value_type()))
    });
    let children = unique.map(|(index, field)| {
        contains(&field.value_type().to_token_stream(), scope(expander, *index))
    });
    let itself = contains(this, quote_spanned!(*span=> const SCOPE: ::core::primitive::usize = 0;));
    quote!(#itself #(#children)*)
}

/// Whether two types are written alike, or could be the same for some choice of parameters.
fn may_be_same(expander: &Expander, left: &Type, right: &Type) -> bool {
    let generics = &expander.declaration.generics;
    let text = |ty: &Type| bare(ty).to_token_stream().to_string();
    // The path without its arguments, unless that depends on a parameter too.
    let head = |ty: &Type| match bare(ty) {
        Type::Path(path) if path.qself.is_none() => {
            let names: Vec<_> = path.path.segments.iter().map(|it| it.ident.clone()).collect();
            (!types::is_generic(names.first(), generics)).then_some(names)
        }
        _ => None,
    };
    if !types::is_generic(left, generics) && !types::is_generic(right, generics) {
        return text(left) == text(right);
    }
    head(left).zip(head(right)).is_none_or(|(left, right)| left == right)
}
