//! Clients for those parts of S3's multipart uploads that `ObjectStore` does not offer.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3;

use super::{Storage, stores};
use crate::error::{Cause, Error, Result};
use crate::model::Location;
use crate::parallel::lock;

pub const PART_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct S3Clients {
    pub store: Arc<AmazonS3>,
    /// Sends `If-None-Match: *` with every request, so it is only for completing an upload.
    pub if_absent: Arc<AmazonS3>,
    /// For presigned requests.
    pub http: reqwest::Client,
}

impl Storage {
    /// `location` must be in S3.
    pub(super) fn s3_clients(&self, location: &Location) -> Result<S3Clients> {
        // This checks that the user has named the store.
        self.open(location)?;
        let (_, bucket, _) = location.parts();
        let grant = self.grants.iter().find(|grant| grant.covers(location));
        let key = format!("{bucket} {}", grant.map_or("", |grant| &grant.prefix));
        let mut known = lock(&self.s3_clients);
        if let Some(clients) = known.get(&key) {
            return Ok(clients.clone());
        }
        let build = || -> Result<_, Cause> {
            let store = stores::build_s3(bucket, &self.options, grant)?;
            let if_absent = stores::build_s3_if_absent(&store, bucket, &self.options, grant)?;
            let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
            let http = http.timeout(PART_TIMEOUT).build()?;
            Ok(S3Clients { store: store.into(), if_absent: if_absent.into(), http })
        };
        let clients =
            build().map_err(|cause| Error::storage(format!("cannot open s3://{bucket}"), cause))?;
        known.insert(key, clients.clone());
        Ok(clients)
    }
}
