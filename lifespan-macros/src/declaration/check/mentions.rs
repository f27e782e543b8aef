//! Decides what each name in an expression stands for, and whether it may be used there.

use syn::Ident;
use syn::ext::IdentExt;

use super::Indices;
use crate::declaration::language::{Choice, Key, Kind, Supplied};
use crate::declaration::model::{Binding, Field, KeyValue, Name, ParsedValue, Target};
use crate::errors::{mistake, nearest};

pub fn resolve(fields: &mut [Field], index: usize, indices: &Indices) -> syn::Result<()> {
    for position in 0..fields[index].key_values.len() {
        let key_value = &fields[index].key_values[position];
        let bindings = Resolver { fields, index, key_value, indices }.bindings()?;
        for binding in &bindings {
            if let Target::Earlier(earlier) = binding.target
                && !fields[index].relations.mentions.contains(&earlier)
            {
                fields[index].relations.mentions.push(earlier);
                fields[earlier].relations.is_mentioned = true;
            }
        }
        if let ParsedValue::Expression(expression) = &mut fields[index].key_values[position].value {
            expression.bindings = bindings;
        }
    }
    Ok(())
}

/// Resolves the names in one expression of the field at `index`.
struct Resolver<'a> {
    fields: &'a [Field],
    index: usize,
    key_value: &'a KeyValue,
    indices: &'a Indices,
}

