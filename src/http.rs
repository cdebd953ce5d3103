//! HTTP exchanges with a catalog, a token server or Snowflake, and their replies.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Request, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::error::{Error, Result, with_causes};
use crate::parallel::lock;
use crate::runtime;

const TIMEOUT: Duration = Duration::from_secs(30);
/// How often one request is sent, and the most that is spent waiting between.
const TRIES: u32 = 5;
const MAX_WAIT: Duration = Duration::from_secs(30);
/// The most that a reply may hold.
const MAX_REPLY: usize = 512 << 20;

/// After a timeout, how long a read is waited for, and after another, how long none is sent.
const PROBE: Duration = Duration::from_secs(3);
const REST: Duration = Duration::from_secs(10);

pub struct Http {
    pub client: reqwest::Client,
    /// The timeouts since the last reply, and when the last was. Requests hold their table's turn,
    /// so a server that hangs must not be waited for in full again and again.
    hangs: Mutex<Option<(u32, Instant)>>,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
    headers: HeaderMap,
    /// The method and URL, for messages.
    request: String,
    /// What a server must not get us to print by echoing it.
    secrets: Vec<String>,
}

/// A request that got no reply.
struct Silence {
    error: Error,
    timed_out: bool,
}

/// A pause that doubles with each try, and differs between processes that race.
pub fn backoff(tries: u32) -> Duration {
    let jitter = u64::from(uuid::Uuid::new_v4().as_bytes()[0]) % 40;
    Duration::from_millis((40 + jitter) << tries.min(4))
}

/// Checks a URL that messages will quote.
pub fn plain_url(text: &str, what: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    let wrong = || {
        Error::Usage(format!("{what} must be http(s)://HOST[/PATH]. Give credentials as options"))
    };
    Url::parse(text).ok().filter(is_plain).ok_or_else(wrong)
}

