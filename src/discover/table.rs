//! One table to mirror, as the user named it. Nothing of it has been read yet.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::context::Context;
use super::overrides::refuse_changed_content;
use super::source_ref::SourceRef;
use crate::catalog::{Catalog, TableName};
use crate::error::{Error, Result};
use crate::model::{Location, MirrorOptions, RefusalPolicy, State};
use crate::options::Options;
use crate::storage::Storage;

pub struct Table {
    pub(super) context: Arc<Context>,
    pub source: SourceRef,
    /// The mirror's directory, if `--target` chose it.
    pub target: Option<Location>,
    /// The mirror's name in a catalog and in `serve`.
    pub name: TableName,
    /// `--rebuild` asks for one restart, and not for one at every sync of a watcher.
    rebuild_is_pending: AtomicBool,
}

impl Table {
    /// `subdirectory` is the mirror's path below `--target`, if that is the parent of several.
    pub(super) fn new(
        context: &Arc<Context>,
        source: SourceRef,
        subdirectory: Option<&str>,
    ) -> Result<Self> {
        let target = context.target.as_ref().map(|target| match subdirectory {
            Some(subdirectory) => target.join(subdirectory),
            None => target.clone(),
        });
        let name = match (&context.options.name, &source) {
            (Some(name), _) => TableName::parse(name, &source.short_name())?,
            (None, SourceRef::Catalog(name)) => name.clone(),
            (None, _) => {
                TableName { namespace: vec!["default".into()], table: source.short_name() }
            }
        };
        let rebuild_is_pending = AtomicBool::new(context.options.rebuild);
        Ok(Self { context: context.clone(), source, target, name, rebuild_is_pending })
    }

    /// The options of this run.
    pub fn options(&self) -> &Options {
        &self.context.options
    }

    /// The source's storage, without any credentials that its catalog vends.
    pub fn storage(&self) -> &Storage {
        &self.context.storage
    }

    /// The catalog that `--source-catalog` names.
    pub fn source_catalog(&self) -> Result<&dyn Catalog> {
        let service = self.context.source_catalog.as_ref();
        let missing = || Error::Usage(format!("{} needs --source-catalog", self.source));
        service.ok_or_else(missing)?.for_sources()
    }

    /// Which findings stop this run, for a mirror with these options.
    pub fn refusal_policy<'a>(&self, options: &'a MirrorOptions) -> RefusalPolicy<'a> {
        RefusalPolicy { is_strict: self.options().strict, ..options.refusal_policy() }
    }

    pub fn rebuild_is_pending(&self) -> bool {
        self.rebuild_is_pending.load(Relaxed)
    }

    pub fn mark_rebuilt(&self) {
        self.rebuild_is_pending.store(false, Relaxed);
    }

    /// The options with which a mirror in this state continues. Refuses if this run changes one
    /// that needs `--rebuild`.
    pub fn options_to_continue(&self, state: Option<&State>) -> Result<MirrorOptions> {
        let options = self.options_to_rebuild(state);
        if let Some(state) = state {
            refuse_changed_content(&state.options, &options)?;
        }
        Ok(options)
    }

    /// The options with which a mirror in this state starts again.
    pub fn options_to_rebuild(&self, state: Option<&State>) -> MirrorOptions {
        let stored = state.map(|state| state.options.clone());
        self.context.overrides.apply_to(stored.unwrap_or_default())
    }
}
