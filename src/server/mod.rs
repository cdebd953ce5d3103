//! The watcher's HTTP server: routes to operate it, and a read-only Iceberg REST catalog.

mod catalog;
mod errors;
mod login;
mod operation;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use tokio::task::JoinHandle;

use crate::error::{Error, Result};
use crate::options::ServerOptions;
use crate::runtime;
use crate::watch::Scheduler;
use login::Login;

const DEFAULT_ADDRESS: &str = "127.0.0.1:8181";
/// The most that a request's body may hold. Only logins, notifications and scan reports have one.
const MAX_BODY: usize = 1 << 20;

/// A port that is bound, and not yet answered.
pub struct Listener {
    socket: TcpListener,
    login: Arc<Login>,
    tls: Option<RustlsConfig>,
    routes: Routes,
}

/// Which routes a server answers.
#[derive(Clone, Copy, PartialEq)]
pub enum Routes {
    /// Health, metrics and notifications.
    Operation,
    OperationAndCatalog,
}

/// Answers until it is dropped.
pub struct Server {
    handle: Handle<SocketAddr>,
    task: Option<JoinHandle<std::io::Result<()>>>,
}

impl Listener {
    pub fn bind(options: &ServerOptions, routes: Routes) -> Result<Self> {
        let is_catalog = routes == Routes::OperationAndCatalog;
        let text = options.listen.as_deref().unwrap_or(DEFAULT_ADDRESS);
        let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
        let address =
            address.ok_or_else(|| Error::Usage(format!("--listen {text}: expected HOST:PORT")))?;
        let login = Arc::new(Login::new(&options.login)?);
        if is_catalog && !address.ip().is_loopback() && login.is_open() && !options.allow_anonymous
        {
            return Err(Error::Usage(format!(
                "{address} is not loopback, and there is no login. Pass --login, or --allow-anonymous if anyone may read"
            )));
        }
        let tls = match (options.tls_cert.clone(), options.tls_key.clone()) {
            (None, None) => None,
            (Some(certificate), Some(key)) => {
                let files = format!("{} and {}", certificate.display(), key.display());
                let loaded =
                    runtime::wait(runtime::spawn(RustlsConfig::from_pem_file(certificate, key))?)?;
                Some(loaded.map_err(|cause| {
                    Error::Usage(format!("cannot use {files} for TLS: {cause}"))
                })?)
            }
            _ => return Err(Error::Usage("--tls-cert and --tls-key go together".into())),
        };
        let socket = TcpListener::bind(address)
            .and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        let socket = socket.map_err(|cause| {
            Error::Precondition(format!(
                "cannot listen on {address}: {cause}. Choose another with --listen"
            ))
        })?;
        Ok(Self { socket, login, tls, routes })
    }

    pub fn answer(self, scheduler: &Arc<Scheduler>) -> Result<Server> {
        let Self { socket, login, tls, routes } = self;
        if let Ok(address) = socket.local_addr() {
            tracing::info!(
                "listening on {}://{address}",
                if tls.is_some() { "https" } else { "http" }
            );
        }
        let catalog = if routes == Routes::OperationAndCatalog {
            catalog::routes(scheduler.clone())
        } else {
            Router::new()
        };
        let guarded = login.guard(operation::routes(scheduler.clone()).merge(catalog));
        let routes = operation::probes(scheduler.clone())
            .merge(guarded)
            .layer(DefaultBodyLimit::max(MAX_BODY));
        let handle = Handle::new();
        let (service, own) = (routes.into_make_service(), handle.clone());
        let task = runtime::spawn(async move {
            match tls {
                Some(tls) => {
                    axum_server::from_tcp_rustls(socket, tls)?.handle(own).serve(service).await
                }
                None => axum_server::from_tcp(socket)?.handle(own).serve(service).await,
            }
        })?;
        Ok(Server { handle, task: Some(task) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.handle.graceful_shutdown(Some(Duration::from_secs(2)));
        if let Some(Ok(Err(cause))) = self.task.take().map(runtime::wait) {
            tracing::error!("the HTTP server failed: {cause}");
        }
    }
}
