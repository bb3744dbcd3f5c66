//! Repeating a measurement during which a hypervisor stalled the machine.
//!
//! Such a stall lasts up to 100 ms and falls on any contender alike. One is enough to set a p99.

use std::fs;

/// Linux counts stolen time in hundredths of a second. A rise of one may be no more than rounding.
const LEAST_STALL: u64 = 2;
const ATTEMPTS: usize = 8;

/// The result of the first call during which nothing stalled, or else of the last call.
pub fn without_stalls<T>(measure: impl FnMut() -> T) -> T {
    first_unstalled(measure, || stolen_time(&fs::read_to_string("/proc/stat").ok()?))
}

fn first_unstalled<T>(mut measure: impl FnMut() -> T, stolen: impl Fn() -> Option<u64>) -> T {
    for _ in 1..ATTEMPTS {
        let (before, result) = (stolen(), measure());
        if before.zip(stolen()).is_none_or(|(before, after)| after < before + LEAST_STALL) {
            return result;
        }
        eprintln!("note: the machine was stalled, so this measurement is repeated");
    }
    measure()
}

/// The eighth figure of the first line, which sums up all cores.
fn stolen_time(stat: &str) -> Option<u64> {
    stat.lines().next()?.split_whitespace().nth(8)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The number of the attempt that counts, if each has this much time stolen.
    fn counted_attempt(stolen_in: impl Fn(usize) -> u64) -> usize {
        let (attempt, total) = (Cell::new(0), Cell::new(500));
        let measure = || {
            attempt.update(|number| number + 1);
            total.update(|total| total + stolen_in(attempt.get()));
            attempt.get()
        };
        first_unstalled(measure, || Some(total.get()))
    }

    #[test]
    fn only_a_stalled_measurement_is_repeated() {
        assert_eq!(counted_attempt(|_| 1), 1);
        assert_eq!(counted_attempt(|attempt| if attempt < 3 { 10 } else { 0 }), 3);
        assert_eq!(counted_attempt(|_| 10), ATTEMPTS);
    }

    #[test]
    fn stolen_time_is_read_from_the_total() {
        let stat = "cpu  30 5 3 18 4 0 1 197 0 0\ncpu0 14 2 1 10 1 0 0 98 0 0\n";
        assert_eq!(stolen_time(stat), Some(197));
    }
}
