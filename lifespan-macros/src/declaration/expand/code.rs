//! The typed glue around a user's expressions.
//!
//! Each becomes a function of its own. As closures in the table they would be checked as one
//! body, in more than linear time, and a type error in one would hide a borrow error in another.

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Ident;

use super::{Context, lint_levels};
use crate::declaration::language::{Key, Kind, Provided};
use crate::declaration::model::{Binding, Code, Entry, Field, Target, Value};
use crate::runtime::{ends, generated};
use crate::tokens::has_question_mark;

pub struct Function {
    pub definition: TokenStream,
    /// The field of `Step` that points to it.
    pub entry: TokenStream,
}

pub fn functions(context: &Context, field: &Field) -> impl Iterator<Item = Function> {
    let glue = |key| {
        let code = field.code(key)?;
        Some(Glue::new(context, field, code.tokens.clone(), code))
    };
    let functions = [
        options(context, field),
        field.kind.start().and_then(glue).map(|glue| glue.start()),
        glue(Key::Check).map(|glue| glue.check()),
        glue(field.kind.end()).map(|glue| glue.release()),
    ];
    functions.into_iter().flatten()
}

/// The function that turns a value of the field into what the engine stores.
pub fn erase(context: &Context, field: &Field, from_option: bool) -> TokenStream {
    let (span, private, ty) = (context.span, &context.private, context.value_type(field));
    let function = match (field.is_only_moved(), from_option) {
        (false, false) => quote_spanned!(span=> shared),
        (false, true) => quote_spanned!(span=> shared_option),
        (true, false) => quote_spanned!(span=> moved),
        (true, true) => quote_spanned!(span=> moved_option),
    };
    quote_spanned!(span=> #private::erase::#function::<#ty>)
}

/// All the keys that `Options` holds, as one function.
fn options(context: &Context, field: &Field) -> Option<Function> {
    let first = field.entries.iter().find(|entry| entry.key.is_setting())?;
    let empty = Code::default();
    let glue = Glue::new(context, field, first.word.to_token_stream(), &empty);
    let Glue { span, private, .. } = &glue;
    let value = |entry: &Entry| match &entry.value {
        Value::Code(code) => {
            let glue = Glue::new(context, field, code.tokens.clone(), code);
            let (bindings, tokens) = (glue.bindings(), &code.tokens);
            let convert = format_ident!("{}", entry.key.name(), span = glue.span);
            quote_spanned!(glue.span=> { #bindings #private::setting::#convert(#tokens)? })
        }
        Value::Duration(duration) => {
            let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos());
            quote_spanned!(*span=> ::core::time::Duration::new(#seconds, #nanoseconds))
        }
        _ => quote_spanned!(*span=> ::core::time::Duration::MAX),
    };
    let when = field
        .entry(Key::When)
        .map(value)
        .map(|when| quote_spanned!(*span=> __options.off = !#when;));
    let settings = Key::SETTINGS.into_iter().filter_map(|key| field.entry(key)).map(|entry| {
        let (name, value) = (Ident::new(entry.key.name(), *span), value(entry));
        quote_spanned!(*span=> __options.#name = ::core::option::Option::Some(#value);)
    });
    let body = quote_spanned! {*span=>
        let mut __options = <#private::Options as ::core::default::Default>::default();
        #when
        if !__options.off { #(#settings)* }
        #private::ok(__options)
    };
    let erase = quote_spanned!(*span=> #private::erase::shared::<#private::Options>);
    Some(glue.code_function("options", false, &erase, &body))
}

/// One expression of one field.
struct Glue<'a> {
    context: &'a Context<'a>,
    field: &'a Field,
    code: &'a Code,
    /// At the expression's first token, and at its last, so that errors underline all of it.
    span: Span,
    end: Span,
    private: TokenStream,
}

impl<'a> Glue<'a> {
    fn new(context: &'a Context, field: &'a Field, location: TokenStream, code: &'a Code) -> Self {
        let (first, last) = ends(location);
        let (span, end) = (generated(first), generated(last));
        let private = context.declaration.options.runtime.private(span);
        Self { context, field, code, span, end, private }
    }

    fn start(&self) -> Function {
        let Self { context, field, span, private, .. } = self;
        let (bindings, tokens) = (self.bindings(), &self.code.tokens);
        let taken = field.relations.takes.iter().map(|&index| self.taken(index));
        let (erase, result) = match field.kind {
            Kind::Resource | Kind::PerRequest => {
                let (ty, value) = (self.own_type(), self.evaluated());
                let value =
                    quote_spanned!(*span=> let __value: #ty = #value; #private::ok(__value));
                (erase(context, field, field.acquires_option()), value)
            }
            Kind::Mount => {
                let child = context.value_type(field);
                let builder = quote_spanned!(*span=> #private::ok(#private::expect::builder::<#child, _>(#tokens)));
                (quote_spanned!(*span=> #private::mount::<#child>), builder)
            }
            _ => (quote_spanned!(*span=> #private::erase::unit), self.unit()),
        };
        let body = quote_spanned!(*span=> #(#taken)* #bindings #result);
        self.code_function("start", field.has(Key::Blocking), &erase, &body)
    }

    fn check(&self) -> Function {
        let Self { field, span, private, .. } = self;
        let tokens = &self.code.tokens;
        let own = self.code.binding(Target::Own).map(|name| {
            self.borrow(name, field, field.relations.mentions.len(), field.acquires_option())
        });
        // What is left after a `?` may be ignored. With no `?`, a value is a check that cannot fail.
        let result = match has_question_mark(tokens) {
            true => {
                let check = self.demand(quote_spanned!(*span=> Checked::new));
                quote_spanned!(self.end=> #check.may_be_ignored())
            }
            false => self.demand(quote_spanned!(*span=> Verdict::passed)),
        };
        let bindings = self.bindings();
        let erase = quote_spanned!(*span=> #private::erase::unit);
        self.code_function(
            "check",
            field.has(Key::Blocking),
            &erase,
            &quote!(#own #bindings #result),
        )
    }

    fn release(&self) -> Function {
        let Self { field, span, private, .. } = self;
        let (mut own, mut touch) = (None, None);
        if field.kind != Kind::Hook {
            let name = self.owned_name(Target::Own, field);
            let get = if field.acquires_option() { "own_optional" } else { "own" };
            let (get, ty) = (Ident::new(get, *span), self.own_type());
            own = Some(quote_spanned!(*span=> let mut #name: #ty = __args.#get();));
            // Captured by `&mut` at least, the value need not be `Sync`.
            touch = Some(quote_spanned!(*span=> let _ = &mut #name;));
        }
        let (bindings, result) = (self.bindings(), self.unit());
        let lets = quote_spanned!(*span=> #own let __deps = __deps; #bindings);
        let (output, body) = if field.has(Key::Blocking) {
            (quote_spanned!(*span=> #private::Fallible<()>), quote!(#lets #touch #result))
        } else {
            let release = quote_spanned!(*span=> async { #touch #result });
            let block = quote_spanned!(*span=> #lets #private::finish(__args, #release).await);
            let block = self.enclose(Delimiter::Brace, block);
            let future =
                self.enclose(Delimiter::Parenthesis, quote_spanned!(*span=> async move #block));
            (
                quote_spanned!(*span=> #private::BoxFuture<'static, ()>),
                quote_spanned!(*span=> ::std::boxed::Box::pin #future),
            )
        };
        let signature = quote_spanned!(*span=> (__deps: #private::Deps, mut __args: #private::Args<'static>) -> #output);
        let kind = quote_spanned!(*span=> Release);
        self.function("release", &kind, field.has(Key::Blocking), &signature, &body)
    }

    /// A function that fits `Code`. `body` gives a `Result` of what `erase` takes.
    fn code_function(
        &self,
        slot: &str,
        blocking: bool,
        erase: &TokenStream,
        body: &TokenStream,
    ) -> Function {
        let Self { span, private, .. } = self;
        let block = self.enclose(Delimiter::Brace, body);
        let (signature, body) = if blocking {
            (
                quote_spanned! {*span=>
                    (__deps: &#private::Deps, mut __args: #private::Args<'static>) -> #private::Output
                },
                quote_spanned!(*span=> #private::call(#erase, move || #block)),
            )
        } else {
            let arguments = quote_spanned!(*span=> #erase, async move #block);
            let arguments = self.enclose(Delimiter::Parenthesis, arguments);
            (
                quote_spanned! {*span=>
                    <'step>(__deps: &'step #private::Deps, mut __args: #private::Args<'step>)
                        -> #private::BoxFuture<'step, #private::Output>
                },
                quote_spanned!(*span=> #private::future #arguments),
            )
        };
        self.function(slot, &quote_spanned!(*span=> Code), blocking, &signature, &body)
    }

    fn function(
        &self,
        slot: &str,
        kind: &TokenStream,
        blocking: bool,
        signature: &TokenStream,
        body: &TokenStream,
    ) -> Function {
        let Self { field, span, private, .. } = self;
        let name = format_ident!("__{}_{}", slot, field.name, span = *span);
        let slot = Ident::new(slot, *span);
        let variant = Ident::new(if blocking { "Blocking" } else { "Async" }, *span);
        let lints = lint_levels(&field.attributes);
        Function {
            definition: quote_spanned!(*span=> #lints fn #name #signature { #body }),
            entry: quote_spanned! {*span=>
                #slot: ::core::option::Option::Some(#private::#kind::#variant(Self::#name))
            },
        }
    }

    /// The `let`s for the earlier fields and the provided names that the expression uses.
    fn bindings(&self) -> TokenStream {
        let span = self.span;
        let bind = |Binding { ident: name, target }: &Binding| match *target {
            Target::Earlier(index) => {
                let earlier = &self.context.declaration.fields[index];
                let position = self.field.relations.mentions.iter().position(|&it| it == index)?;
                Some(self.borrow(name, earlier, position, earlier.optional().is_some()))
            }
            Target::Provided(provided) => {
                let value = match provided {
                    Provided::Cx => quote_spanned!(span=> &__args.cx()),
                    Provided::App => quote_spanned!(span=> __args.app::<Self>(__deps)),
                    Provided::Request => quote_spanned!(span=> &*__args.request()),
                    Provided::Outcome => quote_spanned!(span=> __args.outcome()),
                    Provided::Stop => {
                        return Some(
                            quote_spanned!(span=> let mut #name = __args.stop(); let _ = &mut #name;),
                        );
                    }
                };
                Some(quote_spanned!(span=> let #name = #value; let _ = #name;))
            }
            Target::Own | Target::Taken(_) => None,
        };
        self.code.bindings.iter().filter_map(bind).collect()
    }

    /// The second `let` keeps a name that only looked like a mention from being an unused variable.
    fn borrow(
        &self,
        mention: &Ident,
        field: &Field,
        position: usize,
        optional: bool,
    ) -> TokenStream {
        let (name, ty) = (declared_at(mention, field), self.context.value_type(field));
        let get = Ident::new(if optional { "optional" } else { "get" }, self.span);
        quote_spanned!(self.span=> let #name = __deps.#get::<#ty>(#position); let _ = #name;)
    }

    fn taken(&self, index: usize) -> TokenStream {
        let Self { span, private, .. } = self;
        let field = &self.context.declaration.fields[index];
        let (name, ty) =
            (self.owned_name(Target::Taken(index), field), self.context.value_type(field));
        let value = match (field.is_only_moved(), field.optional().is_some()) {
            (false, false) => quote_spanned!(*span=> __args.taken::<#ty>()),
            (false, true) => quote_spanned!(*span=> __args.taken_optional::<#ty>()),
            (true, false) => quote_spanned!(*span=> #private::unwrap_moved::<#ty>(__args.taken())),
            (true, true) => {
                quote_spanned!(*span=> __args.taken_optional().map(#private::unwrap_moved::<#ty>))
            }
        };
        quote_spanned!(*span=> let mut #name = #value; let _ = &mut #name;)
    }

    /// A value that the expression owns is bound even if it is never mentioned, to be dropped after it.
    fn owned_name(&self, target: Target, field: &Field) -> Ident {
        match self.code.binding(target) {
            Some(mention) => declared_at(mention, field),
            None => format_ident!("__owned_{}", field.name, span = self.span),
        }
    }

    /// What the field's `acquire` gives and its `release` gets.
    fn own_type(&self) -> TokenStream {
        let ty = self.context.value_type(self.field);
        match self.field.acquires_option() {
            true => quote_spanned!(self.span=> ::core::option::Option<#ty>),
            false => ty,
        }
    }

    fn unit(&self) -> TokenStream {
        self.demand(quote_spanned!(self.span=> Unit::done))
    }

    /// Evaluates the expression, and shows its value to a function of `expect`.
    fn demand(&self, function: TokenStream) -> TokenStream {
        let (private, value) = (&self.private, self.evaluated());
        let name = Ident::new("__value", self.end);
        let argument = self.enclose(Delimiter::Parenthesis, quote_spanned!(self.span=> &#name));
        quote_spanned!(self.span=> let __value = #value; #private::expect::#function #argument)
    }

    /// The `else` keeps the glue after a `loop` or a `todo!()` from being unreachable code.
    fn evaluated(&self) -> TokenStream {
        let (private, tokens) = (&self.private, &self.code.tokens);
        quote_spanned!(self.span=> if true { #tokens } else { #private::any() })
    }

    /// Delimiters at the expression's last token.
    fn enclose(&self, delimiter: Delimiter, tokens: impl ToTokens) -> Group {
        let mut group = Group::new(delimiter, tokens.into_token_stream());
        group.set_span(self.end);
        group
    }
}

/// The mention's name and hygiene at the field's location, where "go to definition" should lead.
fn declared_at(mention: &Ident, field: &Field) -> Ident {
    let mut name = mention.clone();
    name.set_span(mention.span().located_at(field.name.span()));
    name
}
