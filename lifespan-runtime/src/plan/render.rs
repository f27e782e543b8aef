//! A plan as text and as Mermaid.

use std::fmt::{self, Write};

use super::{Field, OnChange, Plan, Role};
use crate::report::FieldId;

impl Plan {
    /// The plan as a Mermaid flowchart, with an arrow from each step to those that need it. An arrow
    /// is thick where a replacement causes a rebuild, and dotted where `on_change = keep` stops it.
    pub fn mermaid(&self) -> String {
        // Ids are numbers and names are quoted, because a field may be called `end` or `graph`.
        let mut chart = String::from("flowchart TD\n");
        for (id, field) in self.declared() {
            let (open, close) = match field.role {
                Role::Input => ("([", "])"),
                Role::Task => ("[[", "]]"),
                Role::Hook => ("{{", "}}"),
                Role::PerRequest => ("[/", "/]"),
                _ => ("[", "]"),
            };
            let _ = writeln!(chart, "    n{id}{open}\"{}\"{close}", label(&field.path));
        }
        for (id, field) in self.declared() {
            for need in self.named_needs(field) {
                let _ = writeln!(chart, "    n{need} {} n{id}", self.arrow(need, field));
            }
        }
        chart
    }

    /// Thick where a new value is passed on, and dotted where `keep` stops it.
    fn arrow(&self, need: FieldId, field: &Field) -> &'static str {
        let is_need = |id: &FieldId| self[*id].replaceable && self.field_of(*id) == need;
        match field.keys.on_change.filter(|_| field.mentions.iter().any(is_need)) {
            Some(OnChange::Rebuild) => "==>",
            Some(OnChange::Keep) => "-.->",
            None => "-->",
        }
    }

    fn named_needs(&self, field: &Field) -> Vec<FieldId> {
        let mut needs: Vec<_> = field.needs.iter().map(|need| self.field_of(*need)).collect();
        needs.sort_unstable();
        needs.dedup();
        needs
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.scopes[0].concurrent { " (concurrent)" } else { "" };
        writeln!(f, "{}{order}", self.name())?;
        let widest = |text: fn(&Field) -> &str| {
            self.declared().map(|(_, field)| text(field).chars().count()).max().unwrap_or(0)
        };
        let (paths, attributes) = (widest(|field| &field.path), widest(attribute));
        for (_, field) in self.declared() {
            let mut line = format!("  {:paths$}  {:attributes$}", field.path, attribute(field));
            let needs: Vec<_> =
                self.named_needs(field).into_iter().map(|id| &*self[id].path).collect();
            if !needs.is_empty() {
                write!(line, "  needs {}", needs.join(", "))?;
            }
            let notes = replacing(field);
            if !notes.is_empty() {
                write!(line, "  ({})", notes.join(", "))?;
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Up to version 11, Mermaid reads a label as Markdown, in which `_guard_` is emphasis. That takes an
/// underscore at the end of a word, and a path has nothing else that means anything there.
fn label(path: &str) -> String {
    let escape = |name: &str| {
        let stem = name.trim_end_matches('_');
        format!("{stem}{}", "#95;".repeat(name.len() - stem.len()))
    };
    path.split('.').map(escape).collect::<Vec<_>>().join(".")
}

/// What replaces the field's value, and what a change above it does.
fn replacing(field: &Field) -> Vec<&'static str> {
    let notes = [
        (field.keys.reloads, "reloads"),
        (field.replaceable && field.keys.on_error.is_some(), "heals"),
        (
            field.keys.on_change == Some(OnChange::Rebuild) && !field.keys.reloads,
            "rebuilt on change",
        ),
        (field.keys.on_change == Some(OnChange::Keep), "kept on change"),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}

fn attribute(field: &Field) -> &str {
    match field.role {
        Role::Input => "input",
        Role::Resource => "resource",
        Role::Task => "task",
        Role::Hook => "hook",
        Role::PerRequest => "per_request",
        Role::Mount { .. } | Role::State { .. } => "mount",
    }
}
