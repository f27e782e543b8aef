//! The impls of `Refs`, the router state that `from_ref` asks for.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::{Expander, NamesAtField, lint_levels, number, relocated};
use crate::declaration::language::Key;
use crate::declaration::model::Field;
use crate::tokens::without_default;

pub fn expand(expander: &Expander) -> TokenStream {
    let Expander { declaration, span, private, this, generics, .. } = expander;
    let module = declaration.options.module.as_ref().filter(|_| declaration.has_refs());
    let arguments = generics.split_for_impl().1;
    let refs = module.map(relocated).map(|it| quote_spanned!(*span=> #it::Refs #arguments));
    let named = refs.clone().unwrap_or_else(|| quote_spanned!(*span=> #private::refs::NoRefs));
    let has_refs = expander.implement(
        quote_spanned!(*span=> #private::refs::HasRefs for #this),
        quote_spanned!(*span=> type Refs = #named;),
    );
    let impls = refs.map(|refs| impls(expander, &refs));
    quote!(#has_refs #impls)
}

fn impls(expander: &Expander, refs: &TokenStream) -> TokenStream {
    let Expander { declaration, span, root, private, this, generics, lints, .. } = expander;
    let is_offered =
        |field: &&Field| field.has(Key::FromRef) && field.has_accessor() && !field.broken;
    let fields = || declaration.fields.iter().filter(is_offered);

    let clones = fields().map(|field| {
        let NamesAtField { span, glue, .. } = expander.names_at(field.name.span());
        let name = relocated(&field.name);
        match field.optional() {
            Some(_) => quote_spanned!(span=> #glue::to_optional_ref(<#this>::#name(__app))),
            None => quote_spanned!(span=> #glue::to_ref(<#this>::#name(__app))),
        }
    });
    let from = expander.implement(
        quote_spanned!(*span=> ::core::convert::From<&#root::Handle<'_, #this>> for #refs),
        quote_spanned! {*span=>
            fn from(__app: &#root::Handle<'_, #this>) -> Self {
                Self(#private::refs::Refs::new(__app, [#(#clones),*]), ::core::marker::PhantomData)
            }
        },
    );
    let clone = expander.implement(
        quote_spanned!(*span=> ::core::clone::Clone for #refs),
        quote_spanned! {*span=>
            fn clone(&self) -> Self { Self(::core::clone::Clone::clone(&self.0), self.1) }
        },
    );
    let link = expander.implement(
        quote_spanned!(*span=> #private::refs::FromRef<#refs> for #root::Link<#this>),
        quote_spanned!(*span=> fn from_ref(__refs: &#refs) -> Self { __refs.0.link() }),
    );
    let from_refs = fields().enumerate().map(|(position, field)| {
        let NamesAtField { span, private, glue, .. } = expander.names_at(field.name.span());
        let (ty, position) = (&field.ty, number(position, span));
        let (parameters, _, where_clause) = generics.split_for_impl();
        let field_lints = lint_levels(&field.attributes);
        quote_spanned! {span=>
            #lints #field_lints
            impl #parameters #private::refs::FromRef<#refs> for #ty #where_clause {
                fn from_ref(__refs: &#refs) -> Self { #glue::from_ref(&__refs.0, #position) }
            }
        }
    });

    let parameters = generics.params.iter().cloned().map(without_default);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    // A public impl cannot name a private struct as `Root`, but it can equate a parameter with one.
    quote_spanned! {*span=>
        #from
        #clone
        #lints
        impl<#(#parameters,)* __State: #root::Lifespan> #root::RouterState for #refs
        where #(#predicates,)* #this: #private::Same<This = __State>
        {
            type Root = __State;

            #[inline]
            fn link(&self) -> #root::Link<__State> { self.0.link() }
        }
        #private::if_axum! { #link #(#from_refs)* }
    }
}
