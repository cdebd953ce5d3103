//! Some of a manifest's blocks, which can be read without the others.

use std::ops::Range;

use crate::format::iceberg::manifest_list::ManifestFile;

/// The end of a manifest's header, or of one of its blocks.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Boundary {
    pub offset: u64,
    /// How many of the manifest's row ids the entries before it inherit. `u64::MAX` if that is unknown.
    pub inherited_rows: u64,
}

/// A part is one or more whole blocks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parts {
    pub header_length: u64,
    /// Where each starts and ends, in the file's order.
    pub spans: Vec<Range<Boundary>>,
}

impl Parts {
    /// The bytes to fetch: the header, and then each part.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let parts = self.spans.iter().map(|span| span.start.offset..span.end.offset);
        std::iter::once(0..self.header_length).chain(parts).collect()
    }
}

/// A manifest that is to be read.
#[derive(Clone)]
pub struct Selection<'m> {
    pub manifest: &'m ManifestFile,
    /// `None` if all of it is.
    pub parts: Option<Parts>,
}

impl<'m> Selection<'m> {
    pub fn whole(manifest: &'m ManifestFile) -> Self {
        Self { manifest, parts: None }
    }

    /// How many bytes it takes in storage. 0 if that is unknown.
    pub fn length(&self) -> u64 {
        let Some(parts) = &self.parts else { return self.manifest.length };
        parts.ranges().iter().map(|range| range.end - range.start).sum()
    }
}
