//! Carries field ids from one version of a table to the next, and says how big the step is.

use std::collections::{HashMap, HashSet};

use super::schema::{Binding, Field, FieldId, Quirk, Role, Table, each_mut};

/// Ids that we invent for elements, keys and values start here, far above any that the source
/// will hand out later. Those of spare columns start at [`FIRST_SPARE_ID`].
const FIRST_NESTED_ID: FieldId = 1_000_000_000;
const FIRST_SPARE_ID: FieldId = 2_000_000_000;

/// What a change of a table's shape asks of its mirror, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evolution {
    /// Nothing that was known of the live files has changed.
    Compatible,
    /// Legal evolution, but the live files must be checked again.
    Recheck,
    /// Not evolution: earlier snapshots cannot share the new ids and names.
    Restart,
}

impl Table {
    /// Gives every field an id, keeping those that it had in `prior`, and keeps what `prior` knew
    /// of columns that are gone but may remain in data files.
    pub fn follow(&mut self, prior: Option<&Table>) -> Evolution {
        let Some(prior) = prior else {
            self.number(&Table::new(Vec::new(), self.binding));
            return Evolution::Restart;
        };
        let mut merged = self.clone();
        let mut merge = Merge::new(self, prior);
        merge.structs(&mut merged.fields, &prior.fields);
        if merge.step == Evolution::Restart {
            self.restart(prior);
            self.keep_excluded(prior);
            return Evolution::Restart;
        }
        merged.number(prior);
        let ids = |table: &Table| table.partition_columns().map(|f| f.id).collect::<Vec<_>>();
        let moved = ids(&merged) != ids(prior) || merged.binding != prior.binding;
        let doubted = merged.doubtful && merged.fields != prior.fields;
        *self = merged;
        if moved || doubted { Evolution::Recheck } else { merge.step }
    }

    /// Numbers the fields afresh. One that has no id of its own keeps the id that `prior` had for
    /// the same name and type, so that the mirror's old partition specs still mean what they did.
    pub fn restart(&mut self, prior: &Table) {
        fn reuse(fields: &mut [Field], prior: &[Field]) {
            let by_name: HashMap<_, _> = prior.iter().map(|f| (f.stored_name(), f)).collect();
            for field in fields.iter_mut().filter(|field| field.role != Role::Spare) {
                let old = by_name.get(field.stored_name()).filter(|old| old.role != Role::Spare);
                if let Some(old) = old.filter(|old| old.kind == field.kind) {
                    field.id = old.id;
                    reuse(&mut field.children, &old.children);
                }
            }
        }
        if self.fields.iter().all(|field| field.id == 0) {
            reuse(&mut self.fields, &prior.fields);
        }
        self.number(prior);
    }

    /// Hides the fields that `prior` excluded, which may have been renamed since.
    pub fn keep_excluded(&mut self, prior: &Table) {
        let mut excluded = HashSet::new();
        each_mut(&mut prior.fields.clone(), &mut |field| {
            excluded
                .extend((field.role == Role::Excluded).then(|| (field.id, field.stored.clone())));
        });
        each_mut(&mut self.fields, &mut |field| {
            if excluded.contains(&(field.id, field.stored.clone())) {
                field.role = Role::Excluded;
            }
        });
    }

    /// Gives an id to each field that lacks one. Struct fields are numbered depth first, as Spark
    /// does, so that enabling column mapping later usually changes none.
    pub(super) fn number(&mut self, prior: &Table) {
        fn assign(fields: &mut [Field], range: usize, last: &mut [FieldId; 3]) {
            for field in fields {
                let range = if field.role == Role::Spare { 2 } else { range };
                if field.id == 0 {
                    last[range] = last[range].saturating_add(1);
                    field.id = last[range];
                }
                let inner = if range == 2 { 2 } else { usize::from(field.kind.is_collection()) };
                assign(&mut field.children, inner, last);
            }
        }
        let mut last = [self.last_id.max(prior.last_id), FIRST_NESTED_ID, FIRST_SPARE_ID];
        for id in ids(&self.fields).into_iter().chain(ids(&prior.fields)) {
            let range = usize::from(id >= FIRST_NESTED_ID) + usize::from(id >= FIRST_SPARE_ID);
            last[range] = last[range].max(id);
        }
        assign(&mut self.fields, 0, &mut last);
        self.last_id = last[0];
    }

