//! Reads the `key = value` list of a field's attribute.
//!
//! darling converts the values that are not expressions: literals and lists of names. It does not
//! split the list, because it would cut a half-typed expression at any comma, and would print a
//! whole one anew, which loses the grouping of [`fragments`].

use darling::FromMeta;
use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::buffer::Cursor;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, ExprArray, ExprUnary, Ident, Lit, LitInt, Token, UnOp};

use super::{calendar, duration, names};
use crate::declaration::language::{Key, Kind};
use crate::declaration::model::{KeyValue, ParsedValue};
use crate::errors::{mistake, nearest, one_of, written};
use crate::fragments;
use crate::options::Unquoted;
use crate::tokens::{is_symbol, with_contents};

/// Stops at the first mistake, leaving what came before it in `key_values`.
pub fn parse(tokens: TokenStream, kind: Kind, key_values: &mut Vec<KeyValue>) -> syn::Result<()> {
    let list = |input: ParseStream| {
        while !input.is_empty() {
            let (key, word) = key(input, kind)?;
            if let Some(first) = key_values.iter().find(|key_value| key_value.key == key) {
                return Err(repeated(&first.word, &word, key));
            }
            let value = value(input, kind, key, &word)?;
            key_values.push(KeyValue { key, word, value });
            if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                let next: TokenTree = input.parse()?;
                let problem = format!("expected a comma before `{next}`");
                return Err(mistake(next, problem, "keys are separated by commas"));
            }
        }
        Ok(())
    };
    list.parse2(tokens)
}

fn key(input: ParseStream, kind: Kind) -> syn::Result<(Key, Ident)> {
    let ahead = input.fork();
    let word = Ident::parse_any(&ahead).ok();
    let is_key = word.as_ref().is_some_and(|word| {
        Key::named(&word.to_string()).is_some()
            || ahead.is_empty()
            || ahead.peek(Token![=])
            || ahead.peek(Token![,])
    });
    if !is_key {
        let tokens = up_to_next_key(input)?;
        let help = format!("write `{} = ..`", kind.start().map_or("key", Key::name));
        return Err(mistake(tokens, "this expression needs a key", help));
    }
    let word = Ident::parse_any(input)?;
    match Key::named(&word.to_string()) {
        Some(key) if kind.keys().contains(&key) => Ok((key, word)),
        Some(key) => Err(misplaced(&word, key, kind)),
        None => {
            let spellings = kind.keys().iter().flat_map(|key| key.spellings());
            let typed = word.to_string();
            let help = match kind.synonym(&typed).map(Key::name).or(nearest(&typed, spellings)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("`{kind}` takes {}", one_of(kind.keys())),
            };
            Err(mistake(&word, format!("unknown key `{word}`"), help))
        }
    }
}

fn misplaced(word: &Ident, key: Key, kind: Kind) -> syn::Error {
    let help = match (kind, key) {
        (_, Key::Acquire | Key::Run | Key::OnStartup | Key::With) => {
            format!("a `{kind}` starts with `{} = ..`", kind.start().unwrap_or(key))
        }
        (Kind::Hook | Kind::Resource | Kind::PerRequest, Key::Release | Key::OnShutdown) => {
            format!("a `{kind}` ends with `{} = ..`", kind.end())
        }
        (Kind::Task, Key::Release | Key::OnShutdown) => {
            "clean up inside `run`, after `stop.await`".into()
        }
        (Kind::Task, Key::Retry) => {
            "to run it again after a failure, use `on_error = restart`".into()
        }
        (Kind::Task, Key::OnDrain) => "to end it when the listeners close, use `stop_early`".into(),
        (Kind::Task, Key::Reload | Key::ReloadEvery | Key::ReloadOn) => {
            "to run it again when a field that it mentions is replaced, use `on_change = rebuild`"
                .into()
        }
        (Kind::PerRequest, Key::OnChange | Key::Reload | Key::ReloadEvery | Key::ReloadOn) => {
            "remove it; each request makes the value from the fields as they are then".into()
        }
        (Kind::PerRequest, Key::FromRef) => {
            "`FromRef` sees no request; take the field's extractor in the handler".into()
        }
        (Kind::Mount, Key::FromRef) => "put `from_ref` on the child's own fields".into(),
        (Kind::Resource, Key::Shared) => "remove it; every resource is shared".into(),
        (Kind::Mount, _) => "the child's own fields say how each is started and released".into(),
        _ => {
            let homes = Kind::ALL.into_iter().filter(|kind| kind.keys().contains(&key));
            format!("remove it; it belongs on a {}", one_of(homes))
        }
    };
    mistake(word, format!("a `{kind}` has no `{word}`"), help)
}

