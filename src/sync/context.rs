//! What tables with the same options share.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use super::shaping::Wishes;
use crate::catalog::Client;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::setting::Setting;
use crate::storage::{Storage, location};

pub struct Context {
    pub options: Options,
    pub(super) wishes: Wishes,
    pub(super) storage: Storage,
    /// If the target has options of its own.
    pub(super) target_storage: Option<Storage>,
    pub(super) target: Option<String>,
    pub(super) catalog: Option<Arc<Client>>,
    pub(super) source_catalog: Option<Arc<Client>>,
}

impl Context {
    pub fn new(options: &Options, shared: &mut Connections) -> Result<Self> {
        let needs = [
            (
                !options.target_storage_option.is_empty(),
                options.target.is_some(),
                "--target-storage-option needs --target",
            ),
            (options.catalog.is_some(), options.name.is_some(), "--catalog needs --name NS.TABLE"),
        ];
        if let Some((.., message)) = needs.into_iter().find(|(given, has, _)| *given && !has) {
            return Err(Error::Usage(message.into()));
        }
        let own = Some(&options.target_storage_option).filter(|own| !own.is_empty());
        let context = Self {
            options: options.clone(),
            wishes: Wishes::new(options)?,
            storage: shared.storage(&options.storage_option)?,
            target_storage: own.map(|own| shared.storage(own)).transpose()?,
            target: options.target.as_deref().map(location::from_user).transpose()?,
            catalog: shared.client(&options.catalog, &options.catalog_option)?,
            source_catalog: shared
                .client(&options.source_catalog, &options.source_catalog_option)?,
        };
        context.target.iter().for_each(|target| {
            context.target_storage.as_ref().unwrap_or(&context.storage).trust(target)
        });
        context.wishes.relocations().values().for_each(|place| context.storage.trust(place));
        Ok(context)
    }
}

/// Stores and catalogs by their settings, so that many tables share few connections and logins.
#[derive(Default)]
pub struct Connections {
    storages: HashMap<Vec<Setting>, Storage>,
    clients: HashMap<(String, Vec<Setting>), Arc<Client>>,
}

impl Connections {
    fn storage(&mut self, settings: &[Setting]) -> Result<Storage> {
        Ok(match self.storages.entry(settings.to_vec()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Storage::new(Setting::resolve(settings)?)?).clone(),
        })
    }

    fn client(
        &mut self,
        url: &Option<String>,
        settings: &[Setting],
    ) -> Result<Option<Arc<Client>>> {
        let Some(url) = url else { return Ok(None) };
        Ok(Some(match self.clients.entry((url.clone(), settings.to_vec())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Client::new(url, settings)?.into()).clone(),
        }))
    }
}
