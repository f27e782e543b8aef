//! One `#[lifespan]` struct, as parsing reads it and the checks complete it.

use std::time::Duration;

use heck::ToUpperCamelCase;
use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::{Attribute, Generics, Ident, Member, Type, Visibility};

use super::language::{Choice, Key, Kind, Supplied};
use super::types;
use crate::runtime::RuntimeCrate;

pub struct Declaration {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub generics: Generics,
    pub options: Options,
    pub fields: Vec<Field>,
    /// A `#[cfg]` was decided, so another build may have other fields and keys.
    pub is_conditional: bool,
    /// The error for a field whose attribute is missing or unclear. That field may have been meant
    /// as an input, so the arguments of `builder` are unknown.
    pub unknown_inputs: Option<syn::Error>,
}

impl Declaration {
    /// Whether its module has the router state `Refs`.
    pub fn has_refs(&self) -> bool {
        self.fields.iter().any(|field| field.has(Key::FromRef))
    }
}

#[derive(Default)]
pub struct Options {
    pub concurrent: bool,
    /// The module of extractors. The checks fill in the default name, so that afterwards `None`
    /// means that there is no usable name.
    pub module: Option<Ident>,
    pub runtime: RuntimeCrate,
}

pub struct Field {
    /// Its other attributes, without `#[resource]`, `#[task]` or the like.
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    pub ty: Type,
    pub kind: Kind,
    pub key_values: Vec<KeyValue>,
    /// A mistake in it was reported, so later checks skip it and its expressions are left out.
    pub broken: bool,
    /// A name generated for it is already in use, so it gets no accessor, extractor or `with_*`.
    pub collides: bool,
    pub relations: Relations,
}

/// How a field depends on the others, which are given by their index. The checks fill this in.
#[derive(Default)]
pub struct Relations {
    pub mentions: Vec<usize>,
    pub after: Vec<usize>,
    pub takes: Vec<usize>,
    pub taken_by: Option<usize>,
    pub is_mentioned: bool,
    pub child_checks: Vec<ChildCheck>,
}

/// A mistake that depends on a mounted child's fields, which the macro cannot see. rustc reports
/// `error` if `property` holds for the child.
pub struct ChildCheck {
    pub mount: usize,
    pub property: Property,
    pub error: syn::Error,
}

/// What a struct tells its parent, in a constant of `Lifespan`. It holds if it does for any field,
/// at any depth.
#[derive(Clone, Copy)]
pub enum Property {
    /// [`Field::is_replaceable`]
    Replaceable,
    /// [`Field::reloads_or_restarts`]
    Reloads,
}

/// One `key = value` of a field's attribute.
pub struct KeyValue {
    pub key: Key,
    /// The key as it was written.
    pub word: Ident,
    pub value: ParsedValue,
}

pub enum ParsedValue {
    /// Only the key's presence matters: `blocking`, `once`, `shared` and the like.
    Flag,
    Choice(Choice),
    Fields(Vec<Ident>),
    Duration(Duration),
    /// `timeout = none`.
    Unbounded,
    Expression(Expression),
}

/// A user's expression. It stays tokens, so that a half-typed one reaches the editor.
#[derive(Default)]
pub struct Expression {
    pub tokens: TokenStream,
    /// Every name that it uses and does not itself bind.
    pub names: Vec<Name>,
    /// Its first `.await` outside an async block or closure.
    pub awaits: Option<Span>,
    pub ending: Ending,
    /// It calls `bail!` or `ensure!`.
    pub bails: bool,
    /// What the checks resolved `names` to, each once.
    pub bindings: Vec<Binding>,
}

/// An expression's outermost operation.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    QuestionMark,
    Await,
    #[default]
    Other,
}

pub struct Name {
    pub ident: Ident,
    /// False where it may well be something else: a function, or a word in a macro's own syntax.
    pub is_variable: bool,
    /// `db` and `url` in `config.db.url`. Empty if this use may depend on the whole value.
    pub part: Vec<Member>,
}

pub struct Binding {
    /// The expression's own token. Inside a `macro_rules!`, a `let` with the same name but another
    /// span would be invisible to the expression.
    pub ident: Ident,
    pub target: Target,
}

/// What a name in an expression stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// A field above, which the expression borrows.
    Earlier(usize),
    /// A field above, which `take` moves into the expression.
    Taken(usize),
    /// The field's own value, in its `release` or `check`.
    Own,
    Supplied(Supplied),
    /// A field above that is not mentioned, but is spelt much like an unknown name in the
    /// expression. A placeholder with its name lets rustc suggest it and an editor complete it.
    Suggested(usize),
}

impl Field {
    /// Its name without `r#`.
    pub fn label(&self) -> String {
        self.name.unraw().to_string()
    }

    pub fn extractor_name(&self) -> String {
        self.label().to_upper_camel_case()
    }

    pub fn override_name(&self) -> String {
        format!("with_{}", self.label().trim_start_matches('_'))
    }

    pub fn key_value(&self, key: Key) -> Option<&KeyValue> {
        self.key_values.iter().find(|key_value| key_value.key == key)
    }

    pub fn has(&self, key: Key) -> bool {
        self.key_value(key).is_some()
    }

    pub fn expression(&self, key: Key) -> Option<&Expression> {
        self.key_value(key).and_then(KeyValue::expression)
    }

    pub fn listed(&self, key: Key) -> &[Ident] {
        match self.key_value(key) {
            Some(KeyValue { value: ParsedValue::Fields(names), .. }) => names,
            _ => &[],
        }
    }

    pub fn uses(&self, name: Supplied) -> bool {
        let mut expressions = self.key_values.iter().filter_map(KeyValue::expression);
        expressions.any(|expression| expression.binding(Target::Supplied(name)).is_some())
    }

