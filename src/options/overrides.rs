//! Putting one set of options on top of another.
//!
//! An override applies if it is set: `Some`, `true`, or a list that is not empty. It replaces the
//! value below it, except that the `*-option` settings add up.

use super::{Options, ServerOptions, Setting, VerifyOptions};

impl Options {
    pub(crate) fn with_overrides(&self, overrides: &Self) -> Self {
        let base = self.clone();
        let top = overrides.clone();
        let mut options = Self {
            to: top.to.or(base.to),
            target: top.target.or(base.target),
            target_is_parent: top.target_is_parent || base.target_is_parent,
            format_version: top.format_version.or(base.format_version),
            history: top.history.or(base.history),
            readers: top.readers.or(base.readers),
            strict: top.strict || base.strict,
            repair: top.repair.or(base.repair),
            cast: top.cast || base.cast,
            exclude_column: non_empty_or(top.exclude_column, base.exclude_column),
            rebuild: top.rebuild || base.rebuild,
            takeover: top.takeover || base.takeover,
            dry_run: top.dry_run || base.dry_run,
            recursive: top.recursive || base.recursive,
            include: non_empty_or(top.include, base.include),
            exclude: non_empty_or(top.exclude, base.exclude),
            source_catalog: top.source_catalog.or(base.source_catalog),
            source_catalog_option: top.source_catalog_option,
            partition_timezone: top.partition_timezone.or(base.partition_timezone),
            relocate: non_empty_or(top.relocate, base.relocate),
            footers: top.footers.or(base.footers),
            storage_option: top.storage_option,
            target_storage_option: top.target_storage_option,
            catalog: top.catalog.or(base.catalog),
            name: top.name.or(base.name),
            catalog_option: top.catalog_option,
            keep_versions: top.keep_versions.or(base.keep_versions),
            keep_for: top.keep_for.or(base.keep_for),
            grace_period: top.grace_period.or(base.grace_period),
            shard: top.shard.or(base.shard),
            jobs: top.jobs.or(base.jobs),
            poll_interval: top.poll_interval.or(base.poll_interval),
            max_lag: top.max_lag.or(base.max_lag),
        };
        options.inherit_settings(self);
        options
    }

    /// Adds the `*-option` settings of `base`, so that a table can change one of many.
    pub(crate) fn inherit_settings(&mut self, base: &Self) {
        inherit(&mut self.source_catalog_option, &base.source_catalog_option);
        inherit(&mut self.storage_option, &base.storage_option);
        inherit(&mut self.target_storage_option, &base.target_storage_option);
        inherit(&mut self.catalog_option, &base.catalog_option);
    }
}

impl ServerOptions {
    pub(crate) fn with_overrides(&self, overrides: &Self) -> Self {
        let base = self.clone();
        let top = overrides.clone();
        Self {
            listen: top.listen.or(base.listen),
            login: non_empty_or(top.login, base.login),
            allow_anonymous: top.allow_anonymous || base.allow_anonymous,
            tls_cert: top.tls_cert.or(base.tls_cert),
            tls_key: top.tls_key.or(base.tls_key),
        }
    }
}

impl VerifyOptions {
    pub(crate) fn with_overrides(&self, overrides: &Self) -> Self {
        let mut reader_option = overrides.reader_option.clone();
        inherit(&mut reader_option, &self.reader_option);
        Self { reader: overrides.reader.or(self.reader), reader_option }
    }
}

fn non_empty_or<T>(list: Vec<T>, fallback: Vec<T>) -> Vec<T> {
    if list.is_empty() { fallback } else { list }
}

/// Adds the settings of `base` that are missing. They go first, because a key's last value wins.
fn inherit(settings: &mut Vec<Setting>, base: &[Setting]) {
    let mut all: Vec<_> =
        base.iter().filter(|setting| !settings.contains(setting)).cloned().collect();
    all.append(settings);
    *settings = all;
}
