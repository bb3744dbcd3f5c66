//! Weights of task queues.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use frameloop::scheduler::{
    SchedulingContext, TaskBuilder, TaskQueue, with_priority, yield_to_higher,
};
use frameloop::{Priority, post_task, time, yield_now};
use frameloop_tests::support::{Log, ms, virtual_loop};

fn weighted(weight: u32) -> TaskQueue {
    let queue = TaskQueue::new("tenant", Priority::Background);
    queue.set_weight(Some(weight));
    queue
}

/// Keeps `queue` busy, and counts the milliseconds that it gets.
fn load(queue: &TaskQueue, tasks: usize, step: u64, priority: Option<Priority>) -> Rc<Cell<u64>> {
    let total = Rc::new(Cell::new(0));
    for _ in 0..tasks {
        let total = total.clone();
        let work = async move {
            loop {
                time::advance(ms(step));
                total.update(|total| total + step);
                yield_now().await;
            }
        };
        TaskBuilder::new().queue(queue).spawn(async move {
            match priority {
                Some(priority) => with_priority(priority, work).await,
                None => work.await,
            }
        });
    }
    total
}

#[track_caller]
fn assert_near(totals: &[Rc<Cell<u64>>], expected: &[u64]) {
    let totals: Vec<_> = totals.iter().map(|total| total.take()).collect();
    let is_near =
        totals.iter().zip(expected).all(|(total, expected)| total.abs_diff(*expected) <= 20);
    assert!(is_near, "{totals:?} against {expected:?}");
}

#[frameloop::test(virtual_time)]
async fn continuations_take_no_more_than_their_queues_share() {
    let (queues, eager) = ([1, 1].map(weighted), Rc::new(Cell::new(0)));
    let (plain, theirs) = (load(&queues[0], 1, 1, None), eager.clone());
    TaskBuilder::new().queue(&queues[1]).spawn(async move {
        while yield_to_higher().await.is_ok() {
            time::advance(ms(1));
            theirs.update(|total| total + 1);
        }
    });
    time::sleep(ms(1_000)).await;
    assert_near(&[plain, eager], &[500, 500]);
}

#[frameloop::test(virtual_time)]
async fn time_follows_the_weights_and_not_the_number_or_length_of_tasks() {
    for priority in [None, Some(Priority::Idle)] {
        let queues = [1, 1, 3].map(weighted);
        let totals = [(0, 16, 5), (1, 1, 1), (2, 1, 2)]
            .map(|(queue, tasks, step)| load(&queues[queue], tasks, step, priority));
        time::sleep(ms(1_000)).await;
        assert_near(&totals, &[200, 200, 600]);
        for queue in queues {
            queue.close();
        }
    }
}

#[frameloop::test(virtual_time)]
async fn a_queue_earns_nothing_while_it_is_paused_or_empty() {
    let queues = [1, 1, 1].map(weighted);
    let (busy, paused) = (load(&queues[0], 4, 1, None), load(&queues[1], 4, 1, None));
    let pause = queues[1].pause();
    time::sleep(ms(900)).await;
    assert_near(&[busy.clone(), paused.clone()], &[900, 0]);
    drop(pause);
    let late = load(&queues[2], 1, 1, None);
    time::sleep(ms(900)).await;
    assert_near(&[busy, paused, late], &[300, 300, 300]);
}

#[frameloop::test(virtual_time)]
async fn a_queue_that_has_run_earns_nothing_by_resting_either() {
    let queues = [1, 1].map(weighted);
    let totals = queues.each_ref().map(|queue| load(queue, 1, 1, None));
    time::sleep(ms(100)).await;
    let pause = queues[1].pause();
    time::sleep(ms(500)).await;
    assert_near(&totals, &[550, 50]);
    drop(pause);
    time::sleep(ms(400)).await;
    assert_near(&totals, &[200, 200]);
}

#[frameloop::test(virtual_time)]
async fn a_weight_survives_a_move_and_can_be_taken_away() {
    let queues = [1, 1].map(weighted);
    let totals = [load(&queues[0], 9, 1, None), load(&queues[1], 1, 1, None)];
    for queue in &queues {
        queue.set_priority(Priority::Idle);
    }
    time::sleep(ms(1_000)).await;
    assert_near(&totals, &[500, 500]);
    for queue in &queues {
        queue.set_weight(None);
    }
    time::sleep(ms(1_000)).await;
    assert_near(&totals, &[900, 100]);
}

