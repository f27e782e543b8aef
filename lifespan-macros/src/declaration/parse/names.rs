//! Finds the names that an expression uses without binding them, by Rust's rules of scope.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Ident, Item, Lit, Macro, Member, Stmt, Token};

use super::macro_names;
use crate::declaration::model::{Ending, Expression, Name};
use crate::tokens::{contains_word, has_symbol};

/// Macros whose arguments are known to be ordinary expressions.
const PLAIN_MACROS: [&str; 15] = [
    "anyhow",
    "assert",
    "assert_eq",
    "assert_ne",
    "bail",
    "dbg",
    "ensure",
    "eprint",
    "eprintln",
    "format",
    "panic",
    "print",
    "println",
    "write",
    "writeln",
];

pub fn scan(tokens: TokenStream, expression: Option<&Expr>) -> Expression {
    let mut scanner = Scanner::default();
    match expression {
        Some(expression) => scanner.visit_expr(expression),
        None => scanner.guess(tokens.clone()),
    }
    // A part such as `config.tls` may not compile outside this expression: a `#[cfg]` can leave it
    // out, and a union's field needs its `unsafe`.
    if has_symbol(&tokens, "#") || contains_word(&tokens, "unsafe") {
        scanner.found.names.iter_mut().for_each(|name| name.part.clear());
    }
    let ending = match expression {
        Some(Expr::Try(_)) => Ending::QuestionMark,
        Some(Expr::Await(_)) => Ending::Await,
        _ => Ending::Other,
    };
    Expression { tokens, ending, ..scanner.found }
}

#[derive(Default)]
struct Scanner {
    found: Expression,
    bound: Vec<Ident>,
    in_async: bool,
    in_unknown_macro: bool,
}

impl Scanner {
    fn note(&mut self, ident: &Ident, is_variable: bool) {
        self.note_part(ident, is_variable, Vec::new());
    }

    fn note_part(&mut self, ident: &Ident, is_variable: bool, part: Vec<Member>) {
        if !self.bound.contains(&ident.unraw()) {
            let is_variable = is_variable && !self.in_unknown_macro;
            let part = if is_variable { part } else { Vec::new() };
            self.found.names.push(Name { ident: ident.clone(), is_variable, part });
        }
    }

    fn guess(&mut self, tokens: TokenStream) {
        for ident in macro_names::in_tokens(tokens) {
            self.note(&ident, false);
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = (self.bound.len(), self.in_async, self.in_unknown_macro);
        visit(self);
        self.bound.truncate(outer.0);
        (_, self.in_async, self.in_unknown_macro) = outer;
    }

    fn macro_arguments(&mut self, arguments: &Punctuated<Expr, Token![,]>) {
        let named = |argument: &Expr| match argument {
            Expr::Assign(assign) => plain_name(&assign.left).map(Ident::unraw),
            _ => None,
        };
        for argument in arguments {
            match argument {
                // `name = value` names an argument; it assigns nothing.
                Expr::Assign(assign) => self.visit_expr(&assign.right),
                Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => {
                    for ident in macro_names::in_format_string(text) {
                        if !arguments.iter().filter_map(named).any(|name| name == ident.unraw()) {
                            self.note(&ident, true);
                        }
                    }
                }
                _ => self.visit_expr(argument),
            }
        }
    }
}

fn plain_name(expression: &Expr) -> Option<&Ident> {
    match expression {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        Expr::Group(group) => plain_name(&group.expr),
        _ => None,
    }
}

/// A name, and the fields that follow it: `config` or `config.db.url`.
fn name_and_part(expression: &Expr) -> Option<(&Ident, Vec<Member>)> {
    let Expr::Field(access) = expression else {
        return Some((plain_name(expression)?, Vec::new()));
    };
    let (name, mut part) = name_and_part(&access.base)?;
    part.push(access.member.clone());
    Some((name, part))
}

impl Visit<'_> for Scanner {
    fn visit_expr(&mut self, expression: &Expr) {
        if let Some((name, part)) = name_and_part(expression) {
            return self.note_part(name, true, part);
        }
        match expression {
            Expr::Call(call) => {
                match plain_name(&call.func) {
                    Some(function) => self.note(function, false),
                    None => self.visit_expr(&call.func),
                }
                call.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            Expr::Await(wait) => {
                self.visit_expr(&wait.base);
                if !self.in_async && !self.in_unknown_macro {
                    self.found.awaits.get_or_insert(wait.await_token.span);
                }
            }
            Expr::Async(block) => self.scoped(|this| {
                this.in_async = true;
                this.visit_block(&block.block);
            }),
            Expr::Closure(closure) => self.scoped(|this| {
                this.in_async |= closure.asyncness.is_some();
                visit::visit_expr_closure(this, closure);
            }),
            Expr::Let(binding) => {
                self.visit_expr(&binding.expr);
                self.visit_pat(&binding.pat);
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr(&branch.cond);
                    this.visit_block(&branch.then_branch);
                });
                branch.else_branch.iter().for_each(|(_, otherwise)| self.visit_expr(otherwise));
            }
            Expr::While(repeat) => self.scoped(|this| visit::visit_expr_while(this, repeat)),
            Expr::ForLoop(repeat) => {
                self.visit_expr(&repeat.expr);
                self.scoped(|this| {
                    this.visit_pat(&repeat.pat);
                    this.visit_block(&repeat.body);
                });
            }
            Expr::Verbatim(tokens) => self.guess(tokens.clone()),
            _ => visit::visit_expr(self, expression),
        }
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.scoped(|this| visit::visit_arm(this, arm));
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.bound.push(pattern.ident.unraw());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_block(&mut self, block: &Block) {
        self.scoped(|this| {
            for statement in &block.stmts {
                if let Stmt::Item(Item::Fn(function)) = statement {
                    this.bound.push(function.sig.ident.unraw());
                }
            }
            visit::visit_block(this, block);
        });
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.visit_pat(&local.pat);
    }

    /// A nested item cannot use the locals around it, unless it is a `macro_rules!`.
    fn visit_item(&mut self, item: &Item) {
        if let Item::Macro(item) = item {
            self.guess(item.mac.tokens.clone());
        }
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_macro(&mut self, call: &Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        self.found.bails |= matches!(name.as_str(), "bail" | "ensure");
        match call.parse_body_with(Punctuated::parse_terminated) {
            _ if matches!(name.as_str(), "stringify" | "cfg" | "concat" | "env") => {}
            Ok(arguments) => self.scoped(|this| {
                this.in_unknown_macro |= !PLAIN_MACROS.contains(&name.as_str());
                this.macro_arguments(&arguments);
            }),
            Err(_) => self.guess(call.tokens.clone()),
        }
    }
}
