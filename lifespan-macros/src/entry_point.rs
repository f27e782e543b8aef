//! `#[lifespan::main]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprLit, ItemFn, Lit, LitStr, ReturnType, Signature};

use crate::errors::{Errors, mistake};
use crate::runtime::{Runtime, ends, generated};
use crate::{function, options};

#[derive(Default)]
struct Options {
    runtime: Runtime,
    current_thread: bool,
    workers: Option<Expr>,
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let (function, block) = match function::parse(item.clone()) {
        Ok(function) => function,
        Err(error) => return [error.into_compile_error(), item].into_iter().collect(),
    };
    let mut errors = Errors::default();
    let mut settings = Options::default();
    errors.keep(settings.parse(options));
    errors.keep(check_signature(&function.sig));

    let ItemFn { attrs, vis, sig, .. } = function;
    let Signature { ident, inputs, generics, output, .. } = &sig;
    let span = generated(ident.span());
    let private = settings.runtime.private(span);
    let flavor = match (settings.current_thread, settings.workers) {
        (true, _) => quote!(CurrentThread),
        (false, None) => quote!(MultiThread { workers: ::core::option::Option::None }),
        (false, Some(count)) => {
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
        let private = settings.runtime.private(at_output);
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

impl Options {
    fn parse(&mut self, tokens: TokenStream) -> syn::Result<()> {
        options::parse(tokens, &["flavor", "worker_threads", "crate"], |name, input| {
            match name {
                "flavor" => self.current_thread = is_current_thread(&options::value(input)?)?,
                "worker_threads" => self.workers = Some(options::value(input)?),
                _ => self.runtime = Runtime::parse_option(input)?,
            }
            Ok(())
        })?;
        match &self.workers {
            Some(workers) if self.current_thread => Err(mistake(
                workers,
                "a `current_thread` runtime has no worker threads",
                "remove `worker_threads`, or remove `flavor`",
            )),
            Some(Expr::Lit(ExprLit { lit: Lit::Int(count), .. }))
                if count.base10_digits() == "0" =>
            {
                let help = "remove `worker_threads` to get one for each core";
                Err(mistake(count, "a runtime needs at least one worker thread", help))
            }
            _ => Ok(()),
        }
    }
}

fn is_current_thread(flavor: &LitStr) -> syn::Result<bool> {
    match flavor.value().trim().to_lowercase().replace('-', "_").as_str() {
        "current_thread" => Ok(true),
        "multi_thread" => Ok(false),
        _ => Err(mistake(flavor, "unknown flavor", r#"use "current_thread" or "multi_thread""#)),
    }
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