    /// An id that two fields share, which no valid schema has.
    pub fn repeated_id(&self) -> Option<FieldId> {
        let mut seen = HashSet::new();
        ids(&self.fields).into_iter().find(|id| *id != 0 && !seen.insert(*id))
    }
}

fn ids(fields: &[Field]) -> Vec<FieldId> {
    fields.iter().flat_map(|field| [vec![field.id], ids(&field.children)].concat()).collect()
}

struct Merge {
    step: Evolution,
    ignore_case: bool,
    prior_ids: HashSet<FieldId>,
}

impl Merge {
    fn new(table: &Table, prior: &Table) -> Self {
        Self {
            step: Evolution::Compatible,
            ignore_case: table.binding == Binding::Name,
            prior_ids: ids(&prior.fields).into_iter().collect(),
        }
    }

    fn raise(&mut self, step: Evolution, when: bool) {
        if when {
            self.step = self.step.max(step);
        }
    }

    fn fold(&self, name: &str) -> String {
        if self.ignore_case { name.to_lowercase() } else { name.to_owned() }
    }

    fn structs(&mut self, fields: &mut Vec<Field>, prior: &[Field]) {
        let by_id: HashMap<_, _> = prior.iter().map(|f| (f.id, f)).collect();
        let mut by_stored = HashMap::new();
        for old in prior {
            by_stored.extend(old.stored.iter().map(|name| (self.fold(name), old)));
        }
        let names: HashSet<_> = prior.iter().map(|f| f.name.to_lowercase()).collect();
        let mut used = HashSet::new();
        for field in fields.iter_mut() {
            let holders: Vec<&Field> =
                field.stored.iter().filter_map(|n| by_stored.get(&self.fold(n)).copied()).collect();
            let is_spare = field.role == Role::Spare;
            let old = match field.id {
                0 => holders.first().copied().filter(|old| match old.role {
                    Role::Spare | Role::Dropped => is_spare,
                    Role::Column | Role::Excluded => !is_spare,
                }),
                id => by_id.get(&id).copied(),
            };
            // One name mapping serves all snapshots, so a stored name cannot pass to another id.
            for holder in holders.iter().filter(|h| old.is_none_or(|old| old.id != h.id)) {
                used.insert(holder.id);
                let was_shown = holder.role != Role::Spare;
                self.raise(if was_shown { Evolution::Restart } else { Evolution::Recheck }, true);
            }
            match old {
                Some(old) if is_spare => *field = old.clone(),
                Some(old) => self.field(field, old),
                None if is_spare => {}
                None => {
                    let moved = ids(std::slice::from_ref(field));
                    let moved = moved.iter().any(|id| self.prior_ids.contains(id));
                    self.raise(Evolution::Restart, moved);
                    let has_default =
                        field.default.is_some() || field.quirks.contains(&Quirk::SparkDefault);
                    let readded = names.contains(&field.name.to_lowercase());
                    self.raise(Evolution::Recheck, field.required || has_default || readded);
                }
            }
            used.extend(old.map(|old| old.id));
        }
        for old in prior.iter().filter(|old| !used.contains(&old.id)) {
            self.raise(Evolution::Recheck, old.is_shown());
            let role = if old.role == Role::Spare { Role::Spare } else { Role::Dropped };
            let mut gone = Field { role, ..old.clone() };
            each_mut(std::slice::from_mut(&mut gone), &mut |field| field.doc = None);
            fields.push(gone);
        }
    }

