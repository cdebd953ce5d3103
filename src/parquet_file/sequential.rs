//! A range of a file's bytes, for libraries that take a reader.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};

use super::Content;
use crate::model::Location;

/// How much is fetched at once, on local disk and in an object store.
const LOCAL_PIECE: u64 = 1 << 20;
const REMOTE_PIECE: u64 = 8 << 20;

/// Its errors wrap our own, which [`Error::of_decoder`](crate::error::Error::of_decoder) finds again.
pub struct Sequential {
    content: Content,
    location: Location,
    unfetched: Range<u64>,
    unread: Bytes,
}

impl Sequential {
    pub(super) fn new(content: Content, location: Location, range: Range<u64>) -> Self {
        Self { content, location, unfetched: range, unread: Bytes::new() }
    }
}

impl BufRead for Sequential {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() && !self.unfetched.is_empty() {
            let length = if self.location.is_local() { LOCAL_PIECE } else { REMOTE_PIECE };
            let piece = self.unfetched.start..self.unfetched.end.min(self.unfetched.start + length);
            self.unfetched.start = piece.end;
            self.unread =
                self.content.get_range(&self.location, piece).map_err(io::Error::other)?;
        }
        Ok(&self.unread)
    }

    fn consume(&mut self, length: usize) {
        self.unread.advance(length);
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
