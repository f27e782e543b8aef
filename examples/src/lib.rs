//! The examples are this package's `[[example]]` targets; run one with `cargo run --example NAME`.
