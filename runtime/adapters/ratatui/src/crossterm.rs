//! crossterm, whose commands for mouse and focus reports also tell the adapter what they did.
//!
//! Reports that were turned on in another way are turned off with the rest. After Ctrl-Z or a
//! hand-over they are turned on again only if one has arrived.

#[doc(no_inline)]
pub use ::crossterm::*;

/// crossterm's events.
///
/// A terminal does not say which reports are on. These four commands write what crossterm's do and
/// record it, so that the reports are on again after Ctrl-Z or a hand-over.
pub mod event {
    use std::fmt;

    use ::crossterm::Command;
    #[doc(no_inline)]
    pub use ::crossterm::event::*;

    use crate::terminal::reports::{FOCUS, MOUSE};

    macro_rules! recorded {
        ($name:ident, $reports:ident, $is_on:literal, $doc:literal) => {
            #[doc = $doc]
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct $name;

            impl Command for $name {
                fn write_ansi(&self, f: &mut impl fmt::Write) -> fmt::Result {
                    $reports.record_command($is_on);
                    ::crossterm::event::$name.write_ansi(f)
                }

                #[cfg(windows)]
                fn execute_winapi(&self) -> std::io::Result<()> {
                    $reports.record_command($is_on);
                    ::crossterm::event::$name.execute_winapi()
                }

                #[cfg(windows)]
                fn is_ansi_code_supported(&self) -> bool {
                    ::crossterm::event::$name.is_ansi_code_supported()
                }
            }
        };
    }

    recorded!(EnableMouseCapture, MOUSE, true, "Turns mouse reports on.");
    recorded!(DisableMouseCapture, MOUSE, false, "Turns mouse reports off.");
    recorded!(EnableFocusChange, FOCUS, true, "Turns focus reports on.");
    recorded!(DisableFocusChange, FOCUS, false, "Turns focus reports off.");
}
