//! Keys and types that make no sense together on one field.

use proc_macro2::Ident;

use crate::declaration::language::{Choice, Key, Kind, Supplied};
use crate::declaration::model::Field;
use crate::declaration::types;
use crate::errors::{mistake, written};

pub fn check(field: &Field) -> syn::Result<()> {
    check_provider(field)?;
    check_type(field)?;
    check_timeouts(field)?;
    check_repetition(field)?;
    check_blocking(field)
}

fn check_provider(field: &Field) -> syn::Result<()> {
    match field.key_value(Key::With).filter(|_| field.has(Key::Acquire)) {
        Some(with) => Err(mistake(
            &with.word,
            format!(
                "`{}` cannot have both `with` and `acquire`: the provider acquires it",
                field.label()
            ),
            "remove one of them; `release` may stay beside `with`, and then replaces the provider's",
        )),
        None => Ok(()),
    }
}

fn check_type(field: &Field) -> syn::Result<()> {
    let (name, ty) = (field.label(), &field.ty);
    let (problem, help) = match (field.kind, field.optional()) {
        (Kind::Hook, _) if !types::is_unit(ty) => (
            "a `#[hook]` has no value, so its type is `()`".into(),
            format!("write `{name}: ()`, or keep the value in a `#[resource(acquire = ..)]`"),
        ),
        (Kind::Task, Some(_)) => (
            "a `#[task]` has the type `Task`, even when it can be switched off".into(),
            format!("write `{name}: Task`"),
        ),
        (Kind::Resource | Kind::Mount, Some(value))
            if field.has(Key::With) && field.acquires_option() =>
        {
            (
                format!("nothing would ever make `{name}` `None`"),
                format!(
                    "add `when = ..` or `on_error = degrade`, or write `{name}: {}`",
                    written(value)
                ),
            )
        }
        (Kind::Resource | Kind::Mount, None)
            if field.has(Key::When) || field.chooses(Choice::Degrade) =>
        {
            (
                match field.has(Key::When) {
                    true => format!(
                        "`{name}` is absent while `when` is false, so it must be an `Option`"
                    ),
                    false => format!(
                        "`{name}` is absent while it is degraded, so it must be an `Option`"
                    ),
                },
                format!("write `{name}: Option<{}>`; the expression stays as it is", written(ty)),
            )
        }
        _ => return Ok(()),
    };
    Err(mistake(ty, problem, help))
}

fn check_timeouts(field: &Field) -> syn::Result<()> {
    // A resource may have `release_timeout` without `release`: it also bounds helpers and the drop.
    let bounds: &[_] = match field.kind {
        _ if field.has_provider() => &[],
        Kind::Hook if field.has(Key::OnDrain) => &[(Key::Timeout, Key::OnStartup)],
        Kind::Hook => &[(Key::Timeout, Key::OnStartup), (Key::ReleaseTimeout, Key::OnShutdown)],
        Kind::Resource => &[(Key::CheckTimeout, Key::Check)],
        Kind::PerRequest => &[(Key::ReleaseTimeout, Key::Release)],
        _ => &[],
    };
    for &(timeout, bounded) in bounds {
        if let Some(key_value) = field.key_value(timeout).filter(|_| !field.has(bounded)) {
            let help = match bounded {
                Key::OnStartup => "to bound `on_drain` or `on_shutdown`, use `release_timeout`",
                Key::OnShutdown => "to bound `on_startup`, use `timeout`",
                Key::Check => "add `check = ..`; to bound `acquire`, use `timeout`",
                _ => "to bound `acquire`, use `timeout`",
            };
            let problem =
                format!("`{timeout}` bounds `{bounded}`, and `{}` has none", field.label());
            return Err(mistake(&key_value.word, problem, help));
        }
    }
    Ok(())
}

fn check_repetition(field: &Field) -> syn::Result<()> {
    let repeats = [Key::Retry, Key::OnError, Key::Every, Key::At, Key::Workers];
    let repeat = repeats.into_iter().chain(Key::RELOADS).find_map(|key| field.key_value(key));
    if let Some(rebuild) = field.choice(Choice::Rebuild) {
        check_rebuild(field, &rebuild.word)?;
    }
    if let (Some(repeat), Some(taken)) = (repeat, field.listed(Key::Take).first()) {
        let (word, start) = (&repeat.word, field.start().unwrap_or(Key::Run));
        return Err(mistake(
            word,
            format!(
                "`{word}` can evaluate `{start}` more than once, but `{taken}` can be taken only once"
            ),
            format!(
                "remove `{word}`, or remove `take` and share `{taken}`, in a `Mutex` if need be"
            ),
        ));
    }
    Ok(())
}

fn check_rebuild(field: &Field, word: &Ident) -> syn::Result<()> {
    if field.kind == Kind::Task && !field.is_endless_task() {
        let key = field.schedule().map_or(Key::Once, |schedule| schedule.key);
        return Err(mistake(
            word,
            format!(
                "a task with `{key}` is not rebuilt: a run sees the fields as they are when it begins"
            ),
            "remove `on_change = rebuild`",
        ));
    }
    match (field.listed(Key::Take).first(), field.start()) {
        (Some(taken), Some(start)) => Err(mistake(
            word,
            format!(
                "`on_change = rebuild` can evaluate `{start}` more than once, but `{taken}` can be taken only once"
            ),
            format!(
                "write `on_change = keep`, or remove `take` and share `{taken}`, in a `Mutex` if need be"
            ),
        )),
        _ => Ok(()),
    }
}

fn check_blocking(field: &Field) -> syn::Result<()> {
    let is_on_thread = |key: Key| !key.is_setting() && !matches!(key, Key::ReloadOn | Key::Claim);
    let key_values = field.key_values.iter().filter(|key_value| is_on_thread(key_value.key));
    let mut awaits =
        key_values.filter_map(|key_value| Some((&key_value.word, key_value.expression()?.awaits?)));
    match awaits.next().filter(|_| field.has(Key::Blocking)) {
        Some((word, span)) => Err(mistake(
            Ident::new("await", span),
            format!("`{word}` cannot `.await`: under `blocking` it runs on a plain thread"),
            "remove `blocking`, and wrap any slow synchronous call in `tokio::task::spawn_blocking`",
        )),
        None => Ok(()),
    }
}

/// A task that does not watch `stop` is cancelled at the stop. That is impossible for a `blocking`
/// task, and loses data for a task with `take`. A task that is rebuilt is ended through `stop` too.
pub fn check_stop(field: &Field) -> syn::Result<()> {
    if field.kind != Kind::Task || field.uses(Supplied::Stop) || field.schedule().is_some() {
        return Ok(());
    }
    if let Some(blocking) = field.key_value(Key::Blocking) {
        return Err(mistake(
            &blocking.word,
            "a `blocking` task must watch `stop`, because a thread cannot be cancelled",
            "pass `stop` to it, and return once `stop.is_requested()`",
        ));
    }
    if let Some(rebuild) = field.choice(Choice::Rebuild) {
        return Err(mistake(
            &rebuild.word,
            "a task with `on_change = rebuild` must watch `stop`, which tells it to make way for its next run",
            "pass `stop` to it, and return after `stop.await`",
        ));
    }
    match field.listed(Key::Take).first() {
        Some(taken) => Err(mistake(
            taken,
            format!(
                "a task that takes `{taken}` must watch `stop`: cancelling it would lose what `{taken}` still holds"
            ),
            "pass `stop` to it, and finish the remaining work after `stop.await`",
        )),
        None => Ok(()),
    }
}
