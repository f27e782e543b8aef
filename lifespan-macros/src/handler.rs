//! `#[lifespan::debug_handler]`: checks each of axum's requirements on a handler separately, so
//! that the error points at the argument or the output that fails one.

use darling::FromMeta;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    FnArg, GenericArgument, Ident, ItemFn, PathArguments, PathSegment, ReturnType, Signature, Type,
};

use crate::errors::{Errors, mistake};
use crate::function;
use crate::options::{self, MacroOptions, Unquoted};
use crate::runtime::{RuntimeCrate, ends, generated};
use crate::tokens::{bare, contains_word};

/// axum implements `Handler` for functions of up to this many arguments.
const MOST_ARGUMENTS: usize = 16;

#[derive(Default, FromMeta)]
#[darling(default)]
struct Options {
    state: Option<Unquoted<Type>>,
    #[darling(rename = "crate")]
    runtime: RuntimeCrate,
}

impl MacroOptions for Options {
    const EXAMPLES: &[&str] = &["state = Link<AppState>", RuntimeCrate::EXAMPLE];
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let checks = function::parse(item.clone()).and_then(|(function, _)| checks(options, &function));
    let checks = checks.unwrap_or_else(syn::Error::into_compile_error);
    quote!(#item #checks)
}

fn checks(options: TokenStream, function: &ItemFn) -> syn::Result<TokenStream> {
    let mut errors = Errors::default();
    let Options { state, runtime } = options::parse(options, &mut errors);
    if !errors.is_empty() {
        return Ok(errors.into_token_stream());
    }
    let state = state.map(|Unquoted(state)| state);
    let signature = &function.sig;
    let arguments = arguments(signature)?;
    let extractors = without_next(&arguments)?;

    let span = generated(signature.ident.span());
    let private = runtime.private(span);
    let named = extractors.iter().find_map(|ty| state_of(ty));
    let router_state = match (&state, named) {
        (Some(state), _) => quote_spanned!(span=> #private::handler::State::<#state>::new()),
        (_, Some(named)) => quote_spanned!(span=> #private::handler::Named::<#named>::TYPE.state()),
        _ => quote_spanned!(span=> #private::handler::Part.state()),
    };
    let owners = extractors
        .iter()
        .map(|ty| quote_spanned!(span=> .or(__state.argument::<#ty, _>(&__state).owner())));
    let extractors = extractors.iter().enumerate().map(|(position, ty)| {
        let method = if position + 1 == extractors.len() { "last" } else { "leading" };
        // rustc reports a failed bound at the method's name, so give that the span of the type.
        let at = generated(last_segment(ty).map_or(ends(ty).0, |segment| segment.ident.span()));
        let (method, provided) = (Ident::new(method, at), Ident::new("provided", at));
        // Unless the state is given, rustc infers what each argument needs of it, such as the `Key`
        // of a cookie jar. The struct of the handler's own extractors must then provide that.
        let needed = state.as_ref().or(state_of(ty));
        let needed = needed.map_or_else(|| quote!(_), ToTokens::to_token_stream);
        let argument = quote_spanned! {span=>
            let __needed = #private::handler::State::<#needed>::new();
            let __argument = __state.argument::<#ty, _>(&__needed);
        };
        let inferred = state.is_none().then(|| {
            quote_spanned!(at=> __owner.guess(&__needed).settle(); __owner.needs(&__needed).#provided();)
        });
        quote_spanned!(at=> #argument __argument.#method(); #inferred)
    });
    let name = &signature.ident;
    let owner = contains_word(signature, "Self").then(|| quote_spanned!(span=> Self::));
    let values = arguments.iter().map(|_| quote_spanned!(span=> #private::any()));
    let response = match &signature.output {
        ReturnType::Type(_, ty) if !contains_word(ty, "impl") => {
            Some(quote_spanned!(span=> #private::handler::response::<#ty>();))
        }
        _ => None,
    };
    let check = format_ident!("__lifespan_check_{}", name, span = span);
    let lifetimes = &signature.generics;
    let conditions = function.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    Ok(quote_spanned! {span=>
        #(#conditions)*
        fn #check #lifetimes() {
            let __state = #router_state;
            let __owner = #private::handler::NoOwningStruct #(#owners)*;
            #(#extractors)*
            #response
            #private::handler::future(#owner #name(#(#values),*));
        }
    })
}

fn arguments(signature: &Signature) -> syn::Result<Vec<&Type>> {
    if signature.asyncness.is_none() && !contains_word(&signature.output, "Future") {
        let help = format!("write `async fn {}`", signature.ident);
        return Err(mistake(signature.fn_token, "a handler must be async", help));
    }
    let generics = &signature.generics;
    if generics.type_params().next().is_some() || generics.const_params().next().is_some() {
        let problem = "`debug_handler` cannot check a generic function";
        return Err(mistake(generics, problem, "write the concrete types while you debug it"));
    }
    if let Some(extra) = signature.inputs.iter().nth(MOST_ARGUMENTS) {
        let problem = format!("a handler takes at most {MOST_ARGUMENTS} arguments");
        let help = "group some in a struct with `#[derive(lifespan::Extract)]`";
        return Err(mistake(extra, problem, help));
    }
    let types = signature.inputs.iter().map(|argument| match argument {
        FnArg::Typed(argument) => match bare(&argument.ty) {
            ty @ Type::Reference(_) => Err(mistake(
                ty,
                "a handler cannot take a reference",
                "take the field's extractor, such as `app_state::Db<'_>`, which derefs to it",
            )),
            ty => Ok(ty),
        },
        FnArg::Receiver(receiver) => Err(mistake(
            receiver,
            "a handler cannot take `self`",
            "take the whole state as `app: Handle<'_, Self>`",
        )),
    });
    types.collect()
}

/// Middleware ends in `Next`, which is not an extractor.
fn without_next<'a>(arguments: &'a [&'a Type]) -> syn::Result<&'a [&'a Type]> {
    let is_next = |ty: &&Type| last_segment(ty).is_some_and(|segment| segment.ident == "Next");
    let help = "end the arguments with `request: Request, next: Next`";
    match arguments.iter().position(is_next) {
        None => Ok(arguments),
        Some(0) if arguments.len() == 1 => {
            Err(mistake(arguments[0], "middleware must take the request", help))
        }
        Some(position) if position + 1 == arguments.len() => Ok(&arguments[..position]),
        Some(position) => {
            Err(mistake(arguments[position], "`Next` must be the last argument", help))
        }
    }
}

/// The `T` of `State<T>`.
fn state_of(ty: &Type) -> Option<&Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == "State")?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(state) => Some(state),
        _ => None,
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}
