//! Whatever is in scope, or is not.

#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros)]
mod hostile {
    use ::lifespan as renamed;

    struct Box;
    struct Ok;
    struct Some;
    struct None;
    struct Vec;
    struct Result;
    struct Send;
    struct Into;
    struct Default;
    struct usize;
    const deps: () = ();
    const args: () = ();
    const value: () = ();
    mod core {}
    mod std {}
    mod lifespan {}
    macro_rules! vec {
        () => {};
    }

    #[renamed::lifespan(crate = renamed)]
    pub struct Child {
        #[input]
        key: u8,
        #[resource(acquire = *key, check = (), release = (), retry = 1, timeout = "1s", check_timeout = none)]
        table: u8,
        #[resource(blocking, when = true, acquire = *table, release = ())]
        handle: ::core::option::Option<u8>,
        #[per_request(acquire = 0, release = ())]
        per_request: u8,
        #[resource(acquire = async { 1 }.await, check = ::core::result::Result::Ok::<u8, &str>(1)?)]
        awaited: u8,
        #[hook(on_startup = ::anyhow::ensure!(true, "never"))]
        ensured: (),
        #[task(run = stop.await, workers = 2)]
        task: renamed::Task,
    }

    #[renamed::lifespan(concurrent, crate = self::renamed)]
    pub struct App {
        #[mount(with = Child::builder(9))]
        child: Child,
    }

    #[derive(renamed::Extract)]
    #[extract(crate = renamed)]
    pub struct Both<'a>(child::Key<'a>, child::Table<'a>);

    #[renamed::debug_handler(crate = renamed)]
    async fn handler(_: Both<'_>) {}

    #[renamed::main(crate = renamed)]
    async fn main() {}
}

#[tokio::test]
async fn generated_code_needs_nothing_from_its_surroundings() {
    let handle = hostile::App::builder().scope(async |app| app.child().handle().copied());
    assert_eq!(handle.await.unwrap(), Some(9));
}

#[tokio::test]
async fn fields_may_be_named_like_what_generated_code_uses() {
    #[lifespan::lifespan]
    struct Glue {
        #[input]
        borrowed_fields: u8,
        #[resource(acquire = async { borrowed_fields + 1 }.await)]
        lifespan: u8,
        #[resource(acquire = lifespan + borrowed_fields, release = assert_eq!(start, 3))]
        start: u8,
        #[resource(acquire = start + 1)]
        clone: u8,
        #[resource(acquire = clone + 1)]
        option: u8,
        #[resource(acquire = option + 1)]
        table: u8,
        // Almost `table`, and a function.
        #[resource(acquire = table.checked_add(0).map(tables))]
        core: Option<u8>,
    }

    fn tables(one: u8) -> u8 {
        one * 2
    }

    assert_eq!(Glue::builder(1).scope(async |app| app.core().copied()).await.unwrap(), Some(12));
}
