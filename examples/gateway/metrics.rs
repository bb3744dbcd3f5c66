//! Every loop's figures, in Prometheus's text format.

use std::fmt;

use frameloop::Priority::{self, Background, UserBlocking, UserVisible};
use frameloop::performance::{Histogram, Reading};

pub struct Prometheus(pub Vec<Reading>);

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
            for priority in [UserBlocking, UserVisible, Background] {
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
