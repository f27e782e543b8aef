//! The typed closure around each of a user's expressions.
//!
//! rustc expands and lowers this code anew after every edit of the user's crate, so it is kept
//! short: whatever can be a function of the runtime is one.

use proc_macro2::{Delimiter, Group, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::Ident;

use super::{Expander, NamesAtField, lint_levels, literal, number};
use crate::declaration::language::{Key, Kind, Supplied};
use crate::declaration::model::{
    Binding, Ending, Expression, Field, KeyValue, ParsedValue, Target,
};
use crate::runtime::{RuntimePath, ends, generated};
use crate::tokens::{contains_word, has_symbol};

/// The calls that give the field's `Draft` its closures.
pub fn setters(expander: &Expander, field: &Field) -> impl Iterator<Item = TokenStream> {
    let closure =
        |key| field.expression(key).map(|expression| Closure::new(expander, field, expression));
    let setters = [
        options(expander, field),
        field.start().and_then(closure).map(|closure| match field.has_provider() {
            true => closure.provided(),
            false => closure.start(),
        }),
        // After the provider, whose check and release they replace.
        closure(Key::Check).map(|closure| closure.check()),
        closure(field.kind.end()).map(|closure| closure.release()),
        closure(Key::ReloadOn).map(|closure| closure.reload_on()),
        closure(Key::Claim).map(|closure| closure.claim()),
        closure(Key::OnDrain).map(|closure| closure.drain()),
    ];
    setters.into_iter().flatten()
}

/// The function that holds the expression of `with`. The field's `Draft` needs the provider's type,
/// which only that expression tells, and its closures can capture nothing, so each calls this.
pub fn provider_function(expander: &Expander, field: &Field) -> Option<TokenStream> {
    let expression = field.expression(Key::With).filter(|_| field.has_provider())?;
    Some(Closure::new(expander, field, expression).provider_function())
}

/// The function of `Glue` that turns a value of the field into what the engine stores.
pub fn erase(field: &Field, from_option: bool, span: Span) -> Ident {
    let function = match (field.is_only_moved(), from_option) {
        (false, false) => "stored",
        (false, true) => "stored_option",
        (true, false) => "moved",
        (true, true) => "moved_option",
    };
    Ident::new(function, span)
}

/// The name of a `PhantomData` constant of the field's type. A mention uses it in place of the
/// type, whose tokens have spans at another field and would slow incremental builds: see
/// [`NamesAtField`].
pub fn type_constant(field: &Field, location: Span) -> Ident {
    format_ident!("__type_of_{}", field.name, span = generated(location))
}

/// One closure that evaluates `when` and the settings, and gives the runtime's `Options`.
fn options(expander: &Expander, field: &Field) -> Option<TokenStream> {
    let first = field.key_values.iter().find(|key_value| key_value.key.is_setting())?;
    let location = Expression { tokens: first.word.to_token_stream(), ..Expression::default() };
    let all = Closure::new(expander, field, &location);
    let (span, glue, private) = (all.span, &all.glue, all.private);
    let value = |key_value: &KeyValue| match &key_value.value {
        ParsedValue::Expression(expression) => {
            let one = Closure::new(expander, field, expression);
            let (bindings, tokens) = (one.bindings(), &expression.tokens);
            let (private, convert) = (one.private, Ident::new(key_value.key.name(), one.end));
            // Text is borrowed, so that `at = config.schedule` does not move it.
            let tokens = match key_value.key {
                Key::At | Key::Zone => {
                    let value = one.enclose(Delimiter::Parenthesis, tokens.clone());
                    quote_spanned!(one.span=> &#value)
                }
                _ => tokens.clone(),
            };
            quote_spanned!(one.span=> { #bindings #private::setting::#convert(#tokens)? })
        }
        ParsedValue::Duration(duration) => {
            let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos().into());
            let [seconds, nanoseconds] =
                [seconds, nanoseconds].map(|count| literal(Literal::u64_unsuffixed(count), span));
            quote_spanned!(span=> ::core::time::Duration::new(#seconds, #nanoseconds))
        }
        _ => quote_spanned!(span=> ::core::time::Duration::MAX),
    };
    let when = field.key_value(Key::When).map(value).into_iter();
    let settings =
        Key::SETTINGS.into_iter().filter_map(|key| field.key_value(key)).map(|key_value| {
            let (name, value) = (Ident::new(key_value.key.name(), span), value(key_value));
            quote_spanned!(span=> __options.#name = ::core::option::Option::Some(#value);)
        });
    let body = quote_spanned! {span=>
        let mut __options: #private::Options = ::core::default::Default::default();
        #(__options.off = !#when;)*
        if !__options.off { #(#settings)* }
        #glue::ok(__options)
    };
    Some(all.setter("options", false, "stored", body))
}

/// One expression of one field.
///
/// Its first parameter is called `borrowed_fields` because rustc prints that name when a mention
/// escapes into `tokio::spawn`.
struct Closure<'a> {
    expander: &'a Expander<'a>,
    field: &'a Field,
    expression: &'a Expression,
    /// At the expression's first token, and at its last, so that errors underline all of it.
    span: Span,
    end: Span,
    private: RuntimePath<'a>,
    glue: Ident,
}

impl<'a> Closure<'a> {
    fn new(expander: &'a Expander, field: &'a Field, expression: &'a Expression) -> Self {
        let (first, last) = ends(&expression.tokens);
        let (span, end) = (generated(first), generated(last));
        let NamesAtField { private, glue, .. } = expander.names_at(first);
        Self { expander, field, expression, span, end, private, glue }
    }

    fn start(&self) -> TokenStream {
        let Self { field, span, glue, .. } = self;
        let mut body = self.start_bindings();
        let erase = match field.kind {
            Kind::Resource | Kind::PerRequest => {
                body.extend(self.acquired());
                erase(field, field.acquires_option(), *span).to_string()
            }
            Kind::Mount => {
                let (child, tokens) = (field.value_type(), &self.expression.tokens);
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

    fn start_bindings(&self) -> TokenStream {
        let taken = self.field.relations.takes.iter().map(|&it| self.taken(it));
        taken.chain([self.bindings()]).collect()
    }

    fn provider_name(&self) -> Ident {
        format_ident!("__provider_{}", self.field.name, span = self.span)
    }

    fn provider_function(&self) -> TokenStream {
        let Self { field, span, private, glue, .. } = self;
        let (name, ty, lints) =
            (self.provider_name(), field.value_type(), lint_levels(&field.attributes));
        let (bindings, value) = (self.start_bindings(), self.evaluated(None));
        let body = quote_spanned!(*span=> #bindings let __value = #value; #glue::ok(__value));
        let block = self.enclose(Delimiter::Brace, body);
        let future =
            self.enclose(Delimiter::Parenthesis, quote_spanned!(*span=> async move #block));
        let make = quote_spanned!(*span=> |borrowed_fields, mut __args| #glue::boxed #future);
        let provided = match field.kind {
            Kind::PerRequest => quote_spanned!(*span=> #glue::request_provider::<#ty, _>(#make)),
            _ => {
                let own = number(field.relations.mentions.len(), *span);
                let blocking = Ident::new(&field.has(Key::Blocking).to_string(), *span);
                quote_spanned!(*span=> #glue::provider::<#ty, #own, _>(#blocking, #make))
            }
        };
        quote_spanned!(*span=> #lints fn #name() -> #private::Provided { #provided })
    }

    fn provided(&self) -> TokenStream {
        let name = self.provider_name();
        quote_spanned! {self.span=>
            .provided(
                Self::#name(),
                |__deps, __args| Self::#name().acquire(__deps, __args),
                |__deps, __args| Self::#name().acquire_blocking(__deps, __args),
            )
        }
    }

    fn reload_on(&self) -> TokenStream {
        let (bindings, value, private) = (self.bindings(), self.evaluated(None), self.private);
        // `__value.0` has two tokens, so an error about it can underline the whole expression.
        let (function, first) = (Ident::new("watch", self.end), number(0, self.end));
        let body = quote_spanned! {self.span=>
            #bindings let __value = (#value,);
            #private::expect::Triggers::#function(__value.#first, &mut __args)
        };
        self.setter("reload_on", false, "unit", body)
    }

    fn claim(&self) -> TokenStream {
        let (bindings, value, private) = (self.bindings(), self.evaluated(None), self.private);
        let store = Ident::new("__value", self.end);
        let body = quote_spanned! {self.span=>
            #bindings let __value = #value;
            #private::expect::claim(&#store, &mut __args).await
        };
        self.setter("claim", false, "stored", body)
    }

    fn drain(&self) -> TokenStream {
        let body = [self.bindings(), self.unit()].into_iter().collect();
        self.setter("drain", self.field.has(Key::Blocking), "unit", body)
    }

    fn check(&self) -> TokenStream {
        let Self { field, span, .. } = self;
        let own = self.expression.binding(Target::Own).map(|name| {
            self.borrow(name, field, field.relations.mentions.len(), field.acquires_option())
        });
        let (bindings, value, private) = (self.bindings(), self.evaluated(None), self.private);
        // `check = db.ping().await?` may leave a value, which is ignored. Without any `?`, a value
        // such as a `bool` is an error, because that check could never fail.
        let leftover = has_symbol(&self.expression.tokens, "?").then(|| {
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
            // Makes the async block capture the value by `&mut`. With a `&`, the future would be
            // `Send` only if the value were `Sync`.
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

    /// The call of the `Draft` method `slot`, with `body` as its closure. `body` gives a `Result`,
    /// and the function `erase` of `Glue` boxes the value in it for the engine.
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

    /// The `let`s for the earlier fields and the supplied names that the expression uses.
    fn bindings(&self) -> TokenStream {
        let (span, fields) = (self.span, &self.expander.declaration.fields);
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
                Target::Supplied(Supplied::Stop) => {
                    return Some(quote_spanned! {span=>
                        let mut #name = __args.stop(); let _ = &mut #name;
                    });
                }
                Target::Supplied(Supplied::Cx) => quote_spanned!(span=> &__args.cx()),
                Target::Supplied(Supplied::App) => {
                    quote_spanned!(span=> __args.app::<Self>(borrowed_fields))
                }
                Target::Supplied(Supplied::Request) => quote_spanned!(span=> &*__args.request()),
                Target::Supplied(Supplied::Outcome) => quote_spanned!(span=> __args.outcome()),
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
        self.expression.bindings.iter().filter_map(bind).collect()
    }

    /// Binds a mention to a reference. `let _ = name` prevents an "unused variable" warning where a
    /// word in a macro's arguments only looked like a mention.
    fn borrow(
        &self,
        mention: &Ident,
        field: &Field,
        position: usize,
        optional: bool,
    ) -> TokenStream {
        let get = Ident::new(if optional { "optional_mention" } else { "mention" }, self.span);
        // With the mention's span, so that "go to definition" on the mention leads to the field.
        let ty = type_constant(field, mention.span());
        let position = number(position, self.span);
        quote_spanned! {self.span=>
            let #mention = borrowed_fields.#get(Self::#ty, #position); let _ = #mention;
        }
    }

    fn taken(&self, index: usize) -> TokenStream {
        let Self { span, glue, .. } = self;
        let field = &self.expander.declaration.fields[index];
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

    /// The variable for a value that the expression owns. The value needs one even if it is never
    /// mentioned, so that it is dropped after the expression and not before.
    fn owned_name(&self, target: Target, field: &Field) -> Ident {
        match self.expression.binding(target) {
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
        if self.expression.ending == Ending::Await {
            // A type error is reported at `__route.pass(__awaited)`. Give that call the spans of
            // the user's expression, so that rustc's suggestions, such as adding `?`, land there.
            let (first, last) = ends(&self.expression.tokens);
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

    /// Requires `__value` to implement the trait `name` of the runtime's `expect` module, which
    /// words the error. The spans make that error underline the user's expression exactly once.
    fn demand(&self, name: &str, function: &str) -> TokenStream {
        let (private, name) = (self.private, Ident::new(name, self.span));
        let (function, value) = (Ident::new(function, self.end), Ident::new("__value", self.end));
        quote_spanned!(self.span=> #private::expect::#name::#function(&#value))
    }

    /// The user's expression, wrapped so that `return` and `bail!` work in it. `ty` is the type of
    /// its value, or `None` if [`Self::demand`] checks that afterwards.
    fn evaluated(&self, ty: Option<TokenStream>) -> TokenStream {
        let Self { span, private, glue, .. } = self;
        let (value, ty) = (self.reachable(), ty.unwrap_or_else(|| quote_spanned!(*span=> _)));
        if !self.expression.bails {
            if !contains_word(&value, "return") {
                return value;
            }
            // rustc infers an async block's type from its first `return`, so ours comes first.
            // Otherwise a wrong `return` of the user's would be reported at the generated code.
            return quote_spanned!(*span=> { if false { return #glue::ok::<#ty>(#private::any()); } #value });
        }
        // `bail!` returns its library's own error type, not our boxed one. So the expression gets
        // an inner block to return from, and `?` converts the error afterwards.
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

    /// Wraps the expression in `if true`. Without it, the generated code after a user's `loop` or
    /// `todo!()` would set off the `unreachable_code` lint.
    fn reachable(&self) -> TokenStream {
        let (private, tokens) = (self.private, &self.expression.tokens);
        match self.expression.ending {
            Ending::QuestionMark => tokens.clone(),
            _ => quote_spanned!(self.span=> if true { #tokens } else { #private::any() }),
        }
    }

    /// Brackets with the span of the expression's last token, so that an error about the whole
    /// block underlines the expression to its end.
    fn enclose(&self, delimiter: Delimiter, tokens: TokenStream) -> Group {
        let mut group = Group::new(delimiter, tokens);
        group.set_span(self.end);
        group
    }
}

/// An identifier that `mention` resolves to, but located at the field's name, so that "go to
/// definition" leads to the field.
fn declared_at(mention: &Ident, field: &Field) -> Ident {
    let mut name = mention.clone();
    name.set_span(mention.span().located_at(field.name.span()));
    name
}
