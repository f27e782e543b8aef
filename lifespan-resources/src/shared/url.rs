//! Parses a server's URL so that no error shows its password.

use std::fmt::Display;
use std::str::FromStr;

/// Refuses two mistakes that make a client take the password for a host, a database or an option,
/// which it would then name in an error: a missing scheme, and an unescaped `/`, `?` or `#`.
pub(crate) fn parse<T: FromStr<Err: Display>>(url: &str, schemes: &[&str]) -> Result<T, String> {
    let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| schemes.contains(scheme))
    else {
        return Err(invalid(format_args!("it must begin with {}://", schemes.join(":// or "))));
    };
    let after_host = rest.find(['/', '?', '#']).map_or("", |end| &rest[end..]);
    // An option's value may have an `@`, as in `?user=name@server`.
    let mut outside_values = after_host.split('&').filter_map(|part| part.split('=').next());
    if outside_values.any(|part| part.contains('@')) {
        return Err(invalid("it has an `@` after its host; percent-encode the password"));
    }
    url.parse().map_err(invalid)
}

pub(crate) fn invalid(reason: impl Display) -> String {
    format!("the URL is not valid: {reason}")
}
