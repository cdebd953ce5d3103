//! Ends a watch on SIGINT or SIGTERM.

use std::time::Duration;

use lakemirror::{Error, Stop};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Returns a [`Stop`] that the first signal triggers. After a second signal, or `timeout` after the
/// first, the process exits at once. That is safe, because commits are atomic.
pub fn stop_on_signal(timeout: Duration) -> Result<Stop, Error> {
    let stop = Stop::default();
    spawn_listener(stop.clone(), timeout)
        .map_err(|cause| Error::Failed(format!("cannot listen for signals: {cause}")))?;
    Ok(stop)
}

fn spawn_listener(stop: Stop, timeout: Duration) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // The handlers are installed before the thread starts, so that no signal is missed.
    let mut signals = runtime.block_on(async { Signals::install() })?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        runtime.block_on(async {
            signals.next().await;
            stop.trigger();
            let _ = tokio::time::timeout(timeout, signals.next()).await;
        });
        tracing::warn!("the last sync was cut short. The next one completes it");
        std::process::exit(1);
    })?;
    Ok(())
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn install() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}
