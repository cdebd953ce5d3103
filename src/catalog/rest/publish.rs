//! Brings a catalog's table into step with a mirror.
//!
//! Each round loads the table, compares, and sends what it lacks. Whatever goes wrong (a lost race,
//! a lost reply), the next round finds out what happened by loading again.

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::api::RestApi;
use super::updates::{self, Quirks};
use crate::catalog::TableName;
use crate::error::{Error, Result};
use crate::format::iceberg::metadata::TableMetadata;
use crate::format::iceberg::{NAME_MAPPING_KEY, POSITION_KEY};
use crate::http::{Reply, backoff};
use crate::model::Location;
use crate::storage::Storage;

const ROUNDS: u32 = 8;

#[derive(Deserialize)]
struct Loaded {
    metadata: TableMetadata,
}

pub fn publish(
    api: &RestApi,
    name: &TableName,
    ours: &TableMetadata,
    storage: &Storage,
) -> Result<()> {
    let path = api.table_path(name)?;
    let mut quirks = Quirks {
        is_nessie: api.config()?.contains_key("nessie.is-nessie-catalog"),
        wants_recent_timestamps: false,
    };
    if quirks.is_nessie && ours.format_version > 2 {
        return Err(Error::Precondition(format!(
            "Nessie cannot hold {name}, which has format version 3. Pass --format-version 2 --rebuild"
        )));
    }
    let mut trouble =
        Error::Precondition(format!("the catalog does not keep what is sent for {name}"));
    let mut is_failing = false;
    for round in 0..ROUNDS {
        let loaded = api.send(Method::GET, &path, None)?;
        let sent = if loaded.is_no_such_table() {
            register(api, name, ours, storage)
        } else {
            let Loaded { metadata: theirs } = loaded.json()?;
            match updates::needed(name, ours, &theirs, quirks)? {
                Some(commit) => api.send(Method::POST, &path, Some(&commit)),
                None => {
                    // Ahead of the mirror, it follows either a later commit or a copy that is gone.
                    let ahead = theirs
                        .current_snapshot()
                        .filter(|head| head.sequence_number > ours.last_sequence_number);
                    return match ahead
                        .map(|head| {
                            storage.exists(&Location::from_normal_form(&head.manifest_list))
                        })
                        .transpose()?
                    {
                        Some(false) => {
                            Err(updates::conflict(name, "follows another copy of the mirror"))
                        }
                        _ => Ok(()),
                    };
                }
            }
        };
        match sent {
            // The catalog may have numbered things its own way, so its word is not enough.
            Ok(reply) if reply.status.is_success() => continue,
            Ok(reply)
                if reply.status == StatusCode::BAD_REQUEST && !quirks.wants_recent_timestamps =>
            {
                (quirks.wants_recent_timestamps, trouble) = (true, reply.error());
            }
            Ok(reply) if reply.status == StatusCode::CONFLICT => trouble = reply.error(),
            // The client has tried again already, so one more look says whether it got through.
            Ok(reply)
                if reply.status.is_server_error() && !std::mem::replace(&mut is_failing, true) =>
            {
                trouble = reply.error();
            }
            Ok(reply)
                if reply.status.is_server_error() || reply.status == StatusCode::BAD_REQUEST =>
            {
                return Err(Error::Precondition(format!(
                    "{}. If the catalog will not take this change, drop {name} from it without purging, and the next sync registers it again",
                    reply.error()
                )));
            }
            Ok(reply) => return Err(reply.error()),
            Err(error) if !std::mem::replace(&mut is_failing, true) => trouble = error,
            Err(error) => return Err(error),
        }
        std::thread::sleep(backoff(round));
    }
    Err(trouble)
}

fn load(api: &RestApi, name: &TableName) -> Result<Option<TableMetadata>> {
    let loaded = api.send(Method::GET, &api.table_path(name)?, None)?;
    let loaded = (!loaded.is_no_such_table()).then(|| loaded.json::<Loaded>()).transpose()?;
    Ok(loaded.map(|loaded| loaded.metadata))
}

/// The source's version that the catalog has under this name, if it has a mirror there.
pub fn position(api: &RestApi, name: &TableName) -> Result<Option<String>> {
    Ok(load(api, name)?.as_ref().and_then(position_of).map(str::to_owned))
}

fn position_of(metadata: &TableMetadata) -> Option<&str> {
    metadata.current_snapshot()?.summary.get(POSITION_KEY).map(String::as_str)
}

/// How the catalog's table differs from the mirror, if it does.
pub fn difference(api: &RestApi, name: &TableName, ours: &TableMetadata) -> Result<Option<String>> {
    let Some(theirs) = load(api, name)? else {
        return Ok(Some(format!("the catalog has no table {name}. Run lakemirror sync")));
    };
    let list = |of: &TableMetadata| of.current_snapshot().map(|head| head.manifest_list.clone());
    let mapping = |of: &TableMetadata| {
        serde_json::from_str::<serde_json::Value>(of.properties.get(NAME_MAPPING_KEY)?).ok()
    };
    Ok(match updates::needed(name, ours, &theirs, Quirks::default()) {
        Err(conflict) => Some(conflict.to_string()),
        Ok(Some(_)) => Some(format!(
            "{name} in the catalog is at version {}, behind the mirror. Run lakemirror sync",
            position_of(&theirs).unwrap_or_default()
        )),
        // A sync that ran meanwhile has published a later head.
        Ok(None) if theirs.last_sequence_number > ours.last_sequence_number => None,
        Ok(None) => (list(&theirs) != list(ours) || mapping(&theirs) != mapping(ours)).then(|| {
            updates::conflict(name, "has another manifest list or name mapping").to_string()
        }),
    })
}

/// A catalog takes ownership of the file that it registers, and of all in its log, and may delete
/// them. So it gets a copy of its own, with no log.
fn register(
    api: &RestApi,
    name: &TableName,
    ours: &TableMetadata,
    storage: &Storage,
) -> Result<Reply> {
    for depth in 1..=name.namespace.len() {
        // If this is refused, either the namespace exists or registering says what is wrong.
        let namespace = json!({"namespace": name.namespace[..depth], "properties": {}});
        api.send(Method::POST, "namespaces", Some(&namespace))?;
    }
    let mut copy = ours.clone();
    copy.metadata_log.clear();
    copy.properties = updates::public_properties(ours);
    // The catalog writes a file for each commit. This has it delete its old ones.
    copy.properties.insert("write.metadata.delete-after-commit.enabled".into(), "true".into());
    copy.properties.insert("write.metadata.previous-versions-max".into(), "10".into());
    let file = Location::from_normal_form(&ours.location)
        .join(format!("metadata/00000-{}.metadata.json", uuid::Uuid::new_v4()));
    storage.put(&file, json!(copy).to_string().into())?;
    let path = format!("{}/register", api.namespace_path(&name.namespace)?);
    let reply = api.send(
        Method::POST,
        &path,
        Some(&json!({"name": name.table, "metadata-location": file.as_str()})),
    )?;
    // A conflict may be with our own first try, whose reply was lost.
    if reply.status.is_client_error() && reply.status != StatusCode::CONFLICT {
        storage.delete(&file)?;
    }
    Ok(reply)
}
