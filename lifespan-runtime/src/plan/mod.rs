//! A struct and everything mounted in it, as one graph of fields.

mod flatten;
mod render;
mod table;

use std::ops::Index;

pub use self::table::{Declared, Keys, Kind, OnChange, OnError, Table};
use crate::report::{FieldId, Status};

/// A struct's position in a depth-first walk of the mounts. The root is zero.
pub(crate) type ScopeId = usize;

/// The fields of a lifespan and their dependencies, from `AppState::plan()`. Nothing is started.
///
/// ```
/// # use lifespan::lifespan;
/// #[lifespan]
/// struct App {
///     #[input]
///     host: String,
///     #[resource(acquire = format!("https://{host}"))]
///     url: String,
/// }
///
/// assert_eq!(App::plan().to_string(), "App\n  host  input\n  url   resource  needs host\n");
/// assert!(App::plan().mermaid().starts_with("flowchart TD"));
/// ```
pub struct Plan {
    pub(crate) fields: Vec<Field>,
    pub(crate) scopes: Vec<Scope>,
    /// The fields that can get a new value while the service runs, in order.
    pub(crate) replaceable: Vec<FieldId>,
}

/// One struct.
pub(crate) struct Scope {
    #[cfg_attr(not(feature = "actix"), expect(dead_code))]
    pub(crate) type_id: std::any::TypeId,
    pub(crate) name: &'static str,
    pub(crate) concurrent: bool,
    /// The field that opens it, unless it is the root.
    pub(crate) mount: Option<FieldId>,
    /// The nearest scope, itself included, whose mount has `on_error = degrade`.
    pub(crate) optional: Option<ScopeId>,
    /// For each of the struct's fields, the id that holds its value; for a mount, that is the
    /// child's struct. The last entry holds this struct itself.
    pub(crate) values: Vec<FieldId>,
}

/// One node of the graph. Every edge points to a field with a smaller id.
///
/// `pub` only because `Index` on a public type needs it to be; nothing exports it.
#[allow(unnameable_types, reason = "no public method takes or gives it")]
pub struct Field {
    pub(crate) path: String,
    pub(crate) scope: ScopeId,
    pub(crate) role: Role,
    pub(crate) keys: Keys,
    pub(crate) mentions: Vec<FieldId>,
    /// The mentions of the keys that are evaluated once.
    pub(crate) fixed: Vec<FieldId>,
    pub(crate) after: Vec<FieldId>,
    pub(crate) takes: Vec<FieldId>,
    /// What must stay up for as long as this field does.
    pub(crate) needs: Vec<FieldId>,
    /// What starts before it and is released after it: `needs`, and edges that only keep order.
    pub(crate) follows: Vec<FieldId>,
    /// A later field has it in `take`.
    pub(crate) taken: bool,
    /// The scope that the parent goes on without if this field fails.
    pub(crate) optional_in: Option<ScopeId>,
    /// A resource with a key that replaces it, or a struct that has such a field.
    pub(crate) replaceable: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Input,
    Resource,
    Task,
    Hook,
    PerRequest,
    /// Evaluates `with`, and so opens the child's scope.
    Mount {
        child: ScopeId,
    },
    /// Comes after a struct's fields, and holds the struct.
    State {
        has_drop: bool,
    },
}

impl Plan {
    pub(crate) fn name(&self) -> &'static str {
        self.scopes[0].name
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (FieldId, &Field)> {
        self.fields.iter().enumerate()
    }

    /// The fields that the user wrote, without those that hold a struct.
    pub(crate) fn declared(&self) -> impl Iterator<Item = (FieldId, &Field)> {
        self.iter().filter(|(_, field)| !matches!(field.role, Role::State { .. }))
    }

    /// By field, its path and whether health shows it.
    pub(crate) fn paths(&self) -> Vec<(String, bool)> {
        let is_shown = |role| !matches!(role, Role::Input | Role::PerRequest | Role::State { .. });
        self.fields.iter().map(|field| (field.path.clone(), is_shown(field.role))).collect()
    }

    /// The field that holds a struct, which comes after that struct's own fields.
    pub(crate) fn state_of(&self, scope: ScopeId) -> FieldId {
        *self.scopes[scope].values.last().expect("every struct has one")
    }

    pub(crate) fn can_reload(&self) -> bool {
        self.fields.iter().any(|field| field.keys.reloads)
    }

    /// Whether requests have per-request values to release, or a generation to pin.
    pub(crate) fn needs_request_scope(&self) -> bool {
        !self.replaceable.is_empty()
            || self.fields.iter().any(|field| matches!(field.role, Role::PerRequest))
    }

    /// The field that the user would name for this one: a child's struct is its mount.
    pub(crate) fn field_of(&self, id: FieldId) -> FieldId {
        match self[id].role {
            Role::State { .. } => self.scopes[self[id].scope].mount.unwrap_or(id),
            _ => id,
        }
    }
}

impl Index<FieldId> for Plan {
    type Output = Field;

    fn index(&self, id: FieldId) -> &Field {
        &self.fields[id]
    }
}

impl Field {
    /// Whether dropping its value can run the user's code.
    pub(crate) fn may_run_user_drop(&self) -> bool {
        matches!(
            self.role,
            Role::Input | Role::Resource | Role::Hook | Role::State { has_drop: true }
        )
    }

    pub(crate) fn degrades(&self) -> bool {
        self.keys.on_error == Some(OnError::Degrade)
    }

    /// Its status while its check fails, or its value is lost.
    pub(crate) fn unwell(&self) -> Status {
        if self.degrades() || self.optional_in.is_some() {
            Status::Degraded
        } else {
            Status::Failing
        }
    }

    pub(crate) fn skips(&self) -> bool {
        self.keys.on_error == Some(OnError::Skip)
    }

    pub(crate) fn restarts(&self) -> bool {
        self.keys.on_error == Some(OnError::Restart)
    }
}
