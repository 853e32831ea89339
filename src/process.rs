//! What commands need from their process: its output, and a way to be told to stop.

use anyhow::Result;
use std::io::{self, Write};
use tokio_util::sync::CancellationToken;

pub fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        // The reader, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// The first Ctrl-C or SIGTERM asks for an orderly stop. A second one ends the process at once.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
        }
        #[cfg(windows)]
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?)
    };
    let stop = CancellationToken::new();
    let asked = stop.clone();
    std::thread::spawn(move || {
        let mut signal = async || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
        runtime.block_on(signal());
        asked.cancel();
        runtime.block_on(signal());
        std::process::exit(1);
    });
    Ok(stop)
}
