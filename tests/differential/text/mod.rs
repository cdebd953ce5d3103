//! Compares our JSON cursor and our text forms with `serde_json`, `chrono` and `arrow-cast`.
//!
//! The two source files need nothing else from lakemirror, so they are compiled into this test.

#[path = "../../../src/format/delta/json_cursor.rs"]
mod json_cursor;
#[allow(dead_code, reason = "lakemirror uses items of this file that are not compared here")]
#[path = "../../../src/model/text.rs"]
mod ours;

mod dates;
mod decimals;
mod json;
