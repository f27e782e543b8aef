//! A struct and everything mounted in it, as one graph of nodes.

mod code;
mod flatten;
mod render;
mod table;

use std::ops::Index;

pub(crate) use self::code::unbox;
pub use self::code::{Args, Code, Given, Options, Output, Release, Value};
pub use self::table::{Kind, Step, Table};
use crate::state::Deps;

/// A node's position in declaration order. Every edge points to a smaller one.
pub(crate) type NodeId = usize;

/// A struct's position in a depth-first walk of the mounts. The root is zero.
pub(crate) type ScopeId = usize;

/// The steps of a lifespan and their dependencies, from `AppState::plan()`. Nothing is started.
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
    pub(crate) nodes: Vec<Node>,
    pub(crate) scopes: Vec<Scope>,
}

/// One struct.
pub(crate) struct Scope {
    #[cfg_attr(not(feature = "actix"), expect(dead_code))]
    pub(crate) type_id: std::any::TypeId,
    pub(crate) name: &'static str,
    pub(crate) concurrent: bool,
    /// The node that opens it, unless it is the root.
    pub(crate) mount: Option<NodeId>,
    /// By field index, the node that holds the field's value; then the one that holds the struct.
    pub(crate) values: Vec<NodeId>,
}

/// `pub` only because `Index` on a public type needs it to be; nothing exports it.
pub struct Node {
    pub(crate) path: String,
    pub(crate) scope: ScopeId,
    pub(crate) role: Role,
    pub(crate) step: Step,
    /// The step's `mentions`, `after` and `takes`, as nodes.
    pub(crate) mentions: Vec<NodeId>,
    pub(crate) after: Vec<NodeId>,
    pub(crate) takes: Vec<NodeId>,
    /// What must stay up for as long as this node does.
    pub(crate) needs: Vec<NodeId>,
    /// What starts before it and is released after it: `needs`, and edges that only keep order.
    pub(crate) follows: Vec<NodeId>,
    pub(crate) taken: bool,
    /// A test has put a fault in place of one of its expressions.
    pub(crate) injected: bool,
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
        assemble: fn(&Deps) -> Value,
        has_drop: bool,
    },
}

impl Plan {
    pub(crate) fn name(&self) -> &'static str {
        self.scopes[0].name
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate()
    }

    /// The nodes that stand for a field which the user wrote.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.iter().filter(|(_, node)| !matches!(node.role, Role::State { .. }))
    }

    #[cfg(feature = "_http")]
    pub(crate) fn has_per_request_fields(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.role, Role::PerRequest))
    }

    /// The node that the user would name for this one: a child's struct is its mount.
    pub(crate) fn field_of(&self, id: NodeId) -> NodeId {
        match self[id].role {
            Role::State { .. } => self.scopes[self[id].scope].mount.unwrap_or(id),
            _ => id,
        }
    }
}

impl Index<NodeId> for Plan {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Node {
    /// Whether taking it down can run the user's code.
    pub(crate) fn has_teardown(&self) -> bool {
        matches!(
            self.role,
            Role::Input | Role::Resource | Role::Hook | Role::State { has_drop: true, .. }
        )
    }

    pub(crate) fn is_lone_shutdown_hook(&self) -> bool {
        matches!(self.role, Role::Hook) && self.step.start.is_none()
    }
}