fn repeated(first: &Ident, second: &Ident, key: Key) -> syn::Error {
    let problem = if first == second {
        format!("`{second}` is given twice")
    } else {
        format!("`{second}` is another name for `{first}`, which is already given")
    };
    let help = match key {
        Key::Take | Key::After => "put all the names in one list",
        Key::Release | Key::Check | Key::Run | Key::OnStartup | Key::OnDrain | Key::OnShutdown => {
            "keep one; to do two things, write a block: `{ first; second }`"
        }
        _ => "remove one of them",
    };
    mistake(second, problem, help)
}

fn value(input: ParseStream, kind: Kind, key: Key, word: &Ident) -> syn::Result<ParsedValue> {
    let is_assigned = input.parse::<Option<Token![=]>>()?.is_some();
    if matches!(
        key,
        Key::Blocking | Key::Once | Key::StopEarly | Key::Reload | Key::Shared | Key::FromRef
    ) {
        if is_assigned {
            let help = match key {
                Key::Reload => {
                    "write `reload` alone, `reload_every = \"10m\"` or `reload_on = stream`".into()
                }
                _ => format!("write `{word}` alone, or leave it out"),
            };
            return Err(mistake(word, format!("`{word}` takes no value"), help));
        }
        return Ok(ParsedValue::Flag);
    }
    if !is_assigned || input.is_empty() || input.peek(Token![,]) {
        let example = match key {
            Key::OnError | Key::OnChange => format!("{key} = {}", kind.choices(key)[0]),
            Key::With if kind != Kind::Mount => "with = postgres(url)".to_owned(),
            _ => key.example().to_owned(),
        };
        let problem = format!("`{word}` needs `=` and a value");
        return Err(mistake(word, problem, format!("for example, `{example}`")));
    }

    let (tokens, expression) = expression(input)?;
    let literal = expression.as_ref().and_then(|value| Lit::from_expr(value).ok());
    match key {
        Key::OnError | Key::OnChange => return choice(&tokens, kind, key),
        Key::Take | Key::After => return fields(&tokens, expression.as_ref(), key),
        Key::Timeout
        | Key::ReleaseTimeout
        | Key::CheckTimeout
        | Key::Every
        | Key::FirstAfter
        | Key::Jitter
        | Key::ReloadEvery => {
            if let Some(value) = duration::parse(&tokens, literal.as_ref(), key)? {
                return Ok(value);
            }
        }
        Key::At | Key::Zone => calendar::check(word, &tokens, literal.as_ref(), key)?,
        Key::Retry | Key::Workers => check_count(&tokens, expression.as_ref(), key)?,
        _ => {}
    }
    Ok(ParsedValue::Expression(names::scan(
        fragments::protect_top_level(tokens),
        expression.as_ref(),
    )))
}

/// The tokens of a value, and their syntax tree unless they are half typed.
fn expression(input: ParseStream) -> syn::Result<(TokenStream, Option<Expr>)> {
    let ahead = input.fork();
    let expression = ahead.parse::<Expr>().ok();
    if expression.is_some() && (ahead.is_empty() || ahead.peek(Token![,]) || is_key(ahead.cursor()))
    {
        let end = ahead.cursor();
        return Ok((tokens_until(input, |cursor| cursor >= end)?, expression));
    }
    let tokens = up_to_next_key(input)?;
    let tokens = finish_dots(tokens.clone()).unwrap_or(tokens);
    Ok((tokens.clone(), syn::parse2(tokens).ok()))
}

/// Puts a field that does not exist after each dangling `.`. Otherwise rustc would report the dot,
/// then read `config.` as `config` and report its type too. This way it reports one unknown field,
/// and lists the fields that could follow.
///
/// `None` if no dot dangles. Brackets without one are not rebuilt, for the sake of [`fragments`].
fn finish_dots(tokens: TokenStream) -> Option<TokenStream> {
    let (mut finished, mut changed) = (Vec::new(), false);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        if let TokenTree::Group(group) = &token
            && let Some(contents) = finish_dots(group.stream())
        {
            (token, changed) = (with_contents(group, contents), true);
        }
        let dangles = is_symbol(Some(&token), ".")
            && !is_symbol(finished.last(), ".")
            && (tokens.peek().is_none() || is_symbol(tokens.peek(), ",;"));
        let missing = dangles.then(|| Ident::new("__unfinished", token.span()).into());
        changed |= dangles;
        finished.push(token);
        finished.extend(missing);
    }
    changed.then(|| finished.into_iter().collect())
}

