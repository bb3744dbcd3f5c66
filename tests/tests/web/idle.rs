use frameloop::idle::{self, IdleDeadline};
use frameloop::time::{self, Instant};
use frameloop::{frame, spawn, yield_now};
use frameloop_tests::support::{Log, ms, trace, virtual_loop};

fn describe(log: &Log) -> impl FnOnce(IdleDeadline) + use<> {
    let (log, start) = (log.clone(), Instant::now());
    move |deadline| {
        let verb = if deadline.did_timeout() { "timed out" } else { "idle" };
        log.push(format!("{verb} at {:?}, {:?} left", start.elapsed(), deadline.time_remaining()));
    }
}

fn stay_busy_for_100_ms() {
    spawn(async {
        for _ in 0..10 {
            time::advance(ms(10));
            yield_now().await;
        }
    });
}

#[test]
fn a_timeout_runs_the_callback_once_in_a_busy_loop() {
    let log = trace(|log| {
        stay_busy_for_100_ms();
        idle::request_idle_callback(describe(log));
        idle::request_idle_callback_with_timeout(ms(25), describe(log));
        idle::request_idle_callback_with_timeout(ms(25), describe(log)).cancel();
    });
    // The timer is seen at 30 ms, behind the job that has just yielded.
    assert_eq!(log, ["timed out at 40ms, 0ns left", "idle at 100ms, 50ms left"]);
}

#[test]
fn an_unused_timeout_neither_fires_nor_shortens_the_period() {
    let log = trace(|log| _ = idle::request_idle_callback_with_timeout(ms(5), describe(log)));
    assert_eq!(log, ["idle at 0ns, 50ms left"]);
}

#[test]
fn a_new_timer_or_frame_shortens_the_deadline() {
    virtual_loop().block_on(async {
        frame::set_frame_rate(100.0).unwrap();
        let deadline = idle::next_idle().await;
        time::set_timeout(ms(30), || {});
        assert_eq!(deadline.time_remaining(), ms(30));
        frame::request_animation_frame(|_| {});
        assert_eq!(deadline.time_remaining(), ms(10));
    });
}
