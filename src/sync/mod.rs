//! One table, one pass: find what is new, translate it, commit it, publish it.

mod context;
mod footers;
mod job;
mod origin;
mod pass;
mod published;
mod route;
mod shaping;
mod survey;
mod translate;

pub use context::Context;
pub use job::Job;
pub use origin::Origin;
pub use published::Served;
