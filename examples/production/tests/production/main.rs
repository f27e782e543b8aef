//! The service against real servers. `.ci/resources` sets up what these tests need: a PostgreSQL
//! at `TEST_POSTGRES_URL`, and `redis-server` and `nats-server` on the `PATH`.

mod api;
mod cache;
mod configuration;
mod connections;
mod delivery;
mod migration;
mod report;
mod supervisors;
mod support;
mod telemetry;
