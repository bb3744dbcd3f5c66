//! The throughput rows under criterion: a group for each workload, with a function for each
//! runtime. An iteration is one batch, and an element is one operation.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use frameloop_benches::failure::Failure;
use frameloop_benches::job::{Contender, Job, Measurement, Workload};
use frameloop_benches::workloads::remote::{BURST, Form};
use frameloop_benches::workloads::throughput::Throughput;

fn suite(criterion: &mut Criterion, name: &str, operations: u64, of: impl Fn(u64) -> Workload) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(criterion::Throughput::Elements(operations));
    // Each sample sets up a new runtime, so a few long samples serve better than many short ones.
    group.sampling_mode(SamplingMode::Flat);
    for &contender in Contender::RUNTIMES {
        let job = |batches| Job::new(contender, of(batches));
        match job(1).check() {
            Ok(()) => {}
            Err(Failure::Unsupported) => continue,
            Err(failure) => {
                eprintln!("{name}/{contender} {failure}");
                continue;
            }
        }
        group.bench_function(contender.to_string(), |bencher| {
            bencher.iter_custom(|batches| match job(batches).run() {
                Ok(Measurement::Figure(nanoseconds)) => {
                    Duration::from_secs_f64(nanoseconds / 1e9 * (batches * operations) as f64)
                }
                outcome => panic!("{name}/{contender} gave {outcome:?}"),
            });
        });
    }
    group.finish();
}

fn throughput(criterion: &mut Criterion) {
    for (name, work) in [
        ("spawn", Throughput::SPAWN),
        ("switch", Throughput::SWITCH),
        ("round-trip", Throughput::RoundTrip),
        ("timer", Throughput::TIMER),
        ("echo", Throughput::ECHO),
    ] {
        suite(criterion, name, work.operations(), |batches| Workload::Throughput { work, batches });
    }
    suite(criterion, "post", BURST, |bursts| Workload::Post { form: Form::Closure, bursts });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(3));
    targets = throughput
}
criterion_main!(benches);
