//! The typed closure around each of a user's expressions.
//!
//! rustc expands and lowers this code anew after every edit of the user's crate, so it is kept
//! short: whatever can be a function of the runtime is one.

use proc_macro2::{Delimiter, Group, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::Ident;

use super::{Context, Site, literal, number};
use crate::declaration::language::{Key, Kind, Provided};
use crate::declaration::model::{Binding, Code, Ending, Entry, Field, Target, Value};
use crate::runtime::{RuntimePath, ends, generated};
use crate::tokens::{has_question_mark, has_word};

/// The calls that give the field's `Draft` its closures.
pub fn setters(context: &Context, field: &Field) -> impl Iterator<Item = TokenStream> {
    let closure = |key| field.code(key).map(|code| Closure::new(context, field, code));
    let setters = [
        options(context, field),
        field.kind.start().and_then(closure).map(|closure| closure.start()),
        closure(Key::Check).map(|closure| closure.check()),
        closure(field.kind.end()).map(|closure| closure.release()),
    ];
    setters.into_iter().flatten()
}

/// The function of `Glue` that turns a value of the field into what the engine stores.
pub fn erase(field: &Field, from_option: bool, span: Span) -> Ident {
    let function = match (field.is_only_moved(), from_option) {
        (false, false) => "shared",
        (false, true) => "shared_option",
        (true, false) => "moved",
        (true, true) => "moved_option",
    };
    Ident::new(function, span)
}

/// The constant by which a mention names the field's type. The type's own tokens lie at another
/// field, which [`Site`] explains the cost of.
pub fn type_constant(field: &Field, location: Span) -> Ident {
    format_ident!("__type_of_{}", field.name, span = generated(location))
}

/// All the keys that `Options` holds, as one closure.
fn options(context: &Context, field: &Field) -> Option<TokenStream> {
    let first = field.entries.iter().find(|entry| entry.key.is_setting())?;
    let location = Code { tokens: first.word.to_token_stream(), ..Code::default() };
    let all = Closure::new(context, field, &location);
    let (span, glue, private) = (all.span, &all.glue, all.private);
    let value = |entry: &Entry| match &entry.value {
        Value::Code(code) => {
            let one = Closure::new(context, field, code);
            let (bindings, tokens) = (one.bindings(), &code.tokens);
            let (private, convert) = (one.private, Ident::new(entry.key.name(), one.end));
            quote_spanned!(one.span=> { #bindings #private::setting::#convert(#tokens)? })
        }
        Value::Duration(duration) => {
            let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos().into());
            let [seconds, nanoseconds] =
                [seconds, nanoseconds].map(|count| literal(Literal::u64_unsuffixed(count), span));
            quote_spanned!(span=> ::core::time::Duration::new(#seconds, #nanoseconds))
        }
        _ => quote_spanned!(span=> ::core::time::Duration::MAX),
    };
    let when = field.entry(Key::When).map(value).into_iter();
    let settings = Key::SETTINGS.into_iter().filter_map(|key| field.entry(key)).map(|entry| {
        let (name, value) = (Ident::new(entry.key.name(), span), value(entry));
        quote_spanned!(span=> __options.#name = ::core::option::Option::Some(#value);)
    });
    let body = quote_spanned! {span=>
        let mut __options: #private::Options = ::core::default::Default::default();
        #(__options.off = !#when;)*
        if !__options.off { #(#settings)* }
        #glue::ok(__options)
    };
    Some(all.setter("options", false, "shared", body))
}

/// One expression of one field.
///
/// Its first parameter is called `borrowed_fields` because rustc prints that name when a mention
/// escapes into `tokio::spawn`.
struct Closure<'a> {
    context: &'a Context<'a>,
    field: &'a Field,
    code: &'a Code,
    /// At the expression's first token, and at its last, so that errors underline all of it.
    span: Span,
    end: Span,
    private: RuntimePath<'a>,
    glue: Ident,
}

impl<'a> Closure<'a> {
    fn new(context: &'a Context, field: &'a Field, code: &'a Code) -> Self {
        let (first, last) = ends(&code.tokens);
        let (span, end) = (generated(first), generated(last));
        let Site { private, glue, .. } = context.site(first);
        Self { context, field, code, span, end, private, glue }
    }

    fn start(&self) -> TokenStream {
        let Self { field, span, glue, .. } = self;
        let mut body: TokenStream =
            field.relations.takes.iter().map(|&it| self.taken(it)).collect();
        body.extend(self.bindings());
        let erase = match field.kind {
            Kind::Resource | Kind::PerRequest => {
                body.extend(self.acquired());
                erase(field, field.acquires_option(), *span).to_string()
            }
            Kind::Mount => {
                let (child, tokens) = (field.value_type(), &self.code.tokens);
                body.extend(quote_spanned!(*span=> #glue::child::<#child>(#tokens)));
                "mounted".into()
            }
            _ => {
                body.extend(self.unit());
                "unit".into()
            }
        };
        self.setter("start", field.has(Key::Blocking), &erase, body)
    }

    fn check(&self) -> TokenStream {
        let Self { field, span, .. } = self;
        let own = self.code.binding(Target::Own).map(|name| {
            self.borrow(name, field, field.relations.mentions.len(), field.acquires_option())
        });
        let (bindings, value, private) = (self.bindings(), self.evaluated(None), self.private);
        // What is left after a `?` may be ignored. With no `?`, a value is a check that cannot fail.
        let leftover = has_question_mark(&self.code.tokens).then(|| {
            quote_spanned!(*span=> let __value = #private::classify::Leftover::new(&__value).verdict();)
        });
        let result = self.demand("Verdict", "passed");
        let body = quote_spanned!(*span=> #own #bindings let __value = #value; #leftover #result);
        self.setter("check", field.has(Key::Blocking), "unit", body)
    }

    fn release(&self) -> TokenStream {
        let Self { field, span, glue, .. } = self;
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
        let lets = quote_spanned!(*span=> #own let borrowed_fields = __deps; #bindings);
        let (slot, expression) = match field.has(Key::Blocking) {
            true => {
                ("release_blocking", quote_spanned!(*span=> #glue::at_once(|| { #touch #result })))
            }
            false => ("release", quote_spanned!(*span=> async { #touch #result })),
        };
        let slot = Ident::new(slot, *span);
        let block = self.enclose(
            Delimiter::Brace,
            quote_spanned!(*span=> #lets #glue::finish(__args, #expression).await),
        );
        let future =
            self.enclose(Delimiter::Parenthesis, quote_spanned!(*span=> async move #block));
        quote_spanned!(*span=> .#slot(|__deps, mut __args| #glue::release #future))
    }

    /// Sets a closure that fits `Code`. `body` gives a `Result` of what `erase` takes.
    fn setter(&self, slot: &str, blocking: bool, erase: &str, body: TokenStream) -> TokenStream {
        let Self { span, glue, .. } = self;
        let (block, erase) = (self.enclose(Delimiter::Brace, body), Ident::new(erase, *span));
        if blocking {
            let slot = format_ident!("{slot}_blocking", span = *span);
            return quote_spanned! {*span=>
                .#slot(|borrowed_fields, mut __args| #glue::call(#glue::#erase, move || #block))
            };
        }
        let slot = Ident::new(slot, *span);
        let arguments = quote_spanned!(*span=> #glue::#erase, async move #block);
        let arguments = self.enclose(Delimiter::Parenthesis, arguments);
        quote_spanned!(*span=> .#slot(|borrowed_fields, mut __args| #glue::future #arguments))
    }

    /// The `let`s for the earlier fields and the provided names that the expression uses.
    fn bindings(&self) -> TokenStream {
        let (span, fields) = (self.span, &self.context.declaration.fields);
        let bind = |Binding { ident: name, target }: &Binding| {
            let value = match *target {
                Target::Earlier(index) => {
                    let (earlier, mentions) = (&fields[index], &self.field.relations.mentions);
                    let position = mentions.iter().position(|&it| it == index)?;
                    return Some(self.borrow(
                        name,
                        earlier,
                        position,
                        earlier.optional().is_some(),
                    ));
                }
                Target::Provided(Provided::Stop) => {
                    return Some(quote_spanned! {span=>
                        let mut #name = __args.stop(); let _ = &mut #name;
                    });
                }
                Target::Provided(Provided::Cx) => quote_spanned!(span=> &__args.cx()),
                Target::Provided(Provided::App) => {
                    quote_spanned!(span=> __args.app::<Self>(borrowed_fields))
                }
                Target::Provided(Provided::Request) => quote_spanned!(span=> &*__args.request()),
                Target::Provided(Provided::Outcome) => quote_spanned!(span=> __args.outcome()),
                Target::Suggested(index) => {
                    let (name, ty) = (declared_at(name, &fields[index]), &fields[index].ty);
                    return Some(quote_spanned! {span=>
                        let #name = ::core::marker::PhantomData::<#ty>; let _ = #name;
                    });
                }
                Target::Own | Target::Taken(_) => return None,
            };
            Some(quote_spanned!(span=> let #name = #value; let _ = #name;))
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
        let get = Ident::new(if optional { "optional_mention" } else { "mention" }, self.span);
        // On the mention, so that "go to definition" leads from there to the field.
        let ty = type_constant(field, mention.span());
        let position = number(position, self.span);
        quote_spanned! {self.span=>
            let #mention = borrowed_fields.#get(Self::#ty, #position); let _ = #mention;
        }
    }

    fn taken(&self, index: usize) -> TokenStream {
        let Self { span, glue, .. } = self;
        let field = &self.context.declaration.fields[index];
        let (name, ty) = (self.owned_name(Target::Taken(index), field), field.value_type());
        let value = match (field.is_only_moved(), field.optional().is_some()) {
            (false, false) => quote_spanned!(*span=> __args.taken::<#ty>()),
            (false, true) => quote_spanned!(*span=> __args.taken_optional::<#ty>()),
            (true, false) => quote_spanned!(*span=> #glue::unwrap_moved::<#ty>(__args.taken())),
            (true, true) => {
                quote_spanned!(*span=> __args.taken_optional().map(#glue::unwrap_moved::<#ty>))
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
        let ty = self.field.value_type();
        match self.field.acquires_option() {
            true => quote_spanned!(self.span=> ::core::option::Option<#ty>),
            false => ty.to_token_stream(),
        }
    }

    /// The field's value. The type on the `let` guides inference, and unsizes to `Arc<dyn Trait>`.
    fn acquired(&self) -> TokenStream {
        let Self { span, private, glue, .. } = self;
        let (ty, mut value, mut before) =
            (self.own_type(), self.evaluated(Some(self.own_type())), None);
        if self.code.ending == Ending::Await {
            // This call stands in for the expression, so it has its spans, which rustc's
            // suggestions need.
            let (first, last) = ends(&self.code.tokens);
            let (route, awaited) = (Ident::new("__route", first), Ident::new("__awaited", last));
            before = Some(quote_spanned! {*span=>
                let #awaited = #value;
                let #route = #private::classify::Awaited::<#ty, _>::new(&#awaited).route();
            });
            value = quote_spanned!(last=> #route.pass(#awaited).0);
        }
        quote_spanned!(*span=> #before let __value: #ty = #value; #glue::ok(__value))
    }

    fn unit(&self) -> TokenStream {
        let (value, result) = (self.evaluated(None), self.demand("Unit", "done"));
        quote_spanned!(self.span=> let __value = #value; #result)
    }

    /// Shows `__value` to a trait of `expect`. The function and its argument both lie exactly on
    /// the user's expression, so that an error has one underline.
    fn demand(&self, name: &str, function: &str) -> TokenStream {
        let (private, name) = (self.private, Ident::new(name, self.span));
        let (function, value) = (Ident::new(function, self.end), Ident::new("__value", self.end));
        quote_spanned!(self.span=> #private::expect::#name::#function(&#value))
    }

    /// `ty` is the type of its value, unless a trait of `expect` is to judge that.
    fn evaluated(&self, ty: Option<TokenStream>) -> TokenStream {
        let Self { span, private, glue, .. } = self;
        let (value, ty) = (self.reachable(), ty.unwrap_or_else(|| quote_spanned!(*span=> _)));
        if !self.code.bails {
            if !has_word(&value, &|word| word == "return") {
                return value;
            }
            // The first `return` decides what a block gives. If that were the user's, a mistake in
            // it would be reported at everything else.
            return quote_spanned!(*span=> { if false { return #glue::ok::<#ty>(#private::any()); } #value });
        }
        // `bail!` returns its library's own error, unconverted, so it needs a scope to return from.
        let body = quote_spanned!(*span=> { ::core::result::Result::<#ty, _>::Ok(#value) });
        let result = match self.field.has(Key::Blocking) {
            true => quote_spanned!(*span=> (|| #body)()),
            false => quote_spanned!(*span=> async #body.await),
        };
        quote_spanned! {*span=> {
            let __result = #result;
            #private::classify::Thrown::new(&__result).settle();
            __result?
        }}
    }

    /// The `else` keeps the glue after a `loop` or a `todo!()` from being unreachable code.
    fn reachable(&self) -> TokenStream {
        let (private, tokens) = (self.private, &self.code.tokens);
        match self.code.ending {
            Ending::QuestionMark => tokens.clone(),
            _ => quote_spanned!(self.span=> if true { #tokens } else { #private::any() }),
        }
    }

    /// Delimiters at the expression's last token.
    fn enclose(&self, delimiter: Delimiter, tokens: TokenStream) -> Group {
        let mut group = Group::new(delimiter, tokens);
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
