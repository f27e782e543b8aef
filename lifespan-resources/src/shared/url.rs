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
    let (path, query) = after_host.split_once('?').unwrap_or((after_host, ""));
    let has_key = |option: &str, keys: &[&str]| keys.iter().any(|key| option.starts_with(key));
    let is_misplaced =
        |option: &str| option.contains('@') && !has_key(option, &["user=", "password=", "pass="]);
    if path.contains('@') || query.split('&').any(is_misplaced) {
        return Err(invalid("it has an `@` after its host; percent-encode that, and the password"));
    }
    // sqlx logs an option that it does not know, with its value.
    if query.split('&').any(|option| has_key(option, &["sslpassword="])) {
        return Err(invalid("`sslpassword` is not supported"));
    }
    url.parse().map_err(invalid)
}

pub(crate) fn invalid(reason: impl Display) -> String {
    format!("the URL is not valid: {reason}")
}
