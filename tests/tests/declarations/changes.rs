//! What a struct with replaceable fields tells its parent and the runtime.

use futures_util::stream;
use lifespan::{Key, Lifespan, Task, lifespan};

#[derive(Default, PartialEq)]
struct Config {
    url: String,
    limits: (u8, u8),
    enabled: bool,
}

#[lifespan]
struct Fixed {
    #[resource(acquire = 1)]
    number: u8,
}

#[lifespan]
struct Degrading {
    #[resource(acquire = 1, on_error = degrade)]
    cache: Option<u8>,
    #[task(run = { _ = app.cache(); stop.await }, on_error = restart)]
    worker: Task,
}

#[lifespan]
struct Restarting {
    #[resource(acquire = 1, on_error = restart)]
    broker: u8,
}

#[lifespan]
struct Parent<A: Lifespan> {
    #[mount(with = Fixed::builder())]
    fixed: Fixed,
    #[input]
    builder_of_child: fn() -> lifespan::Builder<A>,
    #[mount(with = builder_of_child())]
    child: A,
}

#[test]
fn a_struct_says_whether_anything_in_it_can_be_replaced() {
    fn constants<A: Lifespan>() -> (bool, bool) {
        (A::REPLACEABLE, A::RELOADS)
    }

    assert_eq!(constants::<Fixed>(), (false, false));
    assert_eq!(constants::<Degrading>(), (true, false));
    assert_eq!(constants::<Restarting>(), (true, true));
    assert_eq!(constants::<Parent<Fixed>>(), (false, false));
    assert_eq!(constants::<Parent<Degrading>>(), (true, false));
    assert_eq!(constants::<Parent<Parent<Restarting>>>(), (true, true));

    let replaceable = [
        degrading::key::Cache::REPLACEABLE,
        degrading::key::Worker::REPLACEABLE,
        parent::key::Child::<Degrading>::REPLACEABLE,
        parent::key::Child::<Fixed>::REPLACEABLE,
        parent::key::Fixed::<Degrading>::REPLACEABLE,
    ];
    assert_eq!(replaceable, [true, false, true, false, false]);
}

#[test]
fn a_child_that_never_changes_needs_no_on_change() {
    #[lifespan]
    struct App<A: Lifespan> {
        #[input]
        builder_of_child: fn() -> lifespan::Builder<A>,
        #[mount(with = builder_of_child())]
        generic: A,
        #[mount(with = Fixed::builder())]
        fixed: Fixed,
        #[mount(with = Degrading::builder())]
        degrading: Degrading,
        #[resource(acquire = size_of_val(generic) + usize::from(*fixed.number()))]
        size: usize,
        #[resource(acquire = *fixed.number(), on_change = keep)]
        allowed: u8,
        #[task(run = { _ = app.size(); stop.await })]
        worker: Task,
    }

    assert_eq!(crate::mentions::<App<Fixed>>("size"), ["generic", "fixed"]);
}

#[test]
fn on_change_may_be_meant_for_another_configuration() {
    #[lifespan]
    struct App {
        #[cfg_attr(test, input)]
        #[cfg_attr(not(test), resource(acquire = 1, reload))]
        number: u8,
        #[resource(acquire = *number, on_change = rebuild)]
        copy: u8,
    }

    assert_eq!(crate::mentions::<App>("copy"), ["number"]);
}

#[test]
fn parts_are_compared_only_where_nothing_else_is_used() {
    fn whole(_: &Config) {}

    #[lifespan]
    struct App {
        #[resource(acquire = Config::default(), reload_on = stream::pending::<()>())]
        config: Config,
        #[resource(acquire = Config::default(), release = (), reload_every = "1h")]
        closed: Config,
        #[resource(acquire = Some(Config::default()), reload)]
        optional: Option<Config>,

        #[resource(acquire = _ = (config.url.clone(), &config.limits.1), on_change = rebuild)]
        by_parts: (),
        #[resource(acquire = println!("{}", config.url), on_change = keep)]
        in_known_macro: (),
        #[hook(when = config.enabled, on_startup = whole(config), on_change = keep)]
        only_in_when: (),

        #[resource(acquire = _ = &config.url, release = whole(config), on_change = rebuild)]
        also_whole: (),
        #[resource(acquire = _ = config.eq(&Config::default()), on_change = rebuild)]
        method: (),
        #[resource(acquire = _ = vec![config.enabled], on_change = rebuild)]
        in_unknown_macro: (),
        #[resource(acquire = { #[cfg(false)] let _ = config.gone; }, on_change = rebuild)]
        configured_out: (),
        #[resource(acquire = _ = &closed.url, on_change = rebuild)]
        not_plain: (),
        #[resource(acquire = _ = optional.map(|it| it.enabled), on_change = rebuild)]
        may_be_absent: (),
    }

    let steps = App::table().fields;
    let compared = steps.iter().filter(|step| step.code.same_parts.is_some()).map(|step| step.name);
    assert_eq!(compared.collect::<Vec<_>>(), ["by_parts", "in_known_macro", "only_in_when"]);
}
