//! A loop's timeline: compact records as it runs, and Chrome's Trace Event format from those.

mod auto_save;
mod file;
mod flight;
mod format;
mod record;
mod ring;
mod stream;

pub use auto_save::{AutoSave, Cause};
pub use flight::{FlightRecorder, Saving, flight_recorder};
pub use record::Record;
pub use stream::Stream;
