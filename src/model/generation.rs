//! The number of the commit for which a file of a mirror was written.
//!
//! A file's name holds it. Once a mirror has a commit of that number, no commit can bring the file
//! in any more. So housekeeping can tell a lost file from one whose commit is only slow.

use uuid::{Builder, Uuid};

/// The number takes the first 48 bits of a UUID, and the rest are random.
const RANDOM_BITS: u32 = 80;
const CUSTOM_UUID_VERSION: usize = 8;

/// A Delta mirror's version, or an Iceberg mirror's sequence number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Generation(pub u64);

impl Generation {
    /// An id for a new file, which no other file has.
    pub fn new_file_id(self) -> Uuid {
        let random = Uuid::new_v4().as_u128() & ((1 << RANDOM_BITS) - 1);
        let bits = u128::from(self.0) << RANDOM_BITS | random;
        Builder::from_custom_bytes(bits.to_be_bytes()).into_uuid()
    }

    /// `None` for the wholly random ids that the first release gave its files.
    pub fn of_file_id(id: Uuid) -> Option<Self> {
        let has_number = id.get_version_num() == CUSTOM_UUID_VERSION;
        has_number.then(|| Self((id.as_u128() >> RANDOM_BITS) as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_unique_and_gives_its_generation_back() {
        let generation = Generation(123_456_789_012);
        assert_ne!(generation.new_file_id(), generation.new_file_id());
        assert_eq!(Generation::of_file_id(generation.new_file_id()), Some(generation));
        assert_eq!(Generation::of_file_id(Uuid::new_v4()), None);
    }
}
