//! Turns what an expression gives into what the engine stores.

use std::sync::Mutex;

use crate::plan::Value;

pub fn unit((): ()) -> Option<Value> {
    None
}

pub fn shared<T: Send + 'static>(value: T) -> Option<Value> {
    Some(Box::new(value))
}

pub fn shared_option<T: Send + 'static>(value: Option<T>) -> Option<Value> {
    value.and_then(shared)
}

/// A value that is taken and never borrowed waits in a `Mutex`, so that it need not be `Sync`.
pub fn moved<T: Send + 'static>(value: T) -> Option<Value> {
    shared(Mutex::new(value))
}

pub fn moved_option<T: Send + 'static>(value: Option<T>) -> Option<Value> {
    value.and_then(moved)
}
