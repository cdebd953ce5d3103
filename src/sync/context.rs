//! What tables with the same options share.

use std::sync::Arc;

use super::shaping::Wishes;
use crate::catalog::Client;
use crate::error::{Error, Result};
use crate::options::{Options, Setting};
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
    pub fn new(options: &Options) -> Result<Self> {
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
        let connect = |url: &Option<String>, settings: &[Setting]| {
            url.as_ref().map(|url| Client::new(url, settings).map(Arc::new)).transpose()
        };
        let own = Some(&options.target_storage_option).filter(|own| !own.is_empty());
        Ok(Self {
            options: options.clone(),
            wishes: Wishes::new(options)?,
            storage: Storage::new(Setting::resolve(&options.storage_option)?)?,
            target_storage: own.map(|own| Storage::new(Setting::resolve(own)?)).transpose()?,
            target: options.target.as_deref().map(location::from_user).transpose()?,
            catalog: connect(&options.catalog, &options.catalog_option)?,
            source_catalog: connect(&options.source_catalog, &options.source_catalog_option)?,
        })
    }
}
