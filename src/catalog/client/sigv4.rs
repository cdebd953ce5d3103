//! Signs requests with AWS Signature Version 4, as Glue and S3 Tables require.

use std::fmt::Display;

use object_store::aws::{AmazonS3Builder, AwsAuthorizer, AwsCredentialProvider};
use object_store::client::HttpRequest;
use reqwest::Request;

use crate::catalog::Properties;
use crate::error::{Error, Result};
use crate::runtime;

pub struct Signer {
    credentials: AwsCredentialProvider,
    service: String,
    region: String,
}

impl Signer {
    pub fn is_wanted(properties: &Properties) -> bool {
        let is = |key: &str, value: &str| properties.get(key).is_some_and(|given| given == value);
        is("rest.sigv4-enabled", "true") || is("rest.auth.type", "sigv4")
    }

    pub fn new(properties: &Properties) -> Result<Self> {
        let region = match properties.get("rest.signing-region") {
            Some(region) => region.clone(),
            None => std::env::var("AWS_REGION").map_err(|_| {
                Error::Usage("SigV4 needs a region. Set rest.signing-region or AWS_REGION".into())
            })?,
        };
        let service = properties.get("rest.signing-name").map_or("execute-api", String::as_str);
        Ok(Self {
            credentials: credential_provider(properties, &region)?,
            service: service.to_owned(),
            region,
        })
    }

    /// Signs a request. Returns the session token that it has put in a header, if any.
    pub fn sign(&self, request: &mut Request) -> Result<Option<String>> {
        let provider = self.credentials.clone();
        let credential = runtime::block_on(async move { provider.get_credential().await })?
            .map_err(cannot_sign)?;
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        let mut signed = HttpRequest::new(body.to_vec().into());
        *signed.method_mut() = request.method().clone();
        *signed.uri_mut() = request.url().as_str().parse().map_err(cannot_sign)?;
        *signed.headers_mut() = request.headers().clone();
        AwsAuthorizer::new(&credential, &self.service, &self.region)
            .try_authorize(&mut signed, None)
            .map_err(cannot_sign)?;
        *request.headers_mut() = std::mem::take(signed.headers_mut());
        Ok(credential.token.clone())
    }
}

/// The keys in the properties, or else AWS's usual chain of credentials.
fn credential_provider(properties: &Properties, region: &str) -> Result<AwsCredentialProvider> {
    let key_id = properties.get("rest.access-key-id");
    let secret_key = properties.get("rest.secret-access-key");
    let builder = if let (Some(key_id), Some(secret_key)) = (key_id, secret_key) {
        let builder =
            AmazonS3Builder::new().with_access_key_id(key_id).with_secret_access_key(secret_key);
        match properties.get("rest.session-token") {
            Some(token) => builder.with_token(token),
            None => builder,
        }
    } else {
        AmazonS3Builder::from_env().with_region(region)
    };
    // `object_store` offers the chain only through a store. This store is never asked for a file.
    let store = builder
        .with_bucket_name("unused")
        .build()
        .map_err(|cause| Error::Usage(format!("no credentials for SigV4: {cause}")))?;
    Ok(store.credentials().clone())
}

/// The cause is not kept as a source, since it may hold the reply of a credentials server.
fn cannot_sign(cause: impl Display) -> Error {
    Error::service(format!("cannot sign a request with SigV4: {cause}"))
}
