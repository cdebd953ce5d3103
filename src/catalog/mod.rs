//! Catalogs, as places to publish mirrors and to find sources. The mirror's directory is the
//! truth, and a catalog follows it.

mod auth;
mod client;
mod name;
mod publish;
mod shapes;
mod sigv4;
mod tables;
pub mod unity;
mod updates;
mod vended;

pub use client::Client;
pub use name::TableName;
pub use publish::{disagreement, position, publish};
pub use sigv4::Signer;
pub use updates::public_properties;
pub use vended::with_vended;

type Properties = std::collections::BTreeMap<String, String>;
