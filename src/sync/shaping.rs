//! Reconciles the options of this run with those stored in a mirror.

use std::collections::BTreeMap;

use chrono_tz::TZ_VARIANTS;

use crate::check::{Readers, rules};
use crate::error::{Error, Result};
use crate::model::{History, Shaping};
use crate::options::Options;
use crate::storage::location;

/// The shaping options that this run gives, in the form that a mirror stores.
pub struct Wishes {
    excluded: Option<Vec<String>>,
    timezone: Option<String>,
    relocations: Option<BTreeMap<String, String>>,
    pub format_version: Option<u8>,
    readers: Option<Readers>,
    history: Option<History>,
    keep_versions: Option<u64>,
    keep_for_ms: Option<i64>,
    grace_period_ms: Option<i64>,
}

/// The values of a repeatable option, if it was given. An empty value gives none, to clear it.
fn given(values: &[String]) -> Option<impl Iterator<Item = &String>> {
    (!values.is_empty()).then(|| values.iter().filter(|value| !value.is_empty()))
}

impl Wishes {
    pub fn new(options: &Options) -> Result<Self> {
        let zone = |name: &String| {
            let zone = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
            zone.map(|zone| zone.name().to_owned()).ok_or_else(|| {
                Error::Usage(format!(
                    "{name} is no time zone. Give one such as UTC or Europe/Berlin"
                ))
            })
        };
        if options.format_version.is_some_and(|version| !(2..=3).contains(&version)) {
            return Err(Error::Usage("the format version must be 2 or 3".into()));
        }
        if options.grace_period.is_some_and(|grace| grace.as_secs() == 0)
            || options.poll_interval.is_some_and(|poll| poll.is_zero())
        {
            return Err(Error::Usage(
                "--grace-period must be at least 1s, and --poll-interval more than 0".into(),
            ));
        }
        let millis = |time: std::time::Duration| time.as_millis().min(i64::MAX as u128 / 2) as i64;
        let excluded = given(&options.exclude_column).map(std::collections::BTreeSet::from_iter);
        Ok(Self {
            excluded: excluded.map(|paths| paths.into_iter().cloned().collect()),
            timezone: options.partition_timezone.as_ref().map(zone).transpose()?,
            relocations: given(&options.relocate)
                .map(|all| all.map(relocation).collect())
                .transpose()?,
            format_version: options.format_version,
            readers: options.readers.clone(),
            history: options.history,
            keep_versions: options.keep_versions.map(u64::from),
            keep_for_ms: options.keep_for.map(millis),
            grace_period_ms: options.grace_period.map(millis),
        })
    }

    /// Those that this run gives, for use before a mirror has been found.
    pub fn relocations(&self) -> BTreeMap<String, String> {
        self.relocations.clone().unwrap_or_default()
    }

    /// The options to sync with. Refuses to change one that has shaped what the mirror holds,
    /// unless that is about to be rebuilt.
    pub fn apply(&self, stored: Option<&Shaping>, rebuild: bool) -> Result<Shaping> {
        let old = stored.cloned().unwrap_or_default();
        let new = Shaping {
            excluded: self.excluded.clone().unwrap_or_else(|| old.excluded.clone()),
            timezone: self.timezone.clone().or_else(|| old.timezone.clone()),
            relocations: self.relocations.clone().unwrap_or_else(|| old.relocations.clone()),
            format_version: self.format_version.or(old.format_version),
            readers: self.readers.clone().unwrap_or_else(|| old.readers.clone()),
            history: self.history.unwrap_or(old.history),
            keep_versions: self.keep_versions.or(old.keep_versions),
            keep_for_ms: self.keep_for_ms.or(old.keep_for_ms),
            grace_period_ms: self.grace_period_ms.or(old.grace_period_ms),
        };
        let moves = old.relocations.iter().map(|(old, new)| format!("{old}={new}"));
        let changes = [
            ("--exclude-column", new.excluded != old.excluded, old.excluded.join(", ")),
            // Without a zone, no value that needs one has been mirrored.
            (
                "--partition-timezone",
                old.timezone.is_some() && new.timezone != old.timezone,
                old.timezone.clone().unwrap_or_default(),
            ),
            ("--relocate", new.relocations != old.relocations, Vec::from_iter(moves).join(", ")),
            (
                "--format-version",
                old.format_version.is_some() && new.format_version != old.format_version,
                old.format_version.unwrap_or_default().to_string(),
            ),
        ];
        match changes.into_iter().find(|(_, changed, _)| *changed && stored.is_some() && !rebuild) {
            Some((flag, _, was)) => {
                let was = if was.is_empty() {
                    format!("without {flag}")
                } else {
                    format!("with {flag} {was}")
                };
                Err(rules::OPTION_CHANGED.finding(format!("the mirror was written {was}")).into())
            }
            None => Ok(new),
        }
    }
}

/// Splits `OLD=NEW`. Paths of partitioned tables hold `=` too, so the cut is before the first
/// absolute location, and only failing that at the first `=`.
fn relocation(pair: &String) -> Result<(String, String)> {
    let cuts = || pair.match_indices('=').map(|(at, _)| (&pair[..at], &pair[at + 1..]));
    let cut = cuts().find(|(_, new)| location::absolute(new).is_some()).or_else(|| cuts().next());
    match cut.filter(|(old, new)| !old.is_empty() && !new.is_empty()) {
        Some((old, new)) => Ok((old.trim_end_matches('/').to_owned(), location::from_user(new)?)),
        None => Err(Error::Usage(format!("--relocate {pair}: expected OLD=NEW"))),
    }
}
