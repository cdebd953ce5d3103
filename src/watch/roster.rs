//! The tables that a watcher has in hand.

use std::sync::{Arc, Mutex};

use crate::parallel::lock;
use crate::sync::Job;

#[derive(Default)]
pub struct Roster(Mutex<Vec<Arc<Job>>>);

impl Roster {
    pub fn new(jobs: &[Arc<Job>]) -> Self {
        Self(jobs.to_vec().into())
    }

    pub fn jobs(&self) -> Vec<Arc<Job>> {
        lock(&self.0).clone()
    }
}
