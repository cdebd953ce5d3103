//! What the formats have in common, in neither's words. Nothing here does I/O.

mod evidence;
mod evolution;
mod file;
mod layout;
mod schema;
mod state;
pub mod text;
mod value;
pub mod vector;

pub use evidence::{Evidence, Fact, Sighting};
pub use evolution::Evolution;
pub use file::{ColumnStats, DataFile, Deleted, PathKey, PathMap, Touch, Touched};
pub use layout::{Column, Layout, Match, Stored, TimeUnit};
pub use schema::{Binding, Field, FieldId, Kind, Quirk, Role, Table};
pub use state::{Encoding, Format, History, Position, Shaping, State};
pub use value::Value;
