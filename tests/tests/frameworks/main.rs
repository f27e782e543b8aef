//! axum, tonic and TLS, on real sockets in the test's own process.

mod addresses;
mod app;
mod axum_services;
mod certificates;
mod grpc_calls;
mod grpc_deadlines;
mod grpc_health;
mod grpc_per_request;
mod grpc_service;
mod grpcurl;
mod layers;
mod several_servers;
mod tls;
#[cfg(unix)]
mod unix_sockets;
mod websockets;
