//! Decides for each file whether it is shared or copied, and what the cheapest copy that cures it is.
//!
//! No list says which copy cures which finding. The rules are asked about each copy that could be
//! made, as they are about any file. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::recipe::{Recipe, Treatment};
use super::shape::{Origin, Shape, Shaper};
use crate::check::{self, FormatRules, Oddity, ProposedMirror, oddities};
use crate::model::{
    CopyTotals, DataType, Effect, Evidence, Fact, FileColumn, Finding, FooterGroup, Location,
    Repair, Role,
};

/// What verdicts depend on, apart from the mirror and its files.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub rules: &'a dyn FormatRules,
    pub is_strict: bool,
    pub source_root: &'a Location,
    pub mirror_root: &'a Location,
}

pub struct Verdicts<'a> {
    pub circumstances: Circumstances<'a>,
    pub proposed: ProposedMirror<'a>,
}

/// A finding's code, and its column if it has one.
type Problem = (String, Option<String>);

impl Verdicts<'_> {
    /// The scanned files as they are once the copies have been made, and roughly what those take.
    pub fn repaired_evidence(&self) -> (Evidence, CopyTotals) {
        let original = self.proposed.evidence;
        let mut copies = CopyTotals::default();
        let mut groups = Vec::new();
        for group in &original.footer_groups {
            let recipe = self.recipe(group);
            if recipe.is_some() {
                copies.add(group.files, group.bytes);
            }
            groups
                .push(recipe.map_or_else(|| group.clone(), |recipe| self.outcome(&recipe, group)));
        }
        (evidence_of(groups, original.covers_all_files), copies)
    }

    /// `None` if these files are shared: they need no copy, or none would cure anything.
    pub fn recipe(&self, group: &FooterGroup) -> Option<Recipe> {
        let ProposedMirror { schema, encoding, options, .. } = self.proposed;
        let before = self.problems(group.clone());
        let wants_plain = options.repair == Some(Repair::All);
        if before.is_empty() && !wants_plain {
            return None;
        }
        let shapes =
            Shaper::columns(self.circumstances.rules, encoding, schema, &group.file_schema);
        let is_not_plain = wants_plain && !self.is_plain(group, &shapes);
        let mut recipe = self.cheapest_recipe(group, shapes)?;
        if wants_plain {
            self.make_plain(&mut recipe, group);
        }

        let mut fullest = recipe.clone();
        for (shape, treatment) in &mut fullest.columns {
            if shape.can_be_rewritten() {
                *treatment = Treatment::Rewrite;
            }
        }
        let incurable = self.problems(self.outcome(&fullest, group));
        for (_, column) in self.problems(self.outcome(&recipe, group)).difference(&incurable) {
            let id = column.as_ref().and_then(|path| schema.column_of_path(path)).map(|it| it.id);
            for (shape, treatment) in &mut recipe.columns {
                // A finding without a column is about all of the file's pages.
                let is_concerned = id.map_or(*treatment == Treatment::Keep, |id| id == shape.id);
                if is_concerned && shape.can_be_rewritten() {
                    *treatment = Treatment::Rewrite;
                }
            }
        }
        // A Parquet file must have a column, or it has no rows either.
        if recipe.stored().next().is_none() {
            let (_, treatment) = recipe.columns.iter_mut().find(|(it, _)| it.can_be_rewritten())?;
            *treatment = Treatment::Rewrite;
        }
        let cures_something = !before.is_subset(&self.problems(self.outcome(&recipe, group)));
        (cures_something || is_not_plain).then_some(recipe)
    }

    /// Keeps every column that can be kept. `None` if one can be neither kept nor rewritten.
    fn cheapest_recipe(&self, group: &FooterGroup, shapes: Vec<Shape>) -> Option<Recipe> {
        let mut columns = Vec::new();
        for shape in shapes {
            let treatment = if shape.can_be_kept() {
                Treatment::Keep
            } else if shape.column().is_none()
                || self.proposed.encoding.partition_by.contains(&shape.id)
            {
                Treatment::Omit
            } else if shape.can_be_rewritten() {
                Treatment::Rewrite
            } else {
                return None;
            };
            columns.push((shape, treatment));
        }
        columns.sort_by_key(|(shape, _)| shape.position());
        let hides_columns = self.proposed.schema.has_field_with_role(Role::Excluded);
        Some(Recipe {
            columns,
            needs_new_file: hides_columns || group.facts.contains(&Fact::NotParquet),
        })
    }

    fn outcome(&self, recipe: &Recipe, group: &FooterGroup) -> FooterGroup {
        let root = self.circumstances.mirror_root;
        recipe
            .outcome(group, |fact| root.contains(if fact == Fact::PathHasHash { '#' } else { '?' }))
    }

    /// The findings about these files that are a reason to copy them.
    fn problems(&self, group: FooterGroup) -> BTreeSet<Problem> {
        let evidence = &evidence_of(vec![group], false);
        let proposed = ProposedMirror { evidence, ..self.proposed };
        let mut findings = check::findings(self.circumstances.rules, &proposed);
        findings.retain(|finding| self.is_reason_to_copy(finding));
        findings.into_iter().map(|finding| (finding.code, finding.column)).collect()
    }

    fn is_reason_to_copy(&self, finding: &Finding) -> bool {
        let Circumstances { rules, is_strict, .. } = self.circumstances;
        let readers = &self.proposed.options.readers;
        let concerns_readers = finding.readers.iter().any(|reader| readers.favours(*reader));
        let is_serious = match finding.effect {
            Effect::Untranslatable => true,
            Effect::Note => false,
            Effect::WrongRows | Effect::ReadError => {
                concerns_readers && (is_strict || !rules.is_cured_by_setting(finding))
            }
        };
        is_serious && !finding.files.is_empty()
    }

    fn is_plain(&self, group: &FooterGroup, shapes: &[Shape]) -> bool {
        let Circumstances { rules, source_root, mirror_root, .. } = self.circumstances;
        let is_inside_source = mirror_root.path_below(source_root).is_some();
        let is_unusual = |fact: &Fact| match fact {
            Fact::OutsideMirror | Fact::AboveMirror | Fact::OtherBucket => !is_inside_source,
            Fact::NotParquet | Fact::ArrowHint(_) | Fact::RleBooleans => true,
            other => is_about_pages(*other),
        };
        let is_odd = |shape: &Shape| match shape.column() {
            Some(column) => {
                !is_plain_column(column, shape) || (rules.needs_field_ids() && column.id.is_none())
            }
            None => self.must_be_added(shape),
        };
        !group.facts.iter().any(is_unusual) && !shapes.iter().any(|shape| shape.has(&is_odd))
    }

    /// Whether a plain file holds a column that its original lacks.
    fn must_be_added(&self, shape: &Shape) -> bool {
        let is_partition_column = self.proposed.encoding.partition_by.contains(&shape.id);
        matches!(shape.origin, Origin::Absent { default: Some(_) })
            || (is_partition_column && self.circumstances.rules.needs_field_ids())
    }

    /// Rewrites each column that a new footer does not make plain.
    fn make_plain(&self, recipe: &mut Recipe, group: &FooterGroup) {
        let has_odd_pages = group.facts.iter().any(|fact| is_about_pages(*fact));
        let has_rle_booleans = group.facts.contains(&Fact::RleBooleans);
        let stays_odd = |shape: &Shape| match (shape.column(), shape.relabelled_type()) {
            (Some(column), Some(parquet_type)) => {
                let is_leaf = !shape.data_type.is_nested();
                has_odd_pages
                    || (has_rle_booleans && shape.data_type == DataType::Boolean)
                    || (is_leaf
                        && !is_plain_column(&FileColumn { parquet_type, ..column.clone() }, shape))
            }
            _ => self.must_be_added(shape),
        };
        for (shape, treatment) in &mut recipe.columns {
            if shape.has(&stays_odd) && shape.can_be_rewritten() {
                *treatment = Treatment::Rewrite;
            }
        }
    }
}

fn is_about_pages(fact: Fact) -> bool {
    matches!(
        fact,
        Fact::SplitFloats | Fact::SplitOtherValues | Fact::EncodedFixedValues | Fact::Codec(_)
    )
}

/// No copy undoes the shredding of a variant, so that counts as plain.
fn is_plain_column(column: &FileColumn, shape: &Shape) -> bool {
    let oddities = oddities(column, &shape.data_type);
    oddities.is_some_and(|all| all.iter().all(|oddity| *oddity == Oddity::ShreddedVariant))
}

fn evidence_of(footer_groups: Vec<FooterGroup>, covers_all_files: bool) -> Evidence {
    let mut facts = BTreeMap::new();
    for group in &footer_groups {
        for fact in &group.facts {
            facts.entry(*fact).or_insert_with(|| group.example_file.clone());
        }
    }
    Evidence { footer_groups, covers_all_files, facts }
}
