//! What a watcher learns from a sync while it runs, and what it can tell that sync.

use super::refusal::Refusal;
use crate::discover::Route;
use crate::format::Mirror;
use crate::model::Location;

pub trait Observer {
    /// Is called with the mirror when it has been opened, and after each commit.
    fn saw_head(&self, _route: &Route<'_>, _mirror: &dyn Mirror) {}

    /// Is called with the commit time of the oldest version that the mirror lacks.
    fn saw_lag(&self, _since_ms: i64) {}

    /// Whether a writer still has this commit's file open. It may wait a moment to find out.
    fn is_being_written(&self, _file: &Location) -> bool {
        false
    }

    /// What stopped the table's previous sync.
    fn last_refusal(&self) -> Option<Refusal> {
        None
    }
}

pub struct Unobserved;

impl Observer for Unobserved {}