    fn field(&mut self, field: &mut Field, old: &Field) {
        let renumbered = field.id != 0 && field.id != old.id;
        let restored = old.stored.first().is_some_and(|name| !field.stored.contains(name));
        self.raise(
            Evolution::Restart,
            renumbered || restored || !old.kind.promotes_to(&field.kind),
        );
        field.id = old.id;
        field.spellings.clone_from(&old.spellings);
        if old.quirks.contains(&Quirk::SeenAbsent) {
            field.quirks.push(Quirk::SeenAbsent);
        }
        if old.role == Role::Excluded {
            field.role = Role::Excluded;
        }
        let changed = field.kind != old.kind
            || field.name != old.name
            || field.stored != old.stored
            || field.default != old.default
            || field.quirks != old.quirks
            || field.role != old.role
            || (field.required && !old.required);
        self.raise(Evolution::Recheck, changed);
        if !field.kind.is_collection() {
            self.structs(&mut field.children, &old.children);
        } else {
            for (child, old) in field.children.iter_mut().zip(&old.children) {
                self.field(child, old);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    fn named(name: &str, kind: Kind, children: Vec<Field>) -> Field {
        Field { stored: vec![name.to_owned()], children, ..Field::new(name, kind) }
    }

    fn table(columns: &[(&str, Kind)]) -> Table {
        let fields = columns.iter().map(|(name, kind)| named(name, kind.clone(), vec![]));
        Table::new(fields.collect(), Binding::Name)
    }

    fn after(prior: &Table, mut next: Table) -> (Evolution, Table) {
        (next.follow(Some(prior)), next)
    }

    fn first() -> Table {
        let mut first = table(&[("a", Kind::Int), ("b", Kind::String)]);
        first.follow(None);
        first
    }

    #[test]
    fn struct_fields_are_numbered_depth_first_and_elements_apart() {
        let element = named("element", Kind::Struct, vec![named("x", Kind::Int, vec![])]);
        let fields = vec![named("l", Kind::List, vec![element]), named("z", Kind::Int, vec![])];
        let mut table = Table::new(fields, Binding::Name);
        table.follow(None);
        assert_eq!(ids(&table.fields), [1, FIRST_NESTED_ID + 1, 2, 3]);
    }

    #[test]
    fn a_column_inserted_in_the_middle_moves_no_id() {
        let next = table(&[("a", Kind::Int), ("new", Kind::Int), ("b", Kind::String)]);
        let (step, next) = after(&first(), next);
        assert_eq!((step, ids(&next.fields)), (Evolution::Compatible, vec![1, 3, 2]));
    }

    #[test]
    fn a_promotion_is_rechecked_and_another_type_restarts() {
        let (step, _) = after(&first(), table(&[("a", Kind::Long), ("b", Kind::String)]));
        assert_eq!(step, Evolution::Recheck);
        let (step, next) = after(&first(), table(&[("a", Kind::Date), ("b", Kind::String)]));
        assert_eq!((step, ids(&next.fields)), (Evolution::Restart, vec![3, 2]));
    }

    #[test]
    fn a_dropped_name_is_remembered_and_its_return_restarts() {
        let (step, dropped) = after(&first(), table(&[("a", Kind::Int)]));
        assert_eq!((step, dropped.fields[1].role), (Evolution::Recheck, Role::Dropped));
        let (step, _) = after(&dropped, table(&[("a", Kind::Int), ("B", Kind::String)]));
        assert_eq!(step, Evolution::Restart);
    }

    #[test]
    fn ids_that_the_source_adopts_later_must_be_ours() {
        let mapped = |a, b| {
            let mut next = table(&[("a", Kind::Int), ("b", Kind::String)]);
            (next.fields[0].id, next.fields[1].id) = (a, b);
            after(&first(), next).0
        };
        assert_eq!((mapped(1, 2), mapped(2, 1)), (Evolution::Compatible, Evolution::Restart));
    }
}
