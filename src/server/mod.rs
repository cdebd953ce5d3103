//! The watcher's HTTP server: routes to operate it, and a read-only Iceberg REST catalog.

mod catalog;
mod connections;
mod errors;
mod listener;
mod login;
mod metrics;
mod notify;
mod operation;
mod pagination;

pub use listener::{Listener, Routes};
