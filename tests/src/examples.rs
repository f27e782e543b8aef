//! The examples' servers, which use only public items.

#[path = "../../examples/line_server/server.rs"]
pub mod line_server;
#[path = "../../examples/poem_server/server.rs"]
pub mod poem_server;