impl Http {
    pub fn new(properties: &BTreeMap<String, String>) -> Result<Self> {
        let timeout = properties
            .get("rest.client.socket-timeout-ms")
            .map(|ms| ms.parse().map(Duration::from_millis));
        let timeout = timeout
            .transpose()
            .map_err(|_| Error::Usage("rest.client.socket-timeout-ms is no number".into()))?;
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("lakemirror/", env!("CARGO_PKG_VERSION")))
            .timeout(timeout.unwrap_or(TIMEOUT))
            // A redirect would take our headers to a host that the user did not name.
            .redirect(reqwest::redirect::Policy::none());
        if let Some(file) = properties.get("ssl.cabundle") {
            let unusable = |cause: &dyn std::fmt::Display| {
                Error::Usage(format!("ssl.cabundle {file}: {cause}"))
            };
            let pem = std::fs::read(file).map_err(|e| unusable(&e))?;
            let certificates = Certificate::from_pem_bundle(&pem).map_err(|e| unusable(&e))?;
            if certificates.is_empty() {
                return Err(unusable(&"it holds no PEM certificate"));
            }
            builder = builder.tls_certs_merge(certificates);
        }
        builder
            .build()
            .map(|client| Self { client, hangs: Mutex::default() })
            .map_err(|e| Error::service(format!("cannot set up HTTP: {}", with_causes(&e))))
    }

    /// Sends a request, and again after a pause while the server is busy, failing or unreachable.
    /// That is safe for every request that we make: a commit asserts the state that it starts from.
    /// `prepare` authenticates each try, and gives the secrets in it.
    pub fn send(
        &self,
        request: &Request,
        prepare: impl Fn(&mut Request) -> Result<Vec<String>>,
    ) -> Result<Reply> {
        let (mut tries, mut waited) = (0, Duration::ZERO);
        loop {
            let mut copy = request
                .try_clone()
                .ok_or_else(|| Error::service("a request cannot be repeated"))?;
            let secrets = prepare(&mut copy)?;
            let hangs = *lock(&self.hangs);
            match hangs {
                Some((2.., last)) if last.elapsed() < REST => {
                    return Err(Error::service(format!(
                        "{} has stopped answering",
                        request.url().origin().ascii_serialization()
                    )));
                }
                // A server that is merely slow gets its full time now and then.
                Some((count, _)) if count % 8 != 0 && copy.method() == reqwest::Method::GET => {
                    *copy.timeout_mut() = Some(PROBE)
                }
                _ => {}
            }
            let outcome = self.exchange(copy, secrets);
            let timed_out = matches!(outcome, Err(Silence { timed_out: true, .. }));
            *lock(&self.hangs) = timed_out
                .then(|| (hangs.map_or(1, |(count, _)| count.saturating_add(1)), Instant::now()));
            let pause = match &outcome {
                Ok(reply) if matches!(reply.status.as_u16(), 429 | 500 | 502..=504) => {
                    Some(reply.retry_after().unwrap_or_default().max(backoff(tries)))
                }
                // A server that hangs would hold the next sync up for minutes.
                Err(Silence { timed_out: false, .. }) => Some(backoff(tries)),
                _ => None,
            };
            (tries, waited) = (tries + 1, waited.saturating_add(pause.unwrap_or_default()));
            match pause.filter(|_| tries < TRIES && waited <= MAX_WAIT) {
                Some(pause) => std::thread::sleep(pause),
                None => return outcome.map_err(|silence| silence.error),
            }
        }
    }

    fn exchange(&self, request: Request, secrets: Vec<String>) -> Result<Reply, Silence> {
        let (label, client) =
            (format!("{} {}", request.method(), request.url()), self.client.clone());
        let exchange = runtime::spawn(async move {
            let (mut response, mut body) = (client.execute(request).await?, Vec::new());
            while let Some(chunk) = response.chunk().await?.filter(|_| body.len() <= MAX_REPLY) {
                body.extend(chunk);
            }
            Ok::<_, reqwest::Error>((response.status(), response.headers().clone(), body))
        });
        let silence = |cause: String, timed_out| Silence {
            error: Error::service(format!("{label}: {cause}")),
            timed_out,
        };
        match exchange.and_then(runtime::wait).map_err(|error| silence(error.to_string(), false))? {
            Ok((.., body)) if body.len() > MAX_REPLY => {
                Err(silence(format!("the reply is over {} MiB", MAX_REPLY >> 20), true))
            }
            Ok((status, headers, body)) => {
                Ok(Reply { status, body: body.into(), headers, request: label, secrets })
            }
            Err(cause) => {
                let timed_out = cause.is_timeout();
                Err(silence(with_causes(&cause.without_url()), timed_out))
            }
        }
    }
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.error());
        }
        serde_json::from_slice(&self.body).map_err(|cause| {
            // The cause may quote the reply, which may hold credentials.
            let (request, line, column) = (&self.request, cause.line(), cause.column());
            Error::service(format!("{request} gave no catalog's reply (see its line {line}, column {column}). Check the URL"))
        })
    }

    /// An error's type and message, as Iceberg, OAuth2 or Unity has them. A proxy's may have neither.
    pub fn details(&self) -> (String, String) {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let text = |places: [&Value; 3]| {
            let text = places.into_iter().find_map(Value::as_str).unwrap_or_default().to_owned();
            let secrets = self.secrets.iter().filter(|secret| secret.len() > 3);
            let spellings = secrets.flat_map(|secret| {
                [secret.clone(), url::form_urlencoded::byte_serialize(secret.as_bytes()).collect()]
            });
            let text = spellings.fold(text, |text, secret| text.replace(&secret, "***"));
            // Java's advice on a commit of unknown outcome, to remove orphan files, is not for mirrors.
            text.split("Cannot determine whether")
                .next()
                .unwrap_or_default()
                .trim()
                .chars()
                .take(500)
                .collect()
        };
        let error = &body["error"];
        (
            text([&error["type"], error, &body["error_code"]]),
            text([&error["message"], &body["error_description"], &body["message"]]),
        )
    }

    pub fn is_no_such_table(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
            && ["NoSuchTableException", "NoSuchNamespaceException"].contains(&&*self.details().0)
    }

    /// How long the server asks us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let until =
            || Some(chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now());
        text.parse()
            .ok()
            .map(Duration::from_secs)
            .or_else(|| Some(until()?.to_std().unwrap_or_default()))
    }

    pub fn error(&self) -> Error {
        let (kind, message) = self.details();
        let remedy = match self.status.as_u16() {
            401 | 403 | 419 => ". Check the catalog's credentials and their rights",
            300..=308 => ". Give the URL that it redirects to",
            _ => "",
        };
        let text = format!("{} answered {} {kind} {message}", self.request, self.status);
        Error::service(format!("{}{remedy}", text.trim_end()))
    }
}
