//! The module of extractors, and the impls that tie each of its keys to a field.
//!
//! The module names none of the user's types, so the struct may stand anywhere, even in a function.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{GenericParam, Ident, Type, parse_quote};

use super::{Context, documentation, lint_levels, relocated, table};
use crate::declaration::language::Kind;
use crate::declaration::model::Field;
use crate::declaration::types;
use crate::runtime::generated;

pub fn expand(context: &Context) -> TokenStream {
    let containment = containment(context);
    let Some(name) = context.declaration.options.module.as_ref().map(relocated) else {
        return containment;
    };
    let module = module(context, &name);
    let fields = context.fields().filter(|(_, field)| field.has_extractor());
    let impls = fields.map(|(index, field)| key_impls(context, &name, index, field));
    quote!(#module #(#impls)* #containment)
}

fn extractor(field: &Field) -> Ident {
    Ident::new(&field.extractor_name(), generated(field.name.span()))
}

fn module(context: &Context, name: &Ident) -> TokenStream {
    let Context { declaration, span, .. } = context;
    let (visibility, generics) = (&declaration.visibility, &declaration.generics);
    let (root, import) = declaration.options.runtime.in_child_module();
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
        let docs = documentation(field, &format!("Extracts the `{}` field.", field.label()));
        let handle =
            if field.kind == Kind::PerRequest { quote!(PerRequest) } else { quote!(Handle) };
        quote_spanned! {name.span()=>
            #docs
            pub type #name<'a, #unbounded> = #root::#handle<'a, self::key::#name #arguments>;
        }
    });
    let keys = fields().map(|field| {
        let (name, docs) = (extractor(field), format!("Names the `{}` field.", field.label()));
        quote_spanned!(name.span()=> #[doc = #docs] pub struct #name<#maybe_unsized>(#markers);)
    });
    let docs = format!("One extractor for each field of `{}`.", declaration.name.unraw());
    quote_spanned! {*span=>
        #[doc = #docs]
        #visibility mod #name {
            #import
            #(#aliases)*

            /// The types that tell one field's handle from another's.
            pub mod key { #(#keys)* }
        }
    }
}

fn key_impls(context: &Context, module: &Ident, index: usize, field: &Field) -> TokenStream {
    let Context { root, private, this, lints, .. } = context;
    let span = generated(field.name.span());
    let (name, arguments) = (extractor(field), context.generics.split_for_impl().1);
    let key = quote_spanned!(span=> #module::key::#name #arguments);
    let (ty, field_lints) = (context.value_type(field), lint_levels(&field.attributes));
    let (key_trait, sync) = match field.kind {
        Kind::PerRequest => (quote_spanned!(span=> #private::RequestKey), None),
        _ => (quote_spanned!(span=> #root::Key), Some(quote!(+ ::core::marker::Sync))),
    };

    // A public impl cannot name a private type as an associated type, but it can equate a
    // parameter with one.
    let mut generics = context.generics.clone();
    generics.params.push(parse_quote!(__State: #root::Lifespan));
    generics.params.push(parse_quote!(__Value: ::core::marker::Send #sync + 'static));
    let (parameters, _, where_clause) = generics.split_for_impl();
    let predicates = where_clause.into_iter().flat_map(|clause| &clause.predicates);
    let mount = (field.kind == Kind::Mount).then(|| {
        context.implement(quote_spanned!(span=> #private::MountKey for #key), scope(context, index))
    });
    quote_spanned! {span=>
        #lints #field_lints
        impl #parameters #key_trait for #key
        where
            #(#predicates,)*
            (#this, #ty): #private::Same<This = (__State, __Value)>,
        {
            type State = __State;
            type Value = __Value;
            const INDEX: ::core::primitive::usize = #index;
        }
        #mount
    }
}

fn scope(context: &Context, index: usize) -> TokenStream {
    let scope = table::scopes_before(context, index);
    quote_spanned!(context.span=> const SCOPE: ::core::primitive::usize = #scope;)
}

/// `Contains` for the struct itself, and for each type that it mounts exactly once.
fn containment(context: &Context) -> TokenStream {
    let Context { span, private, this, .. } = context;
    let contains = |child: &TokenStream, scope| {
        context.implement(quote_spanned!(*span=> #private::Contains<#child> for #this), scope)
    };
    let mounts: Vec<_> = context.fields().filter(|(_, field)| field.kind == Kind::Mount).collect();
    let unique = mounts.iter().filter(|(index, field)| {
        let mut others = mounts.iter().filter(|(other, _)| other != index);
        !others.any(|(_, other)| may_be_same(context, field.value_type(), other.value_type()))
    });
    let children =
        unique.map(|(index, field)| contains(&context.value_type(field), scope(context, *index)));
    let itself = contains(this, quote_spanned!(*span=> const SCOPE: ::core::primitive::usize = 0;));
    quote!(#itself #(#children)*)
}

/// Whether two types are written alike, or could be the same for some choice of parameters.
fn may_be_same(context: &Context, left: &Type, right: &Type) -> bool {
    let generics = &context.declaration.generics;
    let text = |ty: &Type| types::bare(ty).to_token_stream().to_string();
    // The path without its arguments, unless that depends on a parameter too.
    let head = |ty: &Type| match types::bare(ty) {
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
