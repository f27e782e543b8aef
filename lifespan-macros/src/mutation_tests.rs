//! However a valid input is damaged, a macro does not panic, and keeps what it can.

use std::mem::discriminant;
use std::panic::catch_unwind;

use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;
use syn::{Fields, ItemStruct};

type Macro = fn(TokenStream, TokenStream) -> TokenStream;

/// Tokens that the samples lack, and that names or values could trip over.
const STRANGERS: &str = r#"
    _ __ _1 r#type self self_ Self crate super builder plan é 'a 'static 0 1.5 5s 1e400 - ; @ ? .
    "" "{" "{0} {self} {r#type} {_} {é:1$.*} {a²}" "99999999999999999999y" "1µs" b"x" () [] {}
    enum union fn async Option Clone none take after once blocking stop cx app cfg cfg_attr
    reload reload_on on_change rebuild keep restart
"#;

fn declaration() -> TokenStream {
    quote! {
        #[derive(Debug)]
        pub struct AppState<S: Store, const N: usize> where S::Row: From<Self> {
            /// Documented.
            #[input] config: Option<Config<S>>,
            #[resource(acquire = bind(format!("{config:>N$}")).await?)] listener: Listener,
            #[resource(
                acquire = { cx.defer(async {}); open(|x| x + config).await? }, check = db.ping()?,
                release = db.close().await, timeout = "1m 30s", retry = 3, on_error = degrade,
            )] db: Option<Pool>,
            #[resource(acquire = read()?, reload_every = "1m", reload_on = watch())] rules: Rules,
            #[resource(acquire = open(rules.a.0, &rules.b), on_change = rebuild)] index: Index,
            #[resource(with = redis(rules.url)?, on_change = keep, release = drop(cache))] cache: Cache,
            #[hook(on_startup = (), on_shutdown = log!(db, a = 1), blocking, after = [db])] _h: (),
            #[mount(when = true, with = Child::builder(db), on_change = keep)] child: Option<Child<S>>,
            #[per_request(acquire = begin(request), release = end(tx, outcome))] tx: Tx,
            #[task(take = [listener], run = select! { _ = stop => app }, on_change = keep)] server: Task,
            #[task(run = (), every = "1h", jitter = "1m", claim = rules, stop_early)] shared: Task,
            #[task(every = "5s", workers = 2, run = if let Some(db) = db { db })] tick: Task,
        }
    }
}

#[test]
fn a_damaged_declaration_keeps_its_struct_and_its_builder() {
    let mut refused = 0;
    let options = quote!(concurrent, module = parts, crate = ::renamed);
    mutate(crate::declaration::expand, &options, &declaration(), 1500, |item, output| {
        refused += usize::from(output.contains("compile_error"));
        if let Ok(item) = syn::parse2::<ItemStruct>(item.clone())
            && !matches!(item.fields, Fields::Unnamed(_))
            && !output.starts_with("# [cfg")
        {
            assert!(output.contains(&format!("struct {} ", item.ident)), "{output}");
            assert!(output.contains("fn builder") || output.contains("const builder"), "{output}");
        }
    });
    assert!((150..1450).contains(&refused), "{refused} refused: the mutations test little");
}

#[test]
fn no_macro_panics_on_damaged_input() {
    let conditional = quote! {
        struct App<'a, #[cfg(a)] T> {
            #[cfg(all(a, b))] #[cfg_attr(c, doc = "", resource(acquire = 1))] one: &'a T,
        }
    };
    let function = quote! {
        async fn f<'a>(State(s): State<S>, db: Db<'a>, r: Request, next: Next) -> Result<Self> {}
    };
    let extractor = quote! {
        #[extract(crate = renamed)]
        struct Context<'a, T: Bound = u8> where T: Send { db: Db<'a>, path: Path<T> }
    };
    let samples: [(Macro, _, _); 4] = [
        (crate::declaration::expand, quote!(), conditional),
        (crate::handler::expand, quote!(state = S, crate = renamed), function),
        (
            crate::entry_point::expand,
            quote!(flavor = "multi_thread", worker_threads = 2),
            quote!(
                async fn main() -> R {}
            ),
        ),
        (|_, item| crate::extract::expand(item), quote!(), extractor),
    ];
    for (expand, options, item) in samples {
        mutate(expand, &options, &item, 1000, |_, output| assert!(!output.is_empty()));
    }
}

/// Expands `count` seeded mutations of a valid input, and shows each to `inspect`.
fn mutate(
    expand: Macro,
    options: &TokenStream,
    item: &TokenStream,
    count: u64,
    mut inspect: impl FnMut(&TokenStream, &str),
) {
    let mut pool: Vec<_> = STRANGERS.parse::<TokenStream>().unwrap().into_iter().collect();
    flatten(item.clone(), &mut pool);
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let (mut options, mut item) = (options.clone(), item.clone());
        for _ in 0..rng.usize(1..=2) {
            let target = if rng.u8(..10) == 0 { &mut options } else { &mut item };
            let mut all = Vec::new();
            flatten(target.clone(), &mut all);
            let mut countdown = rng.isize(0..=all.len() as isize);
            *target = damage(target.clone(), &mut countdown, &pool, &mut rng);
        }
        // Through text, so that the macro gets only what a lexer can produce.
        let Ok(item) = item.to_string().parse::<TokenStream>() else { continue };
        let input = std::panic::AssertUnwindSafe((options.clone(), item.clone()));
        let output = catch_unwind(|| {
            let input = input;
            expand(input.0.0, input.0.1).to_string()
        });
        inspect(&item, &output.unwrap_or_else(|_| panic!("seed {seed}: #[{options}] {item}")));
    }
}

fn flatten(tokens: TokenStream, into: &mut Vec<TokenTree>) {
    for token in tokens {
        into.push(token.clone());
        if let TokenTree::Group(group) = token {
            flatten(group.stream(), into);
        }
    }
}

/// Drops, doubles or replaces the token that `countdown` reaches, or puts another before it.
fn damage(
    tokens: TokenStream,
    countdown: &mut isize,
    pool: &[TokenTree],
    rng: &mut Rng,
) -> TokenStream {
    let mut damaged = Vec::new();
    for token in tokens {
        *countdown -= 1;
        match token {
            _ if *countdown == 0 => {
                let is_alike = |other: &&TokenTree| discriminant(*other) == discriminant(&token);
                let alike: Vec<_> = pool.iter().filter(is_alike).collect();
                damaged.extend(match rng.u8(..6) {
                    0 => vec![],
                    1 => vec![token.clone(), token],
                    2 => vec![pool[rng.usize(..pool.len())].clone(), token],
                    _ => vec![alike[rng.usize(..alike.len())].clone()],
                });
            }
            TokenTree::Group(group) => {
                let stream = damage(group.stream(), countdown, pool, rng);
                damaged.push(Group::new(group.delimiter(), stream).into());
            }
            token => damaged.push(token),
        }
    }
    damaged.into_iter().collect()
}
