//! The watcher's HTTP server: routes to operate it, and a read-only Iceberg REST catalog.

mod catalog;
mod errors;
mod listener;
mod login;
mod metrics;
mod notify;
mod operation;
mod pagination;

use std::path::PathBuf;

use crate::setting::Setting;
pub use listener::{Listener, Routes};

/// How to answer HTTP. Start from [`ServerOptions::default`].
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Server")]
#[non_exhaustive]
pub struct ServerOptions {
    /// Where to answer HTTP [default for serve: 127.0.0.1:8181]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,

    /// What clients must show: token=TOKEN for a bearer token, or credential=ID:SECRET for OAuth2
    /// client credentials. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = Setting::parser())]
    pub login: Vec<Setting>,

    /// Serve without a login on an address other than loopback
    #[arg(long)]
    pub allow_anonymous: bool,

    /// Answer HTTPS, with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
}
