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
        (resource(r#"check = (), check_timeout = "0s""#), "write `check_timeout = none`"),
    ];
    for (output, message) in cases {
        assert!(output.contains(message), "{message}: {output}");
        assert_eq!(output.matches("compile_error").count(), 1, "{output}");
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
