//! A plan as text and as Mermaid.

use std::fmt::{self, Write};

use super::{Node, NodeId, Plan, Role};

impl Plan {
    /// The plan as a Mermaid flowchart, with an arrow from each step to those that need it.
    pub fn mermaid(&self) -> String {
        // Ids are numbers and names are quoted, because a field may be called `end` or `graph`.
        let mut chart = String::from("flowchart TD\n");
        for (id, node) in self.fields() {
            let (open, close) = match node.role {
                Role::Input => ("([", "])"),
                Role::Task => ("[[", "]]"),
                Role::Hook => ("{{", "}}"),
                Role::PerRequest => ("[/", "/]"),
                _ => ("[", "]"),
            };
            let _ = writeln!(chart, "    n{id}{open}\"{}\"{close}", label(&node.path));
        }
        for (id, node) in self.fields() {
            for need in self.named_needs(node) {
                let _ = writeln!(chart, "    n{need} --> n{id}");
            }
        }
        chart
    }

    fn named_needs(&self, node: &Node) -> Vec<NodeId> {
        let mut needs: Vec<_> = node.needs.iter().map(|need| self.field_of(*need)).collect();
        needs.sort_unstable();
        needs.dedup();
        needs
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.scopes[0].concurrent { " (concurrent)" } else { "" };
        writeln!(f, "{}{order}", self.name())?;
        let widest = |text: fn(&Node) -> &str| {
            self.fields().map(|(_, node)| text(node).chars().count()).max().unwrap_or(0)
        };
        let (paths, attributes) = (widest(|node| &node.path), widest(attribute));
        for (_, node) in self.fields() {
            let mut line = format!("  {:paths$}  {:attributes$}", node.path, attribute(node));
            let needs: Vec<_> =
                self.named_needs(node).into_iter().map(|id| &*self[id].path).collect();
            if !needs.is_empty() {
                write!(line, "  needs {}", needs.join(", "))?;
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

fn attribute(node: &Node) -> &str {
    match node.role {
        Role::Input => "input",
        Role::Resource => "resource",
        Role::Task => "task",
        Role::Hook => "hook",
        Role::PerRequest => "per_request",
        Role::Mount { .. } | Role::State { .. } => "mount",
    }
}
