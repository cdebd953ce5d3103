//! Keeps tables in sync. File events and notifications wake a table, and a poll catches the rest.

mod events;
mod history;
mod idle;
mod scheduler;
mod watched_table;
mod watcher;

pub use history::SyncHistory;
pub use scheduler::{Scheduler, Stop};
pub use watched_table::{ServedHead, WatchedTable};
pub use watcher::Watcher;
