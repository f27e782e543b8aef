//! `at` and `zone`. A literal is checked here, and any other value when its task is configured.

use proc_macro2::TokenStream;
use syn::{Ident, Lit};

use crate::declaration::language::Key;
use crate::errors::mistake;

#[cfg(feature = "cron")]
pub fn check(_: &Ident, tokens: &TokenStream, literal: Option<&Lit>, key: Key) -> syn::Result<()> {
    let Some(Lit::Str(text)) = literal else { return Ok(()) };
    let (checked, help) = match key {
        Key::At => (
            lifespan_cron::Pattern::parse(&text.value()).map(drop),
            r#"for example, "0 3 * * *" is 03:00 each day, and "30 9 * * MON-FRI" is 09:30 on weekdays"#,
        ),
        _ => {
            (lifespan_cron::Zone::parse(&text.value()).map(drop), "without `zone`, `at` is in UTC")
        }
    };
    checked.map_err(|problem| mistake(tokens, problem, help))
}

#[cfg(not(feature = "cron"))]
pub fn check(word: &Ident, _: &TokenStream, _: Option<&Lit>, key: Key) -> syn::Result<()> {
    let help = r#"in Cargo.toml, add "cron" to the features of lifespan-runtime"#;
    Err(mistake(word, format!("`{key}` needs the cargo feature `cron`"), help))
}
