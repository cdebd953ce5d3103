//! One table, one pass: find what is new, translate it, commit it, publish it.

mod context;
mod detect;
mod footers;
mod idle;
mod job;
mod origin;
mod pass;
mod published;
mod record;
mod route;
mod search;
mod shaping;
mod status;
mod survey;
mod takeover;
mod translate;
mod walk;

use context::Context;
pub use footers::Footers;
pub use job::Job;
use origin::Origin;
pub use published::{Published, Served};
pub use record::Record;
pub use route::Route;
pub use search::Search;
pub use status::seconds_behind;
pub use survey::Survey;
