//! One sync of one table: find the versions that the mirror lacks, translate and commit them, and
//! publish the result. It knows formats and catalogs only by their traits.
//!
//! From the outside in:
//!
//! - `run` opens the mirror, starts again after a lost race, publishes, and collects garbage.
//! - `pass` goes through the pending versions, and commits them.
//! - `translate` turns one version of the source into one version of the mirror.
//! - `plan` makes the decisions of both, without any I/O.

mod judge;
mod pass;
mod plan;
mod run;
#[cfg(test)]
mod tests;
mod translate;

pub use run::{Outcome, sync_table};
