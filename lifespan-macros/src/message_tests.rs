//! Which options are accepted, and the messages that need no compiler to be checked.

use proc_macro2::TokenStream;

use crate::{declaration, entry_point, extract, handler};

fn tokens(text: &str) -> TokenStream {
    text.parse().unwrap()
}

fn lifespan(options: &str) -> String {
    declaration::expand(tokens(options), tokens("struct App {}")).to_string()
}

fn resource(keys: &str) -> String {
    let item = format!("struct App {{ #[input] a: u8, #[resource(acquire = 1, {keys})] b: u8 }}");
    declaration::expand(TokenStream::new(), tokens(&item)).to_string()
}

/// A struct with `fields` below a replaceable `config` and an `input`.
fn below_config(fields: &str) -> String {
    let above = "#[resource(acquire = read(), reload)] config: C, #[input] input: I";
    declaration::expand(TokenStream::new(), tokens(&format!("struct App {{ {above}, {fields} }}")))
        .to_string()
}

fn main(options: &str) -> String {
    entry_point::expand(tokens(options), tokens("async fn main() {}")).to_string()
}

fn debug_handler(options: &str) -> String {
    handler::expand(tokens(options), tokens("async fn handler() {}")).to_string()
}

fn derive(options: &str) -> String {
    extract::expand(tokens(&format!("#[extract({options})] struct Parts;"))).to_string()
}

