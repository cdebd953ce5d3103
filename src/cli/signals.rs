//! Ends a watch on SIGINT or SIGTERM.

use lakemirror::{Error, Stop};
use tokio::signal::unix::{SignalKind, signal};

/// The first signal triggers the stop. A second, or the end of `timeout`, exits at once, which
/// loses nothing.
pub fn stop(timeout: std::time::Duration) -> Result<Stop, Error> {
    let failed = |cause| Error::Failed(format!("cannot listen for signals: {cause}"));
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let listen = |kind| runtime.block_on(async { signal(kind) }).map_err(failed);
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let stop = Stop::default();
    let trigger = stop.clone();
    std::thread::spawn(move || {
        runtime.block_on(async {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            trigger.trigger();
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, () = tokio::time::sleep(timeout) => {} }
        });
        tracing::warn!("the last sync was cut short. The next one completes it");
        std::process::exit(1);
    });
    Ok(stop)
}
