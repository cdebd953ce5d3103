//! Signs requests as AWS's catalogs want them.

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
        let region = properties
            .get("rest.signing-region")
            .cloned()
            .or_else(|| std::env::var("AWS_REGION").ok());
        let region = region
            .ok_or_else(|| Error::Usage("SigV4 needs rest.signing-region, or AWS_REGION".into()))?;
        // Only a store gives out AWS's usual chain of credentials. This one is never asked for a file.
        let mut store = AmazonS3Builder::from_env().with_bucket_name("unused").with_region(&region);
        if let Some((id, key)) =
            properties.get("rest.access-key-id").zip(properties.get("rest.secret-access-key"))
        {
            store = AmazonS3Builder::new()
                .with_bucket_name("unused")
                .with_access_key_id(id)
                .with_secret_access_key(key);
            store = properties
                .get("rest.session-token")
                .into_iter()
                .fold(store, AmazonS3Builder::with_token);
        }
        let store = store
            .build()
            .map_err(|cause| Error::Usage(format!("no credentials for SigV4: {cause}")))?;
        let service =
            properties.get("rest.signing-name").map_or("execute-api", String::as_str).to_owned();
        Ok(Self { credentials: store.credentials().clone(), service, region })
    }

    /// Gives the session token that it has put in a header.
    pub fn sign(&self, request: &mut Request) -> Result<Option<String>> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::service(format!("cannot sign a request with SigV4: {cause}"))
        };
        let provider = self.credentials.clone();
        let credential =
            runtime::wait(runtime::spawn(async move { provider.get_credential().await })?)?;
        let credential = credential.map_err(|e| failed(&e))?;
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        let mut signed = HttpRequest::new(body.to_vec().into());
        *signed.method_mut() = request.method().clone();
        *signed.uri_mut() = request.url().as_str().parse().map_err(|e| failed(&e))?;
        *signed.headers_mut() = request.headers().clone();
        AwsAuthorizer::new(&credential, &self.service, &self.region)
            .try_authorize(&mut signed, None)
            .map_err(|e| failed(&e))?;
        *request.headers_mut() = std::mem::take(signed.headers_mut());
        Ok(credential.token.clone())
    }
}
