//! Tells from a version's changes alone that it is refused for the same file as the one before.
//! Otherwise each commit to a refused table would cost a look at all of its files.

use crate::check::FormatRules;
use crate::format::{Source, Version};
use crate::model::{FileId, Finding, MirrorOptions, Position, RefusalPolicy, SourceSchema};

#[derive(Clone)]
pub struct Refusal {
    pub findings: Vec<Finding>,
    /// The newest version for which they are known to hold.
    pub position: Position,
    /// That version's schema, if the source gave it.
    schema: Option<SourceSchema>,
    /// The refusing findings that are about files.
    causes: Vec<Cause>,
    circumstances: Circumstances,
}

/// If these change, as when another process cures the table, a refusal says nothing any more.
#[derive(Clone, PartialEq)]
pub struct Circumstances {
    pub mirrored: Option<Position>,
    pub options: MirrorOptions,
}

#[derive(Clone)]
struct Cause {
    files: Vec<FileId>,
    /// Whether the removal of other files may allow an encoding that cures it.
    depends_on_other_files: bool,
}

impl Refusal {
    /// `None` if no file is to blame. Such a refusal is cheap to reach again.
    pub fn new(
        findings: &[Finding],
        version: &dyn Version,
        circumstances: Circumstances,
        rules: &dyn FormatRules,
        policy: RefusalPolicy<'_>,
    ) -> Option<Self> {
        let mut causes = Vec::new();
        for finding in findings.iter().filter(|it| policy.refuses(it) && !it.files.is_empty()) {
            causes.push(Cause {
                files: finding.files.iter().map(|file| FileId::of(file)).collect(),
                depends_on_other_files: rules.depends_on_encoding(finding),
            });
        }
        let info = version.info();
        (!causes.is_empty()).then(|| Self {
            findings: findings.to_vec(),
            position: info.position.clone(),
            schema: info.schema.clone(),
            causes,
            circumstances,
        })
    }

    pub fn applies_in(&self, circumstances: &Circumstances) -> bool {
        self.circumstances == *circumstances
    }

    /// Moves on through the pending versions at `indexes`, of which the first must follow
    /// `position`, for as long as they are refused too. Returns how many that are.
    pub fn follow(&mut self, source: &dyn Source, indexes: std::ops::Range<usize>) -> usize {
        let count = indexes.len();
        for (refused, index) in indexes.enumerate() {
            match source.pending_version(index, Some(&self.position)) {
                Ok(version) if self.holds_for(&*version) => {
                    self.position = version.info().position.clone();
                }
                _ => return refused,
            }
        }
        count
    }

    fn holds_for(&self, next: &dyn Version) -> bool {
        let schema = &next.info().schema;
        if schema.is_some() && *schema != self.schema {
            return false;
        }
        let Ok(Some(changes)) = next.changes() else { return false };
        let removes_files = changes.files.values().any(|it| it.is_removed || it.is_rewritten);
        // All must hold, so that the findings never name a file that is gone.
        self.causes.iter().all(|cause| {
            let is_touched = cause.files.iter().any(|file| changes.files.contains_key(file));
            let may_be_cured = is_touched || (cause.depends_on_other_files && removes_files);
            !may_be_cured
        })
    }
}
