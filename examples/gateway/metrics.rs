//! Every loop's figures, in Prometheus's text format.

use std::fmt;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use frameloop::Priority::{self, Background, UserVisible};
use frameloop::performance::{Histogram, Meter, Reading};

#[derive(Clone, Default)]
pub struct Meters(Arc<Mutex<Vec<Meter>>>);

impl Meters {
    pub fn add(&self, meter: Meter) {
        self.0.lock().expect("nothing panics under this lock").push(meter);
    }
}

pub async fn scrape(State(Meters(meters)): State<Meters>) -> String {
    let meters = meters.lock().expect("nothing panics under this lock");
    Prometheus(meters.iter().map(Meter::read).collect()).to_string()
}

struct Prometheus(Vec<Reading>);

impl fmt::Display for Prometheus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# TYPE frameloop_live_tasks gauge")?;
        for (number, reading) in self.0.iter().enumerate() {
            writeln!(f, "frameloop_live_tasks{{loop=\"{number}\"}} {}", reading.live_tasks)?;
        }
        self.histograms(f, "frameloop_task_run_seconds", Reading::run_times)?;
        self.histograms(f, "frameloop_task_wait_seconds", Reading::wait_times)
    }
}

impl Prometheus {
    fn histograms(
        &self,
        f: &mut fmt::Formatter<'_>,
        name: &str,
        of: fn(&Reading, Priority) -> &Histogram,
    ) -> fmt::Result {
        writeln!(f, "# TYPE {name} histogram")?;
        for (number, reading) in self.0.iter().enumerate() {
            for priority in [UserVisible, Background] {
                let (times, labels) =
                    (of(reading, priority), format!("loop=\"{number}\",priority=\"{priority:?}\""));
                for (bound, count) in times.buckets() {
                    writeln!(
                        f,
                        "{name}_bucket{{{labels},le=\"{}\"}} {count}",
                        bound.as_secs_f64()
                    )?;
                }
                writeln!(f, "{name}_bucket{{{labels},le=\"+Inf\"}} {}", times.count())?;
                writeln!(f, "{name}_sum{{{labels}}} {}", times.sum().as_secs_f64())?;
                writeln!(f, "{name}_count{{{labels}}} {}", times.count())?;
            }
        }
        Ok(())
    }
}
