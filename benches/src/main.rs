//! Each benchmark beside its alternative, in one run.
//!
//! `cargo run --release -p lifespan-benches` runs them all; name groups to run only those.

mod access;
mod additions;
mod check_time;
mod child;
mod crowded_stop;
mod features;
mod footprint;
mod http;
mod instructions;
mod load;
mod measure;
mod reload;
mod schedules;
mod servers;
mod spawn;
mod steps;
mod table;

use anyhow::{Context, Result};

type Group = fn() -> Result<()>;

const GROUPS: &[(&str, Group)] = &[
    ("access", access::run),
    ("spawn", spawn::run),
    ("steps", steps::run),
    ("http", http::run),
    ("instructions", instructions::run),
    ("reload", reload::run),
    ("crowded-stop", crowded_stop::run),
    ("features", features::run),
    ("additions", additions::run),
    ("schedules", schedules::run),
    ("check", check_time::run),
    ("footprint", footprint::run),
];

/// What [`child::Child::start`] can run in a process of its own.
const CHILDREN: &[(&str, child::Main)] = &[
    ("lifespan", |_| servers::with_lifespan()),
    ("per-request", |_| servers::with_a_per_request_field()),
    ("axum", |_| servers::plain_axum(false)),
    ("axum-nodelay", |_| servers::plain_axum(true)),
    ("probes", features::probes::serve),
    ("transactions", features::transactions::serve),
    ("tls", features::tls::serve),
    ("crowded", crowded_stop::serve),
    ("replaceable", reload::serve),
    ("additions", additions::serve),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, name, rest @ ..] = arguments.as_slice()
        && flag == child::FLAG
    {
        return find(CHILDREN, name)?.1(rest);
    }

    let named: Vec<_> = arguments.iter().map(|name| find(GROUPS, name)).collect::<Result<_>>()?;
    for (name, run) in if named.is_empty() { GROUPS } else { &named } {
        table::heading(name);
        run().with_context(|| format!("the group `{name}` failed"))?;
    }
    Ok(())
}

fn find<T: Copy>(list: &[(&'static str, T)], name: &str) -> Result<(&'static str, T)> {
    let names = || list.iter().map(|entry| entry.0).collect::<Vec<_>>().join(", ");
    let entry = list.iter().find(|entry| entry.0 == name);
    entry.copied().with_context(|| format!("there is no `{name}`; there are {}", names()))
}