#[test]
fn each_mistake_gives_one_error_that_names_it() {
    let cases = [
        (lifespan("concurrent, concurrent"), "`concurrent` is given twice"),
        (lifespan("concurrent = true"), "`concurrent` takes no value"),
        (lifespan("module"), "`module` needs `=` and a value"),
        (lifespan("module ="), "for example, `module = fields`"),
        (lifespan("module = a::b"), "`module = a::b` is not a valid option"),
        (lifespan(r#"module = "parts""#), "without quotes"),
        (lifespan("parallel"), "use `concurrent`, `module` or `crate`"),
        (lifespan("concurrent module = parts"), "expected `,`"),
        (main("flavor = current_thread"), r#"for example, `flavor = \"current_thread\"`"#),
        (main("worker_threads = 0"), "at least one worker thread"),
        (debug_handler("stat = App<A, B>"), "did you mean `state`?"),
        (debug_handler("state = 1"), "for example, `state = Link<AppState>`"),
        (derive(r#"crate = "renamed""#), "write `crate = renamed`"),
        (derive("crate = renamed<T>"), "for example, `crate = path::to::lifespan`"),
        (resource(r#"after = ["a"]"#), "write the bare name"),
        (resource(r#"check_timeout = "5s""#), "`check_timeout` bounds `check`, and `b` has none"),
        (resource("with = provider()"), "cannot have both `with` and `acquire`"),
        (below_config("#[resource(with = f())] a: Option<A>"), "nothing would ever make `a`"),
        (below_config("#[resource(with = f(cx))] a: A"), "the provider's own `acquire`"),
        (below_config("#[resource(with = f(request))] a: A"), "`request` exists only in"),
        (below_config("#[resource(with = f(config))] a: A"), "`a` needs `on_change`"),
        (
            below_config("#[resource(with = f())] a: A, #[resource(take = [a], acquire = a)] b: A"),
            "`a` cannot have `with`",
        ),
        (resource(r#"check = (), check_timeout = "0s""#), "write `check_timeout = none`"),
    ];
    for (output, message) in cases {
        assert!(output.contains(message), "{message}: {output}");
        assert_eq!(output.matches("compile_error").count(), 1, "{output}");
    }
}

#[test]
fn each_mistake_about_replacing_gives_one_error_that_names_it() {
    let taker = "#[task(take = [input], run = f(input, stop))] t: Task";
    let cases = [
        ("#[resource(acquire = 1, release = f(config))] a: A", "`a` needs `on_change`"),
        ("#[resource(acquire = 1, retry = config.n)] a: A", "`a` needs `on_change`"),
        ("#[resource(acquire = f(config), on_error = restart)] a: A", "`a` needs `on_change`"),
        (
            "#[resource(acquire = f(config), on_change = rebuild)] a: A, #[resource(acquire = f(a))] b: B",
            "it has `on_change = rebuild`",
        ),
        ("#[task(take = [input], run = f(config, stop))] t: Task", "cannot be used with `take`"),
        (
            "#[resource(acquire = f(config))] a: A, #[resource(take = [a], acquire = a)] b: B",
            "not for a field that is taken",
        ),
        ("#[task(every = config.pause, run = ())] t: Task", "`every` is evaluated only once"),
        ("#[task(once, workers = config.n, run = ())] t: Task", "`workers` is evaluated only once"),
        ("#[resource(acquire = 1, reload_every = config.d)] a: A", "`reload_every` is evaluated"),
        ("#[resource(acquire = 1, reload_on = f(config))] a: A", "`reload_on` is evaluated"),
        (r#"#[resource(acquire = 1, reload_every = "0s")] a: A"#, "an interval above zero"),
        (r#"#[resource(acquire = 1, reload = "1s")] a: A"#, "`reload` alone, `reload_every"),
        ("#[resource(acquire = f(config), on_change = drop)] a: A", "only be `rebuild` or `keep`"),
        ("#[mount(with = f(config), on_change = rebuild)] a: A", "can only be `keep`"),
        ("#[mount(with = f(), on_error = restart)] a: A", "can only be `degrade`"),
        ("#[mount(with = f(), on_error = degrade)] a: A", "must be an `Option`"),
        ("#[mount(with = f(input), take = [input], retry = 1)] a: A", "can be taken only once"),
        (
            "#[mount(with = f(input), take = [input], on_error = degrade)] a: Option<A>",
            "can be taken only once",
        ),
        (
            "#[mount(with = f(), on_error = degrade)] a: Option<A>, #[resource(acquire = f(a))] b: B",
            "it has `on_error = degrade`",
        ),
        ("#[hook(on_startup = f(config), on_change = rebuild)] a: ()", "can only be `keep`"),
        ("#[hook(on_startup = f(config), on_change = keep)] a: ()", "as they are when it runs"),
        ("#[per_request(acquire = f(config), on_change = keep)] a: A", "has no `on_change`"),
        ("#[task(run = f(config), reload)] t: Task", "use `on_change = rebuild`"),
        ("#[task(once, run = f(config), on_change = rebuild)] t: Task", "`once` is not rebuilt"),
        (
            "#[task(take = [input], run = f(config, stop), on_change = rebuild)] t: Task",
            "`input` can be taken only once",
        ),
        ("#[resource(take = [input], acquire = input, reload)] a: A", "can be taken only once"),
        (
            "#[resource(acquire = f(config), on_change = rebuild)] a: A, #[resource(take = [a], acquire = a)] b: B",
            "`a` cannot have `on_change = rebuild`",
        ),
        (&format!("#[resource(acquire = f(input), reload)] a: A, {taker}"), "acquired again later"),
        (
            &format!("#[resource(acquire = f(input, config), on_change = keep)] a: A, {taker}"),
            "could still be using `input`",
        ),
    ];
    for (fields, message) in cases {
        let output = below_config(fields);
        assert!(output.contains(message), "{message}: {output}");
        assert_eq!(output.matches("compile_error").count(), 1, "{output}");
    }
}

#[test]
fn each_mistake_about_from_ref_and_shared_gives_one_error_that_names_it() {
    let user = "#[per_request(acquire = 1, shared)] user: U";
    let cases = [
        ("#[input(from_ref = true)] a: A", "takes no key but `from_ref`"),
        ("#[input(from_ref)] _a: A", "the `_` hides it"),
        ("#[input(from_ref)] a: A, #[input] refs: B", "would collide with `Refs`"),
        ("#[input(from_ref)] a: A, #[resource(take = [a], acquire = a)] b: B", "`b` takes it"),
        ("#[resource(acquire = f(config), on_change = rebuild, from_ref)] a: A", "= keep`"),
        ("#[per_request(acquire = 1, from_ref)] a: A", "`FromRef` sees no request"),
        ("#[resource(acquire = 1, shared)] a: A", "every resource is shared"),
        (&format!("{user}, #[resource(acquire = f(user))] a: A"), "only during a request"),
        (&format!("{user}, #[per_request(acquire = 1, timeout = user.t)] a: A"), "at the start"),
        (&format!("#[per_request(acquire = f(user))] a: A, {user}"), "is declared below"),
    ];
    for (fields, message) in cases {
        let output = below_config(fields);
        assert!(output.contains(message), "{message}: {output}");
        assert_eq!(output.matches("compile_error").count(), 1, "{output}");
    }
}

#[test]
fn what_sees_the_current_values_needs_no_on_change() {
    let output = below_config(
        r#"#[hook(on_startup = f(config), on_shutdown = f(config))] hook: (),
        #[per_request(acquire = f(config))] request_value: A,
        #[task(every = "1s", run = f(config, app))] periodic: Task,
        #[task(once, run = f(config, app))] single: Task,
        #[resource(acquire = f(config), reload)] reloaded: A,
        #[resource(acquire = f(config), on_change = keep)] kept: A,
        #[resource(acquire = f(kept), after = [config])] later: A,
        #[task(run = f(config, stop), on_change = rebuild)] rebuilt: Task,
        #[task(run = f(rebuilt))] watcher: Task"#,
    );
    assert!(!output.contains("compile_error"), "{output}");
}

#[test]
fn a_mount_may_retry_and_degrade() {
    let output = below_config("#[mount(with = f(), retry = 2, on_error = degrade)] a: Option<A>");
    assert!(output.contains(". degrades ()") && output.contains("__options . retry"), "{output}");
    assert!(!output.contains("compile_error"), "{output}");
}

#[test]
fn a_struct_without_replaceable_fields_gets_no_code_for_them() {
    let output = resource("release = f(a.part)");
    for word in ["REPLACEABLE", "RELOADS", "Pair", "plain", "fixed", "refuse_if"] {
        assert!(!output.contains(word), "{word}: {output}");
    }
}

#[test]
fn a_mistake_in_one_option_leaves_the_others_in_force() {
    let output = lifespan("module = 1, crate = renamed");
    assert!(output.contains("renamed :: __private") && !output.contains(":: lifespan"), "{output}");
}

#[test]
fn the_state_may_be_any_type() {
    for ty in ["App", "Link<App>", "App<A, B>", "(A, B)", "()", "&'static str", "Arc<dyn A + B>"] {
        let output = debug_handler(&format!("state = {ty}, crate = renamed")).replace(' ', "");
        let expected = format!("renamed::__private::handler::State::<{ty}>").replace(' ', "");
        assert!(output.contains(&expected), "{ty}: {output}");
    }
}

#[test]
fn at_asks_for_its_feature() {
    let output = below_config(r#"#[task(run = (), at = "@daily")] job: Task"#);
    assert_eq!(output.contains("`at` needs the cargo feature `cron`"), !cfg!(feature = "cron"));
}

#[test]
fn keys_of_a_schedule_that_mean_nothing_are_refused() {
    let cases = [
        ("once, claim = input", "`claim` is for a task with `every` or `at`"),
        (r#"jitter = "1s""#, "`jitter` is for a task with `every` or `at`"),
        (r#"first_after = "1s""#, "`first_after` is for a task with `every`"),
        (r#"every = "1h", first_after = "1s", claim = input"#, "all share their instants"),
        (r#"every = "1h", timeout = config.limit"#, "`timeout` is evaluated only once"),
        (r#"every = "1h", stop_early = true"#, "`stop_early` takes no value"),
        ("on_drain = ()", "use `stop_early`"),
    ];
    for (keys, message) in cases {
        let output = below_config(&format!("#[task(run = (), {keys})] job: Task"));
        assert!(output.contains(message), "{keys}: {output}");
    }
}
