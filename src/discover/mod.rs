//! Turns what a user typed into tables: which ones there are, what format each has, and where its
//! mirror goes.

mod context;
mod overrides;
mod route;
mod search;
mod source_ref;
mod table;
mod walk;

pub use route::Route;
pub use search::{KnownTable, Naming, Search, SearchFailure};
pub use source_ref::SourceRef;
pub use table::Table;
