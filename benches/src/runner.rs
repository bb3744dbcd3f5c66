//! Runs jobs in turns, each in a process of its own.
//!
//! A fresh process gives every job the same allocator state and its own memory figures, keeps one
//! runtime's helper threads out of another's run, and can be abandoned if the runtime hangs.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::process::{self, Command};
use std::{env, thread};

use crate::failure::Failure;
use crate::job::{Job, Measurement, Outcome, Workload};
use crate::stalls::without_stalls;

/// Holds a child's job, as JSON.
const JOB_VARIABLE: &str = "FRAMELOOP_BENCH_JOB";
/// How often a job that hangs is started, in one round.
const ATTEMPTS: usize = 3;

/// In a child process, does its job and exits. A report's `main` calls this first.
pub fn serve_if_child() {
    let Ok(job) = env::var(JOB_VARIABLE) else { return };
    let job: Job = serde_json::from_str(&job).expect("the parent wrote the job");
    // The child ends itself, so it cannot outlive its limit even if the parent is killed.
    thread::spawn(move || {
        thread::sleep(job.time_limit());
        finish(&Err(Failure::Hung));
    });
    finish(&job.run());
}

fn finish(outcome: &Outcome) -> ! {
    // Held until the exit, so that only one thread gets to report.
    let _only_reporter = io::stdout().lock();
    println!("{}", serde_json::to_string(outcome).expect("outcomes serialize"));
    process::exit(0)
}

/// Runs a job in a child process.
pub fn in_child(job: Job) -> Outcome {
    match job.workload {
        Workload::Latency(_) => without_stalls(|| once_in_child(job)),
        _ => once_in_child(job),
    }
}

fn once_in_child(job: Job) -> Outcome {
    let job = serde_json::to_string(&job).expect("jobs serialize");
    let output = Command::new(env::current_exe()?)
        .envs([(JOB_VARIABLE, job.as_str()), ("RUST_BACKTRACE", "0")])
        .output()?;
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| Err(Failure::of_process(&output)))
}

/// All that came of one job.
#[derive(Debug, Default)]
pub struct Runs {
    pub measurements: Vec<Measurement>,
    /// One for each attempt that gave no measurement.
    pub failures: Vec<Failure>,
}

impl Runs {
    fn add_round(&mut self, mut attempt: impl FnMut() -> Outcome) {
        if matches!(self.failures.last(), Some(Failure::Unsupported | Failure::Skipped(_))) {
            return;
        }
        for _ in 0..ATTEMPTS {
            match attempt() {
                Ok(measurement) => return self.measurements.push(measurement),
                Err(Failure::Hung) => self.failures.push(Failure::Hung),
                Err(failure) => return self.failures.push(failure),
            }
        }
    }

    /// What a reader should be told about the attempts that gave no measurement.
    pub fn trouble(&self) -> Option<String> {
        let attempts = self.measurements.len() + self.failures.len();
        let not_a_hang = self.failures.iter().find(|&failure| *failure != Failure::Hung);
        match not_a_hang.or(self.failures.first())? {
            Failure::Unsupported => None,
            Failure::Hung => Some(format!("hung in {} of {attempts} runs", self.failures.len())),
            failure => Some(failure.to_string()),
        }
    }

    /// The word that stands for the figure when there is no measurement.
    pub fn placeholder(&self) -> &'static str {
        self.failures.last().map_or("", Failure::label)
    }
}

/// Runs each of the labelled jobs once a round, so that a slow spell of the machine falls on all
/// alike. A job listed twice runs once. Progress goes to stderr.
pub fn take_turns(
    jobs: &[(String, Job)],
    rounds: u32,
    run: impl Fn(Job) -> Outcome,
) -> HashMap<Job, Runs> {
    let mut runs = HashMap::new();
    let mut jobs: Vec<_> =
        jobs.iter().filter(|(_, job)| runs.insert(*job, Runs::default()).is_none()).collect();
    let progress = Progress { total: jobs.len() * rounds as usize, rounds };
    for round in 0..rounds {
        for (index, (label, job)) in jobs.iter().enumerate() {
            progress.show(round, round as usize * jobs.len() + index, label, job);
            runs.entry(*job).or_default().add_round(|| run(*job));
        }
        // So that no contender always goes first.
        jobs.reverse();
    }
    progress.clear();
    runs
}

struct Progress {
    total: usize,
    rounds: u32,
}

impl Progress {
    fn show(&self, round: u32, done: usize, label: &str, job: &Job) {
        self.clear();
        let end = if io::stderr().is_terminal() { "" } else { "\n" };
        let (percent, round, rounds) = (100 * done / self.total, round + 1, self.rounds);
        eprint!("{percent:3}%  round {round} of {rounds}  {label}: {}{end}", job.contender);
    }

    fn clear(&self) {
        if io::stderr().is_terminal() {
            eprint!("\r\x1b[K");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds_of(outcomes: Vec<Outcome>, rounds: usize) -> Runs {
        let mut outcomes = outcomes.into_iter();
        let mut runs = Runs::default();
        for _ in 0..rounds {
            runs.add_round(|| outcomes.next().expect("no more attempts than outcomes"));
        }
        runs
    }

    #[test]
    fn a_hang_is_retried_and_reported() {
        let runs = rounds_of(vec![Err(Failure::Hung), Ok(Measurement::Figure(1.0))], 1);
        assert_eq!(runs.measurements.len(), 1);
        assert_eq!(runs.trouble().as_deref(), Some("hung in 1 of 2 runs"));
    }

    #[test]
    fn a_job_that_always_hangs_is_given_up() {
        let runs = rounds_of(vec![Err(Failure::Hung); ATTEMPTS], 1);
        assert_eq!(runs.placeholder(), "hung");
    }

    #[test]
    fn a_peer_that_cannot_start_is_tried_once() {
        let runs = rounds_of(vec![Err(Failure::Skipped("no io_uring".into()))], 5);
        assert_eq!(runs.trouble().as_deref(), Some("skipped: no io_uring"));
    }
}
