//! Logs go to standard error. A server writes its own by default, and `ZONEMESH_LOG` asks for more.

use crate::guests::without_secrets;
use std::io::IsTerminal;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

/// If nobody reads them, more lines than this are dropped, so that a log never stalls a tick.
const MAX_WAITING_LINES: usize = 8192;

/// What waits is written when the guard is dropped.
pub fn start(is_server: bool, json: bool) -> Option<WorkerGuard> {
    let usual = is_server.then(|| EnvFilter::new("zonemesh=info"));
    let filter = without_secrets(EnvFilter::try_from_env("ZONEMESH_LOG").ok().or(usual)?);
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_WAITING_LINES)
        .finish(std::io::stderr());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer);
    let logs = logs.with_ansi(std::io::stderr().is_terminal());
    _ = if json { logs.json().flatten_event(true).try_init() } else { logs.try_init() };
    Some(guard)
}