fn up_to_next_key(input: ParseStream) -> syn::Result<TokenStream> {
    let first = tokens_until(input, |cursor| {
        cursor
            .punct()
            .is_some_and(|(punct, rest)| punct.as_char() == ',' && (rest.eof() || is_key(rest)))
    })?;
    if first.is_empty() { Ok(input.parse::<TokenTree>()?.into()) } else { Ok(first) }
}

fn tokens_until<'a>(
    input: ParseStream<'a>,
    is_end: impl Fn(Cursor<'a>) -> bool,
) -> syn::Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() && !is_end(input.cursor()) {
        input.parse::<TokenTree>()?.to_tokens(&mut tokens);
    }
    Ok(tokens)
}

fn is_key(cursor: Cursor) -> bool {
    let Some((word, rest)) = cursor.ident() else { return false };
    let follows = |(punct, _): (proc_macro2::Punct, _)| {
        punct.as_char() == ',' || punct.as_char() == '=' && punct.spacing() == Spacing::Alone
    };
    Key::named(&word.to_string()).is_some() && (rest.eof() || rest.punct().is_some_and(follows))
}

fn ungrouped(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => ungrouped(&group.expr),
        _ => expression,
    }
}

fn choice(tokens: &TokenStream, kind: Kind, key: Key) -> syn::Result<ParsedValue> {
    let (typed, choices) = (tokens.to_string(), kind.choices(key));
    let typed = typed.trim_matches('"').trim();
    if let Some(choice) = choices.iter().find(|it| typed.eq_ignore_ascii_case(&it.to_string())) {
        return Ok(ParsedValue::Choice(*choice));
    }
    let help = match (key, kind) {
        (Key::OnError, Kind::Task) => {
            "`restart` runs it again, and `skip` waits for the next run of `every` or `at`"
        }
        (Key::OnError, Kind::Mount) => {
            "`degrade` goes on without the child; its own fields say what restarts\n\
             to try again before failing, use `retry = 3`"
        }
        (Key::OnError, _) => {
            "`degrade` goes on without it, and `restart` acquires it again when it is lost\n\
             to try again before failing, use `retry = 3`"
        }
        (_, Kind::Mount) => {
            "a child starts once; to follow a change, move the field that changes into the child"
        }
        (_, Kind::Hook) => "a hook runs once; to repeat work after a change, use a `#[resource]`",
        _ => "`rebuild` builds it again when what it mentions has changed, and `keep` does not",
    };
    Err(mistake(tokens, format!("`{key}` of a `{kind}` can only be {}", one_of(choices)), help))
}

fn fields(tokens: &TokenStream, expression: Option<&Expr>, key: Key) -> syn::Result<ParsedValue> {
    let name = |expression: &Expr| Unquoted::<Ident>::from_expr(expression).ok().map(|name| name.0);
    let problem = format!("`{key}` is a list of field names");
    let Some(Ok(Unquoted(list))) = expression.map(Unquoted::<ExprArray>::from_expr) else {
        let example = expression.and_then(name).map_or("field".into(), |name| name.to_string());
        return Err(mistake(tokens, problem, format!("write `{key} = [{example}]`")));
    };
    let names = list.elems.iter().map(|element| {
        name(element).ok_or_else(|| {
            mistake(element, &problem, format!("write the bare name, as in `{}`", key.example()))
        })
    });
    names.collect::<syn::Result<_>>().map(ParsedValue::Fields)
}

fn check_count(tokens: &TokenStream, expression: Option<&Expr>, key: Key) -> syn::Result<()> {
    let Some(expression) = expression.map(ungrouped) else { return Ok(()) };
    let is_negative = matches!(expression, Expr::Unary(ExprUnary { op: UnOp::Neg(_), .. }));
    let is_zero = LitInt::from_expr(expression).is_ok_and(|count| count.base10_digits() == "0");
    match key {
        Key::Workers if is_negative || is_zero => Err(mistake(
            tokens,
            "a task needs at least one worker",
            "to switch it off, use `when = ..`",
        )),
        _ if is_negative => Err(mistake(
            tokens,
            format!(
                "`retry` counts further attempts, so it cannot be `{}`",
                written(tokens).replace(' ', "")
            ),
            "to keep trying in the background, use `on_error = degrade`",
        )),
        _ => Ok(()),
    }
}
