//! Whether the app wants mouse and focus reports whenever it has the terminal.

use parking_lot::Mutex;

pub static MOUSE: Reports = Reports::new();
pub static FOCUS: Reports = Reports::new();

pub struct Reports(Mutex<Setting>);

#[derive(Clone, Copy)]
enum Setting {
    Unknown,
    /// An option asked for them, or one arrived. This lasts for one app.
    On,
    /// The program ran a command, perhaps before the app began.
    Commanded(bool),
}

impl Reports {
    const fn new() -> Reports {
        Reports(Mutex::new(Setting::Unknown))
    }

    pub fn start(&self, is_requested: bool) {
        let mut setting = self.0.lock();
        *setting = match *setting {
            _ if is_requested => Setting::On,
            Setting::On => Setting::Unknown,
            other => other,
        };
    }

    pub fn record_command(&self, is_on: bool) {
        *self.0.lock() = Setting::Commanded(is_on);
    }

    /// A report that arrives shows that the app has turned them on in a way that we did not see.
    pub fn record_arrival(&self) {
        let mut setting = self.0.lock();
        if let Setting::Unknown = *setting {
            *setting = Setting::On;
        }
    }

    pub fn are_wanted(&self) -> bool {
        matches!(*self.0.lock(), Setting::On | Setting::Commanded(true))
    }
}
