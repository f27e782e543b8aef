//! Turns nested tables into one graph. Declaration order and `concurrent` differ only in its edges.

use super::{Kind, Node, NodeId, Plan, Role, Scope, ScopeId, Step, Table};

impl Plan {
    pub(crate) fn new(table: Table) -> Self {
        let mut plan =
            Self { nodes: Vec::with_capacity(table.steps.len() + 1), scopes: Vec::new() };
        plan.add_scope(table, None);
        plan
    }

    /// Returns the node that holds the struct.
    fn add_scope(&mut self, table: Table, mount: Option<NodeId>) -> NodeId {
        let Table { type_id, name, concurrent, has_drop, steps, cell, assemble } = table;
        let scope = self.scopes.len();
        self.scopes.push(Scope { type_id, name, concurrent, mount, values: Vec::new() });

        let mut exposed = Vec::with_capacity(steps.len());
        // The last field that stays in line, and the fields since.
        let (mut barrier, mut since_barrier) = (None, Vec::new());
        for step in steps {
            let hidden = step.name.starts_with('_');
            let in_line = !concurrent || hidden || matches!(step.kind, Kind::Hook);
            exposed.push(!hidden && !matches!(step.kind, Kind::Hook | Kind::PerRequest));

            let mut order = Vec::from_iter(barrier);
            if in_line {
                order.append(&mut since_barrier);
            }
            let value = self.add_step(scope, step, order);
            if in_line {
                barrier = Some(value);
            } else {
                since_barrier.push(value);
            }
            self.scopes[scope].values.push(value);
        }

        let fields = self.scopes[scope].values.clone();
        let reachable =
            fields.iter().zip(exposed).filter(|(id, shown)| *shown && !self[**id].taken);
        let needs = reachable.map(|(id, _)| *id).chain(mount).collect();
        self.nodes.push(Node {
            path: mount.map_or(name, |mount| &self[mount].path).to_owned(),
            scope,
            role: Role::State { assemble, has_drop },
            step: Step::with_cell(name, Kind::Resource, cell),
            follows: fields.iter().copied().chain(mount).collect(),
            mentions: fields,
            after: Vec::new(),
            takes: Vec::new(),
            needs,
            taken: false,
            injected: false,
        });
        let state = self.nodes.len() - 1;
        self.scopes[scope].values.push(state);
        state
    }

    /// Returns the node that holds the field's value.
    fn add_step(&mut self, scope: ScopeId, mut step: Step, mut follows: Vec<NodeId>) -> NodeId {
        let Scope { mount, values, .. } = &self.scopes[scope];
        let nodes =
            |fields: &[usize]| fields.iter().map(|field| values[*field]).collect::<Vec<_>>();
        let (mentions, after, takes) = (nodes(step.mentions), nodes(step.after), nodes(step.takes));
        let needs = [&mentions, &after, &takes, mount.as_slice()].concat();
        let path = match mount {
            Some(mount) => format!("{}.{}", self[*mount].path, step.name),
            None => step.name.to_owned(),
        };

        follows.extend(&needs);
        for &taken in &takes {
            self.nodes[taken].taken = true;
            // Whoever only looks at a field does so before it is taken.
            follows
                .extend((taken..self.nodes.len()).filter(|id| self[*id].mentions.contains(&taken)));
        }

        let (role, child) = match std::mem::replace(&mut step.kind, Kind::Resource) {
            Kind::Input => (Role::Input, None),
            Kind::Resource => (Role::Resource, None),
            Kind::Task => (Role::Task, None),
            Kind::Hook => (Role::Hook, None),
            Kind::PerRequest => (Role::PerRequest, None),
            Kind::Mount(table) => (Role::Mount { child: self.scopes.len() }, Some(*table)),
        };
        let id = self.nodes.len();
        self.nodes.push(Node {
            path,
            scope,
            role,
            step,
            mentions,
            after,
            takes,
            needs,
            follows,
            taken: false,
            injected: false,
        });
        child.map_or(id, |table| self.add_scope(table, Some(id)))
    }
}
