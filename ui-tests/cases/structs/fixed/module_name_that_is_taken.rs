use lifespan_ui_tests::*;

mod auth {}

#[lifespan(module = auth_fields)]
struct Auth {
    #[input]
    secret: String,
}
