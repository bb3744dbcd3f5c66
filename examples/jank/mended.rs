//! What to do instead.

use frameloop::frame::{self, Damage};
use frameloop::scheduler::yield_if_needed;
use frameloop::{Priority, spawn, spawn_at, spawn_blocking};

use crate::{CHART_POINTS, RECORDS, import_record, plot_point, query_database};

/// Another thread does the waiting. Await the handle for the result.
pub fn load_profile() {
    spawn_blocking(query_database);
}

/// A task can step aside when a frame is due.
pub fn import_records() {
    spawn_at(Priority::Background, async {
        for _ in 0..RECORDS {
            import_record();
            yield_if_needed().await;
        }
    });
}

/// The work is done between frames, and a frame is asked to show the result.
pub fn show_chart() {
    spawn(async {
        for _ in 0..CHART_POINTS {
            plot_point();
            yield_if_needed().await;
        }
        frame::invalidate(Damage::Paint);
    });
}
