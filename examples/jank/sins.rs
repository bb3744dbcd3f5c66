//! What not to do.

use frameloop::{Priority, frame, post_task, queue_microtask, spawn};

use crate::{CHART_POINTS, RECORDS, import_record, plot_point, query_database};

/// Being inside `async` does not keep a call from blocking the thread.
pub fn load_profile() {
    spawn(async { query_database() });
}

/// Each link is short, but the loop runs every microtask before it does anything else.
pub fn import_records() {
    fn import(remaining: u32) {
        if remaining > 0 {
            import_record();
            queue_microtask(move || import(remaining - 1));
        }
    }
    post_task(Priority::Background, || import(RECORDS));
}

/// The frame cannot be painted until its callbacks return.
pub fn show_chart() {
    frame::request_animation_frame(|_| (0..CHART_POINTS).for_each(|_| plot_point()));
}