    /// The key whose expression starts it.
    pub fn start(&self) -> Option<Key> {
        if self.has_provider() { Some(Key::With) } else { self.kind.start() }
    }

    /// Whether it has `with` in place of `acquire`.
    pub fn has_provider(&self) -> bool {
        self.kind != Kind::Mount && self.has(Key::With)
    }

    /// Its `on_error` or `on_change`, if that has the value `choice`.
    pub fn choice(&self, choice: Choice) -> Option<&KeyValue> {
        let mut key_values = self.key_values.iter();
        key_values.find(|it| matches!(it.value, ParsedValue::Choice(chosen) if chosen == choice))
    }

    pub fn chooses(&self, choice: Choice) -> bool {
        self.choice(choice).is_some()
    }

    pub fn reloads(&self) -> bool {
        Key::RELOADS.into_iter().any(|key| self.has(key))
    }

    pub fn reloads_or_restarts(&self) -> bool {
        self.kind == Kind::Resource && (self.reloads() || self.chooses(Choice::Restart))
    }

    /// Whether it is built again when something that it mentions has changed.
    pub fn rebuilds(&self) -> bool {
        self.chooses(Choice::Rebuild) || self.reloads() && !self.chooses(Choice::Keep)
    }

    /// The key that lets its value be replaced while the service runs. A mount without one may
    /// still have a child whose fields do.
    pub fn replaced_through(&self) -> Option<&KeyValue> {
        let mut keys = Key::RELOADS.into_iter().chain([Key::OnError]);
        let key_value = keys.find_map(|key| self.key_value(key)).or(self.choice(Choice::Rebuild));
        key_value.filter(|_| matches!(self.kind, Kind::Resource | Kind::Mount))
    }

    pub fn is_replaceable(&self) -> bool {
        self.replaced_through().is_some()
    }

    /// Whether it is replaceable and only data, so that an equal value can stand in for a new one.
    pub fn is_plain(&self) -> bool {
        let is_closed = self.has(Key::Release) || self.has_provider() || self.uses(Supplied::Cx);
        self.kind == Kind::Resource && self.is_replaceable() && !is_closed
    }

    /// The `every` or `at` of a periodic task.
    pub fn schedule(&self) -> Option<&KeyValue> {
        self.key_value(Key::Every).or(self.key_value(Key::At))
    }

    /// Whether a failed run is only logged, which is the default for `at`.
    pub fn skips(&self) -> bool {
        self.chooses(Choice::Skip) || self.has(Key::At) && !self.has(Key::OnError)
    }

    pub fn is_endless_task(&self) -> bool {
        self.kind == Kind::Task && self.schedule().is_none() && !self.has(Key::Once)
    }

    /// Whether it goes on with what it mentioned at its start. Other fields see the values that are
    /// current each time they run.
    pub fn is_built_from_mentions(&self) -> bool {
        matches!(self.kind, Kind::Resource | Kind::Mount) || self.is_endless_task()
    }

    /// The keys that `on_change` is about: those whose result outlives the values that they mention.
    pub fn lasting_key_values(&self) -> impl Iterator<Item = &KeyValue> {
        let all_last = self.is_built_from_mentions();
        self.key_values.iter().filter(move |it| all_last || self.kind.evaluates_once(it.key))
    }

    /// The `T` of a field that is written `Option<T>`, and so may be absent.
    pub fn optional(&self) -> Option<&Type> {
        types::option_of(&self.ty).filter(|_| self.kind != Kind::PerRequest)
    }

    /// The type of its value while it is present.
    pub fn value_type(&self) -> &Type {
        self.optional().unwrap_or(&self.ty)
    }

    /// Whether its `acquire` gives the `Option<T>` itself. Under `when` or `degrade`, `acquire`
    /// gives a `T`, and the runtime decides whether the field is absent.
    pub fn acquires_option(&self) -> bool {
        self.optional().is_some() && !self.has(Key::When) && !self.chooses(Choice::Degrade)
    }

    /// Whether it is only ever moved, never shared, and so need not be `Sync`.
    pub fn is_only_moved(&self) -> bool {
        self.relations.taken_by.is_some() && !self.relations.is_mentioned
    }

    pub fn has_accessor(&self) -> bool {
        self.has_extractor() && self.kind != Kind::PerRequest
    }

    pub fn has_extractor(&self) -> bool {
        self.kind != Kind::Hook
            && self.relations.taken_by.is_none()
            && !self.collides
            && !self.label().starts_with('_')
    }

    pub fn has_override(&self) -> bool {
        matches!(self.kind, Kind::Resource | Kind::Mount) && !self.collides
    }
}

impl KeyValue {
    pub fn expression(&self) -> Option<&Expression> {
        match &self.value {
            ParsedValue::Expression(expression) => Some(expression),
            _ => None,
        }
    }

    /// The fields above that it borrows, each with the token that names it.
    pub fn mentions(&self) -> impl Iterator<Item = (usize, &Ident)> {
        let bindings = self.expression().into_iter().flat_map(|expression| &expression.bindings);
        bindings.filter_map(|binding| match binding.target {
            Target::Earlier(index) => Some((index, &binding.ident)),
            _ => None,
        })
    }

    /// Its key, and its value too if that is a choice: `on_error = restart`.
    pub fn label(&self) -> String {
        match self.value {
            ParsedValue::Choice(choice) => format!("{} = {choice}", self.word),
            _ => self.word.to_string(),
        }
    }
}

impl Expression {
    pub fn binding(&self, target: Target) -> Option<&Ident> {
        self.bindings.iter().find(|binding| binding.target == target).map(|binding| &binding.ident)
    }
}
