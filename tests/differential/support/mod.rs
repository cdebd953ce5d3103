//! Generates tables, runs lakemirror, and reads tables with the reference crates.

pub mod random;
