//! What the macro emits for one struct. `C` is a field's code, which the plan only passes on.
#![allow(missing_docs, reason = "only generated code names these")]

/// The fields of one `#[lifespan]` struct, in declaration order.
#[allow(unnameable_types, reason = "only generated code reaches it")]
pub struct Table<C> {
    pub type_id: std::any::TypeId,
    pub name: &'static str,
    pub concurrent: bool,
    /// The struct itself implements `Drop`.
    pub has_drop: bool,
    pub fields: Vec<Declared<C>>,
    /// Builds the struct itself.
    pub code: C,
}

/// Which attribute a field has.
pub enum Kind<C> {
    Input,
    Resource,
    Task,
    Hook,
    Mount(Box<Table<C>>),
    PerRequest,
}

/// One field. All indices are those of earlier fields of the same struct.
pub struct Declared<C> {
    pub name: &'static str,
    pub kind: Kind<C>,
    /// What any of its expressions mention. Its code finds them in this order.
    pub mentions: &'static [usize],
    /// The mentions of the keys that are evaluated once, such as `when`.
    pub fixed: &'static [usize],
    pub after: &'static [usize],
    pub takes: &'static [usize],
    pub keys: Keys,
    pub code: C,
}

/// What a field's keys say without running any code.
#[derive(Clone, Copy, Default)]
pub struct Keys {
    pub on_error: Option<OnError>,
    pub on_change: Option<OnChange>,
    /// It has `reload`, `reload_every` or `reload_on`.
    pub reloads: bool,
    /// It is replaceable and has no `release`, `with` or `cx`, so an equal new value is no change.
    pub plain: bool,
    pub once: bool,
    pub stops_early: bool,
    pub mentions_stop: bool,
    pub mentions_app: bool,
    pub mentions_request: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnError {
    Degrade,
    Restart,
    Skip,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnChange {
    Rebuild,
    Keep,
}

impl<C> Declared<C> {
    /// A field with no keys.
    pub fn new(name: &'static str, kind: Kind<C>, code: C) -> Self {
        let keys = Keys::default();
        Self { name, kind, mentions: &[], fixed: &[], after: &[], takes: &[], keys, code }
    }
}
