//! The one place where the fields' types are checked; the runtime's `type_checks.rs` says how.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Ident;

use super::{Expander, lint_levels};
use crate::declaration::language::{Key, Kind};
use crate::declaration::model::Field;
use crate::declaration::types;
use crate::runtime::generated;

pub fn expand(expander: &Expander) -> TokenStream {
    let Expander { span, private, glue, lints, .. } = expander;
    // `Sync` is asked for only once `Send` holds, since many types lack both.
    let first = checks(expander, |field| match field.kind {
        Kind::Hook => None,
        Kind::Task => Some("task"),
        Kind::Mount => Some("mount"),
        Kind::Input | Kind::Resource | Kind::PerRequest => Some("field"),
    });
    let second = checks(expander, |field| {
        if field.has(Key::Shared) {
            return Some("shared_per_request");
        }
        let is_shared = matches!(field.kind, Kind::Input | Kind::Resource);
        (is_shared && !field.is_only_moved()).then_some("shared_field")
    });
    let clones = checks(expander, |field| field.has(Key::FromRef).then_some("from_ref"));
    quote_spanned! {*span=>
        #lints
        type #glue = #private::AfterChecks<#private::Glue, {
            type __Check = #private::AfterChecks<#private::Check, {
                type __Check = #private::Check;
                #first
                true
            }>;
            #second
            #clones
            __Check::PASSED
        }>;
    }
}

/// Skips types that name a generic parameter, which a constant cannot use. Those get bounds on
/// each impl instead, from `bounded_generics`.
fn checks(expander: &Expander, function: fn(&Field) -> Option<&'static str>) -> TokenStream {
    let declaration = expander.declaration;
    let mut checks = TokenStream::new();
    for field in &declaration.fields {
        let ty = field.value_type();
        if let Some(function) = function(field)
            && !field.broken
            && !types::is_generic(ty, &declaration.generics)
        {
            let span = generated(field.name.span());
            let (function, lints) = (Ident::new(function, span), lint_levels(&field.attributes));
            checks.extend(quote_spanned!(span=> #lints __Check::#function::<#ty>();));
        }
    }
    checks
}
