//! Looks at the data files that a scan yields. It reads their footers where that is needed, corrects
//! their metadata, and gathers the [`Evidence`](crate::model::Evidence) that the rules judge.

mod footers;
mod inspector;
mod metadata_facts;
mod value_facts;

pub use footers::FooterCache;
pub use inspector::{FileInspector, Inspection, Sampling};
