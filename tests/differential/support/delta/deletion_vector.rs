//! Writes deletion vectors with the kernel, in each of the three storage types.

use std::path::Path;

use delta_kernel::actions::deletion_vector_writer::{
    KernelDeletionVector, StreamingDeletionVectorWriter,
};
use fastrand::Rng;
use serde_json::{Value as Json, json};
use url::Url;
use uuid::Uuid;

use crate::support::random::pick;

/// Deletes at least one of `row_count` rows, and returns the vector's descriptor.
pub fn write_random(rng: &mut Rng, root: &Path, row_count: usize) -> Json {
    let mut bytes = Vec::new();
    let mut writer = StreamingDeletionVectorWriter::new(&mut bytes);
    // Only the last vector of the file is used, so that its offset varies.
    let vectors = (0..rng.u8(1..=3)).map(|_| {
        let mut vector = KernelDeletionVector::new();
        let count = rng.usize(1..=row_count);
        vector.add_deleted_row_indexes(rng.choose_multiple(0..row_count as u64, count));
        writer.write_deletion_vector(vector).unwrap()
    });
    let written = vectors.collect::<Vec<_>>().pop().unwrap();
    writer.finalize().unwrap();

    let mut descriptor =
        json!({"sizeInBytes": written.size_in_bytes, "cardinality": written.cardinality});
    let storage_type = pick(rng, &["i", "u", "p"]);
    descriptor["storageType"] = storage_type.into();
    if storage_type == "i" {
        // An inline vector has neither the length before it nor the checksum after it.
        let mut vector = bytes[written.offset as usize + 4..bytes.len() - 4].to_vec();
        vector.resize(vector.len().next_multiple_of(4), 0);
        descriptor["pathOrInlineDv"] = z85::encode(vector).into();
        return descriptor;
    }
    let id = Uuid::from_u128(rng.u128(..));
    let prefix = if storage_type == "u" { pick(rng, &["", "ab"]) } else { "a b%20" };
    let path = root.join(prefix).join(format!("deletion_vector_{id}.bin"));
    std::fs::create_dir_all(root.join(prefix)).unwrap();
    std::fs::write(&path, bytes).unwrap();
    descriptor["offset"] = written.offset.into();
    descriptor["pathOrInlineDv"] = match storage_type {
        "u" => format!("{prefix}{}", z85::encode(id.as_bytes())).into(),
        _ => Url::from_file_path(path).unwrap().as_str().into(),
    };
    descriptor
}
