//! The macros of lifespan. Depend on `lifespan-runtime`, which re-exports and documents them.

#![forbid(unsafe_code)]

mod declaration;
mod entry_point;
mod errors;
mod extract;
mod fragments;
mod function;
mod handler;
#[cfg(test)]
mod message_tests;
#[cfg(test)]
mod mutation_tests;
mod options;
mod runtime;
mod tokens;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn lifespan(options: TokenStream, item: TokenStream) -> TokenStream {
    declaration::expand(options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    entry_point::expand(options.into(), item.into()).into()
}

#[proc_macro_derive(Extract, attributes(extract))]
pub fn extract(item: TokenStream) -> TokenStream {
    extract::expand(item.into()).into()
}

#[proc_macro_attribute]
pub fn debug_handler(options: TokenStream, item: TokenStream) -> TokenStream {
    handler::expand(options.into(), item.into()).into()
}
