//! Keeps tables in sync. File events and notifications wake a table, and a poll catches the rest.

mod events;
mod history;
mod idle;
mod news;
mod open_files;
mod scheduler;
mod served;
mod watched_table;
mod watcher;

pub use history::SyncHistory;
pub use scheduler::{Scheduler, Stop};
pub use served::ServedHead;
pub use watched_table::WatchedTable;
pub use watcher::Watcher;
