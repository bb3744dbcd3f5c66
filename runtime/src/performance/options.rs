//! Which diagnostics are enabled for a loop, by its builder or by the environment.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use super::timeline::AutoSave;
use super::watchdog::Report;

/// DevTools cannot load a much larger file, since it reads the whole into one string.
const DEFAULT_TRACE_LIMIT: u64 = 256 << 20;
pub const DEFAULT_RECORDER_BYTES: usize = 1 << 20;
const DEFAULT_GAP_BETWEEN_SAVES: Duration = Duration::from_secs(10);

pub struct Options {
    pub long_task_threshold: Duration,
    pub records_wait_times: bool,
    pub watchdog: Option<(Duration, Report)>,
    pub trace_file: Option<PathBuf>,
    pub trace_limit: u64,
    pub recorder_bytes: Option<usize>,
    pub auto_save: Option<AutoSave>,
}

impl Default for Options {
    fn default() -> Options {
        let path_in =
            |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let auto_save = |directory| AutoSave::new(directory, DEFAULT_GAP_BETWEEN_SAVES);
        Options {
            long_task_threshold: Duration::from_millis(50),
            records_wait_times: false,
            watchdog: None,
            trace_file: path_in("FRAMELOOP_TRACE"),
            trace_limit: DEFAULT_TRACE_LIMIT,
            recorder_bytes: None,
            auto_save: path_in("FRAMELOOP_FLIGHTS").map(auto_save),
        }
    }
}

impl Options {
    /// `build` refuses these options in a page. Clearing them lets the compiler leave their code out.
    #[inline(always)]
    pub(super) fn supported(self) -> Options {
        if !cfg!(target_family = "wasm") {
            return self;
        }
        Options { watchdog: None, trace_file: None, recorder_bytes: None, auto_save: None, ..self }
    }

    pub fn need_threads_or_files(&self) -> bool {
        self.watchdog.is_some()
            || self.trace_file.is_some()
            || self.recorder_bytes.is_some()
            || self.auto_save.is_some()
    }
}
