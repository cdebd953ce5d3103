//! One table, one pass: find what is new, translate it, commit it, publish it.

mod footers;
mod job;
mod pass;
mod route;
mod shaping;
mod survey;
mod translate;

pub use job::{Context, Job};
