//! Turns nested tables into one graph. Declaration order and `concurrent` differ only in its edges.

use super::{Declared, Field, Keys, Kind, OnChange, OnError, Plan, Role, Scope, ScopeId, Table};
use crate::report::FieldId;

impl Plan {
    /// Also gives each field's code, in the plan's order.
    pub(crate) fn new<C>(table: Table<C>) -> (Self, Vec<C>) {
        let plan = Self {
            fields: Vec::with_capacity(table.fields.len() + 1),
            scopes: Vec::new(),
            replaceable: Vec::new(),
        };
        let mut flat = Flattening { plan, code: Vec::new() };
        flat.add_scope(table, None);
        flat.plan.replaceable =
            flat.plan.iter().filter(|(_, it)| it.replaceable).map(|(id, _)| id).collect();
        (flat.plan, flat.code)
    }
}

struct Flattening<C> {
    plan: Plan,
    code: Vec<C>,
}

impl<C> Flattening<C> {
    /// Returns the field that holds the struct.
    fn add_scope(&mut self, table: Table<C>, mount: Option<FieldId>) -> FieldId {
        let Table { type_id, name, concurrent, has_drop, fields, code } = table;
        let scope = self.plan.scopes.len();
        let optional = mount.and_then(|mount| self.plan[mount].optional_in);
        let values = Vec::new();
        self.plan.scopes.push(Scope { type_id, name, concurrent, mount, optional, values });
        let degrades = optional == Some(scope);

        let mut exposed = Vec::with_capacity(fields.len());
        // The last field that keeps its place under `concurrent`, and the fields since.
        let (mut barrier, mut since_barrier) = (None, Vec::new());
        for field in fields {
            let hidden = field.name.starts_with('_');
            let in_line = !concurrent || hidden || matches!(field.kind, Kind::Hook);
            exposed.push(!hidden && !matches!(field.kind, Kind::Hook | Kind::PerRequest));

            let mut order = Vec::from_iter(barrier);
            if in_line {
                order.append(&mut since_barrier);
            }
            let value = self.add_field(scope, field, order);
            if in_line {
                barrier = Some(value);
            } else {
                since_barrier.push(value);
            }
            self.plan.scopes[scope].values.push(value);
        }

        let plan = &mut self.plan;
        let fields = plan.scopes[scope].values.clone();
        let reachable =
            fields.iter().zip(exposed).filter(|(id, shown)| *shown && !plan[**id].taken);
        let needs: Vec<_> = reachable.map(|(id, _)| *id).chain(mount).collect();
        let state = plan.fields.len();
        plan.fields.push(Field {
            path: mount.map_or(name, |mount| &plan[mount].path).to_owned(),
            scope,
            role: Role::State { has_drop },
            keys: Keys { on_error: degrades.then_some(OnError::Degrade), ..Keys::default() },
            follows: fields.iter().copied().chain(mount).collect(),
            mentions: fields,
            fixed: Vec::new(),
            after: Vec::new(),
            takes: Vec::new(),
            optional_in: optional,
            replaceable: degrades || needs.iter().any(|id| plan[*id].replaceable),
            needs,
            taken: false,
        });
        plan.scopes[scope].values.push(state);
        self.code.push(code);
        state
    }

    /// Returns the field that holds its value, which for a mount is the child's struct.
    fn add_field(
        &mut self,
        scope: ScopeId,
        field: Declared<C>,
        mut follows: Vec<FieldId>,
    ) -> FieldId {
        let plan = &mut self.plan;
        let Scope { mount, values, optional, .. } = &plan.scopes[scope];
        let mut optional_in = *optional;
        let [mentions, fixed, after, takes] =
            [field.mentions, field.fixed, field.after, field.takes]
                .map(|indices| indices.iter().map(|index| values[*index]).collect::<Vec<_>>());
        let needs = [&mentions, &after, &takes, mount.as_slice()].concat();
        let path = match mount {
            Some(mount) => format!("{}.{}", plan[*mount].path, field.name),
            None => field.name.to_owned(),
        };

        let id = plan.fields.len();
        follows.extend(&needs);
        for &taken in &takes {
            plan.fields[taken].taken = true;
            // A field that only mentions a value must be up before that value is taken.
            follows.extend((taken..id).filter(|earlier| plan[*earlier].mentions.contains(&taken)));
        }

        let (role, child) = match field.kind {
            Kind::Input => (Role::Input, None),
            Kind::Resource => (Role::Resource, None),
            Kind::Task => (Role::Task, None),
            Kind::Hook => (Role::Hook, None),
            Kind::PerRequest => (Role::PerRequest, None),
            Kind::Mount(table) => (Role::Mount { child: plan.scopes.len() }, Some(*table)),
        };
        let mut keys = field.keys;
        match role {
            // Move `on_error` from the mount to the child's struct, since that is the value which
            // can be absent. `add_scope` sets it there.
            Role::Mount { child } if keys.on_error.take().is_some() => optional_in = Some(child),
            // A task in an optional mount must not stop the whole service.
            Role::Task if optional_in.is_some() && takes.is_empty() => {
                keys.on_error.get_or_insert(OnError::Restart);
            }
            _ => {}
        }
        let has_key =
            keys.reloads || keys.on_error.is_some() || keys.on_change == Some(OnChange::Rebuild);
        let replaceable = has_key && matches!(role, Role::Resource);
        let flat = Field {
            path,
            scope,
            role,
            keys,
            mentions,
            fixed,
            after,
            takes,
            needs,
            follows,
            taken: false,
            optional_in,
            replaceable,
        };
        plan.fields.push(flat);
        self.code.push(field.code);
        child.map_or(id, |table| self.add_scope(table, Some(id)))
    }
}
