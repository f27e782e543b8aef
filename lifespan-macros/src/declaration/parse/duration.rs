//! Durations that are known at compile time.

use std::time::Duration;

use proc_macro2::TokenStream;
use syn::Lit;

use crate::declaration::language::Key;
use crate::declaration::model::ParsedValue;
use crate::errors::mistake;

const FORMS: &str = r#"write a number and a unit, as in "500ms", "30s", "1m 30s" or "2h""#;

/// `None` for an expression, which is evaluated just before its field starts.
pub fn parse(
    tokens: &TokenStream,
    literal: Option<&Lit>,
    key: Key,
) -> syn::Result<Option<ParsedValue>> {
    let text = match literal {
        Some(Lit::Str(text)) => text.value(),
        Some(Lit::Int(number)) => {
            return Err(unquoted(tokens, number.base10_digits(), number.suffix()));
        }
        Some(Lit::Float(number)) => {
            return Err(unquoted(tokens, number.base10_digits(), number.suffix()));
        }
        _ if matches!(tokens.to_string().as_str(), "none" | "None") => "none".to_owned(),
        _ => return Ok(None),
    };
    // In lower case, `1M` is a minute; humantime would read it as a month.
    let normal = text.trim().to_lowercase();
    let duration = match normal.as_str() {
        "none" => None,
        _ => Some(humantime::parse_duration(&normal).map_err(|error| {
            let or_at = if key == Key::Every && text.parse::<f64>().is_err() {
                "\nfor times of day, use `at`"
            } else {
                ""
            };
            let problem = format!("{text:?} is not a duration: {}", reason(&error));
            mistake(tokens, problem, format!("{FORMS}{or_at}"))
        })?),
    };
    match (key, duration) {
        (Key::Every, None | Some(Duration::ZERO)) => Err(mistake(
            tokens,
            "`every` needs an interval above zero",
            "for a task that runs all the time, remove `every` and loop inside `run`",
        )),
        (Key::ReloadEvery, None | Some(Duration::ZERO)) => Err(mistake(
            tokens,
            "`reload_every` needs an interval above zero",
            "for a field that is reloaded only on request, write `reload`",
        )),
        (Key::FirstAfter | Key::Jitter, _) => {
            Ok(Some(ParsedValue::Duration(duration.unwrap_or_default())))
        }
        (_, Some(Duration::ZERO)) => Err(mistake(
            tokens,
            format!("a `{key}` of zero would always expire"),
            format!("to lift the bound, write `{key} = none`"),
        )),
        (_, Some(duration)) => Ok(Some(ParsedValue::Duration(duration))),
        (_, None) => Ok(Some(ParsedValue::Unbounded)),
    }
}

fn unquoted(tokens: &TokenStream, number: &str, suffix: &str) -> syn::Error {
    let unit = if humantime::parse_duration(&format!("1{suffix}")).is_ok() { suffix } else { "s" };
    let help = format!("write `\"{number}{unit}\"`, or an expression that gives a `Duration`");
    mistake(tokens, "a duration is a string with a unit", help)
}

fn reason(error: &humantime::DurationError) -> String {
    use humantime::DurationError::{Empty, NumberOverflow, UnknownUnit};
    match error {
        UnknownUnit { unit, .. } if unit.is_empty() => "it has no unit".into(),
        UnknownUnit { unit, .. } => format!("`{unit}` is not a unit"),
        NumberOverflow => "it is out of range".into(),
        Empty => "it is empty".into(),
        _ => "a number is missing".into(),
    }
}
