//! HTTP requests to catalogs, token servers and Snowflake, with retries.

mod breaker;
mod client;
mod plain_url;
mod reply;
mod retry;
#[cfg(test)]
mod tests;

pub use client::Http;
pub use plain_url::plain_url;
pub use reply::Reply;
pub use retry::backoff;
