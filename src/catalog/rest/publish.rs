//! Brings a catalog's entry into step with a mirror.
//!
//! Each round loads the entry, compares it with the mirror, and sends what it lacks. Publishing has
//! succeeded only when a round finds nothing to send. So after a lost race or a lost reply, the
//! next round sees what really happened.

use reqwest::StatusCode;
use serde_json::json;

use super::api::RestApi;
use super::quirks::Quirks;
use super::requests::{CreateNamespaceRequest, RegisterTableRequest};
use super::updates::{Divergence, needed_commit, public_properties};
use crate::catalog::{Properties, TableName};
use crate::error::{Error, Result};
use crate::format::iceberg::metadata::{self, TableMetadata};
use crate::http::{Reply, backoff};
use crate::model::Location;
use crate::storage::Storage;

const MAX_ROUNDS: u32 = 8;

/// The configuration property by which Nessie identifies itself.
const NESSIE_KEY: &str = "nessie.is-nessie-catalog";

/// A catalog writes a metadata file for each commit. These properties make it delete its old ones.
const CLEANUP_PROPERTIES: [(&str, &str); 2] = [
    ("write.metadata.delete-after-commit.enabled", "true"),
    ("write.metadata.previous-versions-max", "10"),
];

/// What became of a request to register a table or to commit to it.
enum Outcome {
    Accepted,
    /// Someone else changed the entry first.
    Conflict(Error),
    BadRequest(Error),
    /// The change may or may not have been made.
    ServerError(Error),
    /// The change may or may not have been made.
    NoReply(Error),
    /// Any other refusal, such as for a lack of rights.
    Denied(Error),
}

impl Outcome {
    fn of(sent: Result<Reply>) -> Self {
        let reply = match sent {
            Ok(reply) => reply,
            Err(error) => return Self::NoReply(error),
        };
        match reply.status {
            status if status.is_success() => Self::Accepted,
            StatusCode::CONFLICT => Self::Conflict(reply.error()),
            StatusCode::BAD_REQUEST => Self::BadRequest(reply.error()),
            status if status.is_server_error() => Self::ServerError(reply.error()),
            _ => Self::Denied(reply.error()),
        }
    }
}

pub fn publish(
    api: &RestApi,
    name: &TableName,
    mirror: &TableMetadata,
    storage: &Storage,
) -> Result<()> {
    let table_path = api.table_path(name)?;
    let is_nessie = api.config()?.contains_key(NESSIE_KEY);
    if is_nessie && mirror.format_version > 2 {
        return Err(Error::Precondition(format!(
            "Nessie cannot hold {name}, which has format version 3. \
             Pass --format-version 2 --rebuild"
        )));
    }
    let mut quirks = Quirks { is_nessie, ..Quirks::default() };
    let mut had_unknown_outcome = false;
    let mut last_error = None;

    for round in 0..MAX_ROUNDS {
        let sent = match api.load_metadata(name)? {
            None => register(api, name, mirror, storage),
            Some(entry) => match needed_commit(mirror, &entry, quirks) {
                Ok(Some(commit)) => api.post(&table_path, &commit),
                Ok(None) => return check_not_another_copy(name, mirror, &entry, storage),
                Err(divergence) => return Err(divergence.into_error(name)),
            },
        };
        last_error = match Outcome::of(sent) {
            // The catalog may have chosen other ids than ours, which the next round would show.
            Outcome::Accepted => continue,
            Outcome::Conflict(error) => Some(error),
            // A 400 may be Java rejecting an old timestamp, so try once more with newer ones.
            Outcome::BadRequest(error) if !quirks.needs_recent_timestamps => {
                quirks.needs_recent_timestamps = true;
                Some(error)
            }
            // It may also be an older server, which cannot remove the schemas that have expired.
            Outcome::BadRequest(error) if !quirks.keeps_schemas => {
                quirks.keeps_schemas = true;
                Some(error)
            }
            // The HTTP client has retried already, so this gets just one more round.
            Outcome::ServerError(error) | Outcome::NoReply(error) if !had_unknown_outcome => {
                had_unknown_outcome = true;
                Some(error)
            }
            Outcome::BadRequest(error) | Outcome::ServerError(error) => {
                return Err(change_is_rejected(name, &error));
            }
            Outcome::NoReply(error) | Outcome::Denied(error) => return Err(error),
        };
        std::thread::sleep(backoff(round));
    }
    Err(last_error.unwrap_or_else(|| changes_are_not_kept(name)))
}

fn change_is_rejected(name: &TableName, error: &Error) -> Error {
    Error::service(format!(
        "{error}. If the catalog will not take this change, drop {name} from it without purging, \
         and the next sync registers it again"
    ))
}

fn changes_are_not_kept(name: &TableName) -> Error {
    Error::service(format!(
        "the catalog accepted {MAX_ROUNDS} changes to {name}, but still does not show them. \
         Check the catalog's log"
    ))
}

/// An entry that is ahead of the mirror follows either a later commit of it, or a copy of the
/// mirror that has been deleted. Only in the first case does its manifest list exist.
fn check_not_another_copy(
    name: &TableName,
    mirror: &TableMetadata,
    entry: &TableMetadata,
    storage: &Storage,
) -> Result<()> {
    if let Some(current) = entry.current_snapshot()
        && current.sequence_number > mirror.last_sequence_number
        && !storage.exists(&Location::from_normal_form(&current.manifest_list))?
    {
        return Err(Divergence::AnotherCopy.into_error(name));
    }
    Ok(())
}

fn register(
    api: &RestApi,
    name: &TableName,
    mirror: &TableMetadata,
    storage: &Storage,
) -> Result<Reply> {
    for depth in 1..=name.namespace.len() {
        let namespace = &name.namespace[..depth];
        let request = CreateNamespaceRequest { namespace, properties: Properties::new() };
        // If this is refused, either the namespace exists or registering will say what is wrong.
        api.post("namespaces", &request)?;
    }
    let file = write_copy_for_catalog(mirror, storage)?;
    let path = format!("{}/register", api.namespace_path(&name.namespace)?);
    let request = RegisterTableRequest { name: &name.table, metadata_location: &file };
    let reply = api.post(&path, &request)?;
    // After a conflict the file must stay: our own first try may have registered it, and its reply
    // may have been lost.
    if reply.status.is_client_error() && reply.status != StatusCode::CONFLICT {
        storage.delete(&file)?;
    }
    Ok(reply)
}

/// A catalog may delete the metadata file that it registers, and every file in that file's log. So
/// it gets a copy of its own, with an empty log.
fn write_copy_for_catalog(mirror: &TableMetadata, storage: &Storage) -> Result<Location> {
    let mut copy = mirror.clone();
    copy.metadata_log.clear();
    copy.properties = public_properties(mirror);
    copy.properties.extend(CLEANUP_PROPERTIES.map(|(key, value)| (key.into(), value.into())));
    let directory = metadata::directory(&Location::from_normal_form(&mirror.location));
    let file = directory.join(format_args!("00000-{}.metadata.json", uuid::Uuid::new_v4()));
    storage.put(&file, json!(copy).to_string().into())?;
    Ok(file)
}