impl Resolver<'_> {
    fn field(&self) -> &Field {
        &self.fields[self.index]
    }

    fn bindings(&self) -> syn::Result<Vec<Binding>> {
        let mut bindings: Vec<Binding> = Vec::new();
        for name in self.key_value.expression().into_iter().flat_map(|expression| &expression.names)
        {
            let found = match self.target(name)? {
                Some(target) => vec![Binding { ident: name.ident.clone(), target }],
                None => self.suggestions(name),
            };
            for binding in found {
                if bindings.iter().all(|earlier| earlier.target != binding.target) {
                    bindings.push(binding);
                }
            }
        }
        Ok(bindings)
    }

    /// The fields above of which `name` may be the start or a misspelling. This is no error of
    /// ours, because only rustc knows whether the name means something else, such as a function.
    ///
    /// To complete a name, rust-analyzer expands the macro a second time with a marker inserted in
    /// the name, and needs both expansions to match. So "the start" is only the first letter.
    fn suggestions(&self, Name { ident, is_variable, .. }: &Name) -> Vec<Binding> {
        let word = ident.unraw().to_string();
        if !is_variable || word.starts_with(char::is_uppercase) {
            return Vec::new();
        }
        let above: Vec<_> = self.fields[..self.index].iter().map(Field::label).collect();
        let near = nearest(&word, above.iter().map(String::as_str));
        let names =
            || self.key_value.expression().into_iter().flat_map(|expression| &expression.names);
        let is_suggested = |label: &String| {
            (label.chars().next() == word.chars().next() || near == Some(label))
                && names().all(|name| name.ident.unraw() != label)
        };
        let suggested = above.iter().enumerate().filter(|(_, label)| is_suggested(label));
        let binding = |(index, _): (usize, _)| {
            let mut name = self.fields[index].name.clone();
            name.set_span(ident.span());
            Binding { ident: name, target: Target::Suggested(index) }
        };
        suggested.map(binding).collect()
    }

    fn target(&self, Name { ident, is_variable, .. }: &Name) -> syn::Result<Option<Target>> {
        let word = ident.unraw().to_string();
        let as_field = self.indices.get(&word).map(|&found| self.as_field(ident, found));
        let as_supplied = Supplied::named(&word).map(|name| self.as_supplied(ident, name));
        match (as_field, as_supplied) {
            (Some(Ok(_)), Some(Ok(_))) => Err(mistake(
                ident,
                format!(
                    "`{word}` is ambiguous: it is a field, and also a name that `{}` is given",
                    self.key_value.word
                ),
                "rename the field",
            )),
            (Some(Ok(target)), _) | (_, Some(Ok(target))) => Ok(Some(target)),
            (Some(Err(error)), _) | (_, Some(Err(error))) if *is_variable => Err(error),
            (None, None) if word == "self" && *is_variable => Err(mistake(
                ident,
                "there is no `self` here: the struct is still being built",
                "mention a field above by its bare name, as in `config.port`",
            )),
            _ => Ok(None),
        }
    }

    fn as_supplied(&self, ident: &Ident, name: Supplied) -> syn::Result<Target> {
        let (kind, key) = name.home();
        let is_for_provider = name == Supplied::Request && self.key_value.key == Key::With;
        if self.field().kind == kind && (self.key_value.key == key || is_for_provider) {
            return Ok(Target::Supplied(name));
        }
        let help = match (name, self.field().kind, self.key_value.key) {
            (Supplied::Stop, Kind::Resource, Key::Acquire) => {
                "a helper started with `cx.spawn(..)` can wait for `cx.stop()`"
            }
            (Supplied::Stop, ..) => "move work that runs until the stop into a `#[task(run = ..)]`",
            (Supplied::App, ..) => {
                "mention the fields that you need by name; they must be above this one"
            }
            (Supplied::Cx, Kind::Resource, Key::With) => {
                "the provider's own `acquire` is given `cx`"
            }
            (Supplied::Cx, Kind::Task, _) => "start tracked work with `Handle::spawn(&app, ..)`",
            (Supplied::Cx, ..) => "move the helper or the clean-up into a resource's `acquire`",
            (Supplied::Request, Kind::PerRequest, _) => {
                "copy what you need into the value, in `acquire`"
            }
            (Supplied::Request, ..) => {
                "for a value that is made for each request, use `#[per_request]`"
            }
            (Supplied::Outcome, ..) => {
                "remove it here; to commit or roll back with each request, use `#[per_request]`"
            }
        };
        Err(mistake(ident, format!("`{ident}` exists only in `{key}` of a `{kind}`"), help))
    }

    fn as_field(&self, ident: &Ident, found: usize) -> syn::Result<Target> {
        let (field, other) = (self.field(), &self.fields[found]);
        let (own, name, word) = (field.label(), other.label(), &self.key_value.word);
        let (problem, help) = match other.kind {
            _ if found == self.index && matches!(self.key_value.key, Key::Release | Key::Check) => {
                return Ok(Target::Own);
            }
            _ if found == self.index => (
                format!("`{name}` does not exist yet in its own `{word}`"),
                format!("build it from the fields above it; if you mean a function, write `self::{name}`"),
            ),
            Kind::PerRequest if field.kind != Kind::PerRequest => (
                format!("`{name}` exists only during a request, so `{own}` cannot mention it"),
                format!("mention what `{name}` is made from, or extract `{name}` in a handler"),
            ),
            Kind::Hook => (
                format!("`{name}` is a `#[hook]`, which has no value"),
                format!("to run after it, write `after = [{name}]`"),
            ),
            Kind::Task if field.kind != Kind::Task => (
                format!("only a task can mention the task `{name}`: tasks start after all other fields"),
                "for background work that a resource relies on, use `cx.spawn(..)` in its `acquire`".into(),
            ),
            _ if found > self.index => (
                format!("`{name}` is declared below `{own}`, so it does not exist yet"),
                format!("move `{name}` above `{own}`: fields start from the top, and stop from the bottom"),
            ),
            Kind::PerRequest if self.key_value.key.is_setting() => (
                format!("`{name}` exists only during a request, but `{word}` is evaluated at the start"),
                format!("mention what `{name}` is made from"),
            ),
            Kind::PerRequest if !other.has(Key::Shared) && !other.broken => (
                format!("`{own}` cannot mention `{name}`, because a handler may be changing it"),
                format!("add `shared` to `{name}`, which makes it read-only"),
            ),
            _ => return self.as_earlier(ident, found),
        };
        Err(mistake(ident, problem, help))
    }

    fn as_earlier(&self, ident: &Ident, found: usize) -> syn::Result<Target> {
        let Some(taker) = self.fields[found].relations.taken_by else {
            return Ok(Target::Earlier(found));
        };
        let (name, word) = (self.fields[found].label(), &self.key_value.word);
        let (own, taker_name) = (self.field().label(), self.fields[taker].label());
        let copy = format!("copy what you need from `{name}` into a field above `{taker_name}`");
        let problem = if taker == self.index {
            match self.field().start() {
                Some(start) if start != self.key_value.key => {
                    format!("`{word}` cannot mention `{name}`, which is moved into `{start}`")
                }
                _ => return Ok(Target::Taken(found)),
            }
        } else if taker < self.index {
            format!("`{name}` is gone by now: `{taker_name}` took it")
        } else if let Some(reason) = self.outlasts_start() {
            format!("`{own}` could still be using `{name}` after `{taker_name}` takes it: {reason}")
        } else {
            return Ok(Target::Earlier(found));
        };
        Err(mistake(ident, problem, copy))
    }

    /// Why this expression may still borrow what it mentions after its field has started.
    fn outlasts_start(&self) -> Option<&'static str> {
        let field = self.field();
        let mut acquire =
            field.expression(Key::Acquire).into_iter().flat_map(|expression| &expression.names);
        Some(match (field.kind, self.key_value.key) {
            (Kind::Task, _) => "a task runs until the stop",
            (Kind::PerRequest, _) => "it is made in each request",
            (_, Key::Release | Key::OnDrain | Key::OnShutdown) => "this runs at the stop",
            (_, Key::Check) => "`check` runs for every readiness probe",
            (_, Key::ReloadOn) => "the stream of `reload_on` may borrow it",
            _ if field.chooses(Choice::Degrade) => "a degraded resource is acquired again later",
            _ if field.is_replaceable() => "it can be acquired again later",
            _ if field.has(Key::OnChange) => "`on_change` looks at what it mentions again later",
            _ if field.has_provider() => "a provider's helpers keep what `with` mentions",
            _ if acquire.any(|name| name.ident == "cx") => "what is given to `cx` may borrow it",
            _ => return None,
        })
    }
}
