//! A step depends on the fields that its expressions use, and on no word that only looks like one.

use lifespan::{Task, lifespan};

use crate::mentions;

struct Settings {
    host: u8,
}

mod host {
    pub fn default() -> u8 {
        1
    }
}

fn total(value: u8) -> u8 {
    value
}

#[lifespan]
struct App {
    #[input]
    host: u8,
    #[input]
    width: usize,
    #[input]
    r#type: u8,

    #[resource(acquire = Settings { host: host::default() }.host)]
    paths_and_members: u8,
    #[resource(acquire = { let host = 2; host + [1].map(|width| width)[0] })]
    rebound: u8,
    #[resource(acquire = { let host = host + 1; host * 2 })]
    rebound_from_itself: u8,
    #[resource(acquire = match Some(3) { Some(host) if host > 0 => host, _ => *r#type })]
    bound_in_one_arm: u8,
    #[resource(acquire = if let Some(host) = None::<u8> { host } else { *host })]
    bound_in_one_branch: u8,
    #[resource(acquire = { let mut sum = 0; for later in 0..*host { sum += later } sum })]
    bound_by_a_loop: u8,
    #[resource(acquire = total(*host))]
    total: u8,
    #[resource(acquire = format!("{host:>width$}|{type}|{{later}}"))]
    formatted: String,
    #[resource(acquire = format!("{host} {width}", host = "named"))]
    named_argument: String,
    #[resource(acquire = serde_json::json!({ "later": host, "list": [1, *width] }).to_string())]
    foreign_syntax: String,
    #[resource(acquire = tokio::select! { later = async { *host } => later })]
    bound_by_a_macro: u8,
    #[hook(on_startup = tracing::info!(later = 1, %host, "{width}"))]
    logged: (),
    #[resource(acquire = 0)]
    later: u8,
}

#[test]
fn only_real_uses_are_mentions() {
    let expected: [(&str, &[&str]); 12] = [
        ("paths_and_members", &[]),
        ("rebound", &[]),
        ("rebound_from_itself", &["host"]),
        ("bound_in_one_arm", &["type"]),
        ("bound_in_one_branch", &["host"]),
        ("bound_by_a_loop", &["host"]),
        ("total", &["host"]),
        ("formatted", &["host", "width", "type"]),
        ("named_argument", &["width"]),
        ("foreign_syntax", &["host", "width"]),
        ("bound_by_a_macro", &["host"]),
        ("logged", &["host", "width"]),
    ];
    for (step, fields) in expected {
        assert_eq!(mentions::<App>(step), fields, "{step}");
    }
}

#[tokio::test]
async fn each_mention_reads_its_own_field() {
    let texts = App::builder(4, 3, 9).scope(async |app| {
        [app.formatted(), app.named_argument(), app.foreign_syntax()].map(String::clone)
    });
    assert_eq!(texts.await.unwrap(), ["  4|9|{later}", "named 3", r#"{"later":4,"list":[1,3]}"#]);
}

#[tokio::test]
async fn a_field_may_share_a_provided_name_where_that_name_is_not_provided() {
    #[lifespan]
    struct App {
        #[task(run = stop.await)]
        worker: Task,
        #[input]
        stop: u8,
        #[input]
        request: u8,
        #[resource(acquire = stop + request)]
        outcome: u8,
    }

    assert_eq!(App::builder(1, 2).scope(async |app| *app.outcome()).await.unwrap(), 3);
}
