//! A field under `#[cfg]` or `#[cfg_attr]` is there or gone everywhere.

use lifespan::lifespan;

use crate::steps;

#[tokio::test]
async fn a_field_that_is_configured_out_leaves_no_trace() {
    #[lifespan]
    struct App {
        #[cfg(not(test))]
        #[input]
        gone: NoSuchType,
        #[cfg(test)]
        #[input]
        port: u16,
        #[cfg(test)]
        #[cfg(false)]
        #[resource(acquire = no_such_function(gone))]
        also_gone: NoSuchType,
        #[resource(acquire = port + 1)]
        admin_port: u16,
    }

    assert_eq!(steps::<App>(), ["port", "admin_port"]);
    assert_eq!(App::builder(80).scope(async |app| *app.admin_port()).await.unwrap(), 81);
}

#[tokio::test]
async fn one_name_can_have_a_definition_for_each_configuration() {
    #[lifespan]
    struct App {
        #[cfg(not(test))]
        #[resource(acquire = 1)]
        store: u8,
        #[cfg(test)]
        #[resource(acquire = "memory")]
        store: &'static str,
        #[cfg_attr(test, cfg_attr(true, doc = "Nested.", resource(acquire = store.len())))]
        #[cfg_attr(not(test), input)]
        length: usize,
    }

    assert_eq!(App::builder().scope(async |app| *app.length()).await.unwrap(), 6);
}

#[tokio::test]
async fn a_field_whose_taker_is_configured_out_keeps_its_accessor() {
    #[lifespan]
    struct App<#[cfg(false)] T> {
        #[input]
        name: String,
        #[cfg(false)]
        #[resource(take = [name], acquire = name.into())]
        converted: T,
    }

    let name = App::builder("kept".into()).scope(async |app| app.name().clone());
    assert_eq!(name.await.unwrap(), "kept");
}
