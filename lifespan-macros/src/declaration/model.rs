//! One `#[lifespan]` struct, as parsing reads it and the checks complete it.

use std::time::Duration;

use heck::ToUpperCamelCase;
use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::{Attribute, Generics, Ident, Type, Visibility};

use super::language::{Key, Kind, Provided};
use super::types;
use crate::runtime::Runtime;

pub struct Declaration {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub generics: Generics,
    pub options: Options,
    pub fields: Vec<Field>,
    /// Why the arguments of `builder` are unknown: a field that may have been meant as an input.
    pub unknown_inputs: Option<syn::Error>,
}

#[derive(Default)]
pub struct Options {
    pub concurrent: bool,
    /// After the checks, `None` means that no name could be found for it.
    pub module: Option<Ident>,
    pub runtime: Runtime,
}

pub struct Field {
    /// All but the one that gives its kind.
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    pub ty: Type,
    pub kind: Kind,
    pub entries: Vec<Entry>,
    /// It has a mistake, so it gets no code and no further errors.
    pub broken: bool,
    /// One of its generated names is taken, so it gets none.
    pub collides: bool,
    pub relations: Relations,
}

/// What the checks find out about a field and the others, by index.
#[derive(Default)]
pub struct Relations {
    pub mentions: Vec<usize>,
    pub after: Vec<usize>,
    pub takes: Vec<usize>,
    pub taken_by: Option<usize>,
    pub is_mentioned: bool,
}

/// One `key = value` of a field's attribute.
pub struct Entry {
    pub key: Key,
    /// The key as it was written.
    pub word: Ident,
    pub value: Value,
}

pub enum Value {
    /// The key says it all: `blocking`, `once`, and `on_error`, which has one value for each kind.
    Flag,
    Fields(Vec<Ident>),
    Duration(Duration),
    /// `timeout = none`.
    Unbounded,
    Code(Code),
}

/// A user's expression. It stays tokens, so that a half-typed one reaches the editor.
#[derive(Default)]
pub struct Code {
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

/// The last thing that an expression does.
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
}

pub struct Binding {
    /// As the expression wrote it, for its hygiene.
    pub ident: Ident,
    pub target: Target,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Earlier(usize),
    Taken(usize),
    Own,
    Provided(Provided),
    /// Not mentioned, but spelt much like a name that is. With it in scope, rustc suggests it and
    /// an editor completes it.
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

    pub fn entry(&self, key: Key) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub fn has(&self, key: Key) -> bool {
        self.entry(key).is_some()
    }

    pub fn code(&self, key: Key) -> Option<&Code> {
        self.entry(key).and_then(Entry::code)
    }

    pub fn listed(&self, key: Key) -> &[Ident] {
        match self.entry(key) {
            Some(Entry { value: Value::Fields(names), .. }) => names,
            _ => &[],
        }
    }

    pub fn uses(&self, provided: Provided) -> bool {
        let code = self.code(provided.home().1);
        code.is_some_and(|code| code.binding(Target::Provided(provided)).is_some())
    }

    /// The `T` of a field that is written `Option<T>`, and so may be absent.
    pub fn optional(&self) -> Option<&Type> {
        types::option_of(&self.ty).filter(|_| self.kind != Kind::PerRequest)
    }

    /// The type of its value while it is present.
    pub fn value_type(&self) -> &Type {
        self.optional().unwrap_or(&self.ty)
    }

    /// Whether its own expressions deal in `Option<T>`, rather than a key making it absent.
    pub fn acquires_option(&self) -> bool {
        self.optional().is_some() && !self.has(Key::When) && !self.has(Key::OnError)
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

impl Entry {
    pub fn code(&self) -> Option<&Code> {
        match &self.value {
            Value::Code(code) => Some(code),
            _ => None,
        }
    }
}

impl Code {
    pub fn binding(&self, target: Target) -> Option<&Ident> {
        self.bindings.iter().find(|binding| binding.target == target).map(|binding| &binding.ident)
    }
}
