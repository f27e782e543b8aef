//! `#[lifespan::main]`.

use darling::FromMeta;
use darling::util::PreservedStrExpr;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{ItemFn, Lit, LitInt, ReturnType, Signature};

use crate::errors::{Errors, mistake};
use crate::function;
use crate::options::{self, MacroOptions};
use crate::runtime::{RuntimeCrate, ends, generated};

#[derive(Default, FromMeta)]
#[darling(default)]
struct Options {
    flavor: Flavor,
    worker_threads: Option<PreservedStrExpr>,
    #[darling(rename = "crate")]
    runtime: RuntimeCrate,
}

impl MacroOptions for Options {
    const EXAMPLES: &[&str] =
        &["flavor = \"current_thread\"", "worker_threads = 4", RuntimeCrate::EXAMPLE];
}

#[derive(Default, PartialEq)]
enum Flavor {
    CurrentThread,
    #[default]
    MultiThread,
}

impl FromMeta for Flavor {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        match String::from_value(value)?.trim().to_lowercase().replace('-', "_").as_str() {
            "current_thread" => Ok(Self::CurrentThread),
            "multi_thread" => Ok(Self::MultiThread),
            _ => {
                let help = r#"use "current_thread" or "multi_thread""#;
                Err(mistake(value, "unknown flavor", help).into())
            }
        }
    }
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let (function, block) = match function::parse(item.clone()) {
        Ok(function) => function,
        Err(error) => return [error.into_compile_error(), item].into_iter().collect(),
    };
    let mut errors = Errors::default();
    let options: Options = options::parse(options, &mut errors);
    errors.keep(check_worker_threads(&options));
    errors.keep(check_signature(&function.sig));

    let ItemFn { attrs, vis, sig, .. } = function;
    let Signature { ident, inputs, generics, output, .. } = &sig;
    let span = generated(ident.span());
    let private = options.runtime.private(span);
    let flavor = match (options.flavor, options.worker_threads) {
        (Flavor::CurrentThread, _) => quote!(CurrentThread),
        (Flavor::MultiThread, None) => {
            quote!(MultiThread { workers: ::core::option::Option::None })
        }
        (Flavor::MultiThread, Some(count)) => {
            quote!(MultiThread { workers: ::core::option::Option::Some(#count) })
        }
    };
    // An inner `async fn` gives `?` and `return` the declared type, and rustc's usual messages.
    let body = quote_spanned!(span=> async fn __main #generics(#inputs) #output #block);
    let run = if errors.is_empty() {
        let at_output = match output {
            ReturnType::Type(_, ty) => generated(ends(ty).0),
            ReturnType::Default => span,
        };
        let private = options.runtime.private(at_output);
        quote_spanned!(at_output=> #private::main(__flavor, __main()))
    } else {
        quote!(::core::unreachable!())
    };
    quote_spanned! {span=>
        #errors
        #(#attrs)*
        #vis fn #ident() -> ::std::process::ExitCode {
            #body
            let __flavor = #private::Flavor::#flavor;
            #run
        }
    }
}

fn check_worker_threads(options: &Options) -> syn::Result<()> {
    let Some(PreservedStrExpr(count)) = &options.worker_threads else { return Ok(()) };
    if options.flavor == Flavor::CurrentThread {
        let problem = "a `current_thread` runtime has no worker threads";
        return Err(mistake(count, problem, "remove `worker_threads`, or remove `flavor`"));
    }
    if LitInt::from_expr(count).is_ok_and(|count| count.base10_digits() == "0") {
        let help = "remove `worker_threads` to get one for each core";
        return Err(mistake(count, "a runtime needs at least one worker thread", help));
    }
    Ok(())
}

fn check_signature(signature: &Signature) -> syn::Result<()> {
    if signature.asyncness.is_none() {
        let help = format!("write `async fn {}`", signature.ident);
        return Err(mistake(signature.fn_token, "`#[lifespan::main]` needs an `async fn`", help));
    }
    if !signature.inputs.is_empty() {
        let problem = "a `#[lifespan::main]` function takes no arguments";
        return Err(mistake(&signature.inputs, problem, "read them with `std::env::args()`"));
    }
    if !signature.generics.params.is_empty() {
        let problem = "a `#[lifespan::main]` function cannot be generic";
        return Err(mistake(&signature.generics, problem, "call a generic function from it"));
    }
    Ok(())
}