#[frameloop::test(virtual_time)]
async fn a_queue_that_moves_to_another_priority_starts_level_with_those_there() {
    // Each in turn has run alone, and so has used far more than the other.
    for mover_has_run in [true, false] {
        let [mover, resident] = [1, 1].map(weighted);
        resident.set_priority(Priority::Idle);
        let totals = [load(&mover, 2, 1, None), load(&resident, 2, 1, None)];
        time::sleep(ms(10)).await;
        let pause = (!mover_has_run).then(|| mover.pause());
        time::sleep(ms(490)).await;
        assert_near(&totals, if mover_has_run { &[500, 0] } else { &[10, 490] });
        mover.set_priority(Priority::Idle);
        drop(pause);
        time::sleep(ms(400)).await;
        assert_near(&totals, &[200, 200]);
        mover.close();
        resident.close();
    }
}

#[frameloop::test(virtual_time)]
async fn a_stream_of_new_queues_does_not_shut_an_old_one_out() {
    fn newcomer() {
        let step = || {
            time::advance(ms(1));
            newcomer();
        };
        weighted(1).post_task(step).unwrap();
    }
    let queue = weighted(1);
    let total = load(&queue, 1, 1, None);
    newcomer();
    time::sleep(ms(900)).await;
    assert!((300..=450).contains(&total.get()), "{total:?} is not between a third and a half");
}

#[frameloop::test(virtual_time)]
async fn a_task_with_no_weight_waits_only_for_older_ones() {
    let (log, plain) =
        (Rc::new(RefCell::new(String::new())), TaskQueue::new("plain", Priority::Background));
    let [a, b] = [1, 1].map(weighted);
    for (queue, name) in
        [(&a, 'a'), (&a, 'a'), (&plain, '1'), (&a, 'a'), (&plain, '2'), (&b, 'b'), (&plain, '3')]
    {
        let log = log.clone();
        queue.post_task(move || log.borrow_mut().push(name)).unwrap();
    }
    time::sleep(ms(1)).await;
    assert_eq!(*log.borrow(), "a12baa3");
}

#[frameloop::test(virtual_time)]
async fn a_new_queue_does_not_take_over_the_weight_of_a_dropped_one() {
    let kept = weighted(1);
    drop(weighted(1));
    let queues = [kept, TaskQueue::new("plain", Priority::Background)];
    let totals = [load(&queues[0], 9, 1, None), load(&queues[1], 1, 1, None)];
    time::sleep(ms(1_000)).await;
    assert_near(&totals, &[900, 100]);
}

#[frameloop::test]
#[should_panic(expected = "weight is at least 1")]
async fn a_weight_of_zero_is_refused() {
    weighted(0);
}

#[frameloop::test(virtual_time)]
async fn a_queue_earns_nothing_by_a_lead_that_another_took_before_it_had_work() {
    let queues = [1, 1, 1].map(weighted);
    // The first queue gets far ahead of the third, which then runs out of work.
    queues[0].post_task(|| time::advance(ms(400))).unwrap();
    queues[2].post_task(|| {}).unwrap();
    let busy = load(&queues[0], 1, 1, None);
    time::sleep(ms(500)).await;
    assert_near(std::slice::from_ref(&busy), &[100]);
    let late = load(&queues[1], 1, 1, None);
    time::sleep(ms(200)).await;
    assert_near(&[busy, late], &[100, 100]);
}

#[test]
fn a_continuation_that_was_queued_before_the_weight_was_set_holds_nothing_up() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let queues = event_loop.block_on(async {
        let [slow, other] = [(); 2].map(|()| TaskQueue::new("tenant", Priority::Background));
        let context_of =
            |queue| TaskBuilder::new().queue(queue).spawn(async { SchedulingContext::current() });
        let contexts = [context_of(&slow).await.unwrap(), context_of(&other).await.unwrap()];
        let [first, second] = contexts.map(|context| context.run(yield_to_higher));
        let (theirs, posted, continued) =
            (other.clone(), log.says("posted"), log.says("continued"));
        first.on_settled(move |_| {
            time::advance(ms(10));
            // This comes once the time has been charged, which leaves the other queue behind.
            post_task(Priority::Input, move || theirs.post_task(posted).unwrap());
        });
        second.on_settled(move |_| continued());
        [slow, other].map(|queue| (queue.set_weight(Some(1)), queue).1)
    });
    for _ in 0..10 {
        event_loop.turn(ms(0));
    }
    assert_eq!(log.take(), ["continued", "posted"]);
    drop(queues);
}
