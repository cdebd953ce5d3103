//! Generates Delta tables, and reads them with `delta_kernel`.

mod deletion_vector;
mod generator;
pub mod kernel;
mod partition_value;
mod statistics;

pub use generator::{Checkpoints, DeltaTable};
