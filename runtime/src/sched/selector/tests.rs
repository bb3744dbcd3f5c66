//! The selector against a list that is searched afresh at every step.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use Priority::{Background, Control, Idle, Input, UserBlocking, UserVisible};

fn at(milliseconds: u64) -> Instant {
    Instant::ZERO + Duration::from_millis(milliseconds)
}

#[derive(Clone, Debug)]
enum Step {
    Push(Index, Precedence),
    Pop(PriorityMask),
    PopFrom(Index, Index),
    Remove(Index),
    Relocate(Index, Priority),
    AddQueue(Priority),
    RemoveQueue(Index),
    SetPriority(Index, Priority),
    SetEnabled(Index, bool),
}

const MASKS: [(PriorityMask, Priority); 3] = [
    (PriorityMask::Urgent, Input),
    (PriorityMask::AboveIdle, Background),
    (PriorityMask::Everything, Idle),
];

fn step() -> impl Strategy<Value = Step> {
    let (index, priority) = (any::<Index>, || select(&Priority::ALL[..]));
    prop_oneof![
        12 => (index(), select(&Precedence::BOTH[..])).prop_map(|(q, precedence)| Step::Push(q, precedence)),
        3 => select(&MASKS[..]).prop_map(|(mask, _)| Step::Pop(mask)),
        1 => (index(), index()).prop_map(|(queue, fence)| Step::PopFrom(queue, fence)),
        3 => index().prop_map(Step::Remove),
        2 => (index(), priority()).prop_map(|(task, to)| Step::Relocate(task, to)),
        1 => priority().prop_map(Step::AddQueue),
        1 => index().prop_map(Step::RemoveQueue),
        1 => (index(), priority()).prop_map(|(queue, to)| Step::SetPriority(queue, to)),
        1 => (index(), any::<bool>()).prop_map(|(queue, on)| Step::SetEnabled(queue, on)),
    ]
}

struct Queued {
    pick: Pick,
    queue: QueueId,
    precedence: Precedence,
    position: Position,
}

struct Both {
    selector: Selector,
    /// Each queue, with its priority and whether it is enabled. The built-in ones come first.
    queues: Vec<(QueueId, Priority, bool)>,
    /// The queued tasks, oldest first.
    tasks: Vec<Queued>,
}

impl Both {
    fn expected(&self, lowest: Priority) -> Option<usize> {
        let rank = |task: &Queued| {
            let &(_, priority, enabled) = self.queues.iter().find(|q| q.0 == task.queue)?;
            (enabled && priority.rank() <= lowest.rank())
                .then_some((priority.rank(), task.precedence as u8))
        };
        let ranked = self.tasks.iter().enumerate().filter_map(|(i, task)| Some((rank(task)?, i)));
        ranked.min().map(|(_, position)| position)
    }

    /// Takes a task out, with the priority that its queue has by now.
    fn pick(&mut self, position: usize) -> Pick {
        let Queued { pick, queue, .. } = self.tasks.remove(position);
        let &(_, priority, _) = self.queues.iter().find(|it| it.0 == queue).unwrap();
        Pick { priority, ..pick }
    }

    fn app_made(&self, which: Index) -> Option<usize> {
        let count = self.queues.len() - Priority::COUNT;
        (count > 0).then(|| Priority::COUNT + which.index(count))
    }

    /// Returns `None` for a step that does not apply.
    fn take(&mut self, step: Step, task: u32) -> Option<()> {
        let queued = |which: Index| (!self.tasks.is_empty()).then(|| which.index(self.tasks.len()));
        match step {
            Step::Push(which, precedence) => {
                let &(queue, priority, _) = which.get(&self.queues);
                let position = self.selector.push(task, queue.lane(precedence), at(1));
                self.tasks.push(Queued {
                    pick: Pick {
                        task,
                        age: self.selector.last_age(),
                        priority,
                        is_on_share: false,
                    },
                    queue,
                    precedence,
                    position,
                });
            }
            Step::Pop(mask) => {
                let expected = self.expected(MASKS.iter().find(|r| r.0 == mask)?.1);
                assert_eq!(self.selector.pop(mask, at(1)), expected.map(|i| self.pick(i)));
            }
            Step::PopFrom(which, fence) => {
                let (queue, fence) =
                    (self.queues[self.app_made(which)?].0, self.tasks[queued(fence)?].pick.age);
                let is_next = |t: &Queued| {
                    (t.queue, t.precedence) == (queue, Precedence::Ordinary) && t.pick.age < fence
                };
                let expected = self.tasks.iter().position(is_next).map(|i| self.pick(i));
                assert_eq!(self.selector.pop_from(queue, fence), expected);
            }
            Step::Remove(which) => {
                let Queued { pick, queue, precedence, position } =
                    self.tasks.remove(queued(which)?);
                assert_eq!(
                    self.selector.remove(pick.task, queue.lane(precedence), position),
                    Some(pick.age)
                );
            }
            Step::Relocate(which, priority) => {
                let position = queued(which)?;
                let Queued { pick, queue, precedence, position } = &mut self.tasks[position];
                let from = std::mem::replace(queue, QueueId::built_in(priority));
                self.selector.relocate(
                    pick.task,
                    from.lane(*precedence),
                    *position,
                    queue.lane(*precedence),
                );
            }
            Step::AddQueue(priority) => {
                let queue = self.selector.add_queue(priority);
                assert!(self.queues.iter().all(|other| other.0 != queue));
                self.queues.push((queue, priority, true));
            }
            Step::RemoveQueue(which) => {
                let is_empty = |&i: &usize| self.tasks.iter().all(|t| t.queue != self.queues[i].0);
                let position = self.app_made(which).filter(is_empty)?;
                self.selector.remove_queue(self.queues.remove(position).0);
            }
            Step::SetPriority(which, priority) => {
                let position = self.app_made(which)?;
                self.queues[position].1 = priority;
                self.selector.set_priority(self.queues[position].0, priority);
            }
            Step::SetEnabled(which, enabled) => {
                let position = self.app_made(which)?;
                self.queues[position].2 = enabled;
                self.selector.set_enabled(self.queues[position].0, enabled);
            }
        }
        Some(())
    }

    fn compare(&self) {
        for (mask, lowest) in MASKS {
            let next = self.expected(lowest).map(|i| self.tasks[i].pick.age);
            assert_eq!(self.selector.next_age(mask), next);
            assert_eq!(self.selector.has_runnable(mask), next.is_some());
        }
        for pair in Priority::ALL.windows(2) {
            assert_eq!(self.selector.has_runnable_above(pair[1]), self.expected(pair[0]).is_some());
        }
        for &(queue, priority, _) in &self.queues {
            let depth = self.tasks.iter().filter(|task| task.queue == queue).count();
            assert_eq!(
                (self.selector.priority(queue), self.selector.depth(queue)),
                (priority, depth)
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, max_shrink_iters: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn picks_the_oldest_task_of_the_highest_level(steps in prop::collection::vec(step(), 0..150)) {
        let queues = Priority::ALL.map(|priority| (QueueId::built_in(priority), priority, true));
        let mut both = Both { selector: Selector::new(StarvationLimit::new(None)), queues: queues.into(), tasks: vec![] };
        let drain = std::iter::repeat_n(Step::Pop(PriorityMask::Everything), 60);
        for (task, step) in (0..).zip(steps.into_iter().chain(drain)) {
            both.take(step, task);
            both.compare();
        }
    }
}

#[test]
fn a_removed_queue_is_used_again() {
    let mut selector = Selector::new(StarvationLimit::new(None));
    let queue = selector.add_queue(Input);
    selector.remove_queue(queue);
    assert_eq!(selector.add_queue(Idle), queue);
}

#[test]
fn only_built_in_lanes_have_small_numbers() {
    let last = QueueId::built_in(Idle).lane(Precedence::Ordinary);
    assert_eq!(LaneId::from_small(last.to_small()), Some(last));
    assert_eq!(LaneId::from_small(12), None);
}

#[test]
fn ages_follow_the_time_and_never_repeat() {
    let mut selector = Selector::new(StarvationLimit::new(None));
    let ages = [5, 5, 4, 9].map(|time| selector.new_age(at(time)));
    assert!(ages.is_sorted_by(|older, younger| older < younger));
    assert_eq!([ages[0].time(), ages[3].time()], [at(5), at(9)]);
}

/// A selector with a limit of 100 ms, whose tasks are numbered by their priority.
struct Guarded(Selector);

impl Guarded {
    fn with(priorities: &[Priority]) -> Guarded {
        let mut guarded = Guarded(Selector::new(StarvationLimit::DEFAULT));
        for &priority in priorities {
            guarded.push(priority);
        }
        guarded
    }

    fn push(&mut self, priority: Priority) -> Position {
        self.0.push(
            priority.rank() as u32,
            QueueId::built_in(priority).lane(Precedence::Ordinary),
            at(0),
        )
    }

    /// Picks at each of `times`, with a task of `top` always waiting. Gives what else was picked.
    fn rescues(
        &mut self,
        top: Priority,
        mask: PriorityMask,
        times: &[u64],
    ) -> Vec<(u64, Priority)> {
        let mut pick = |time| {
            let position = self.push(top);
            let picked = Priority::ALL[self.0.pop(mask, at(time))?.task as usize];
            // A task this long uses up the share, so that only the limit brings the next.
            self.0.spend_share(picked, Duration::from_secs(1));
            let lane = QueueId::built_in(top).lane(Precedence::Ordinary);
            (picked != top)
                .then(|| (self.0.remove(top.rank() as u32, lane, position), (time, picked)).1)
        };
        times.iter().filter_map(|&time| pick(time)).collect()
    }
}

#[test]
fn each_starved_level_but_idle_gets_one_task_counting_from_the_first_pass() {
    let mut guarded = Guarded::with(&[UserVisible, UserVisible, Background, Idle]);
    let rescues = guarded.rescues(
        UserBlocking,
        PriorityMask::Everything,
        &[500, 599, 600, 700, 701, 800, 801, 2000],
    );
    assert_eq!(rescues, [(600, UserVisible), (700, Background), (801, UserVisible)]);
}

#[test]
fn no_rescue_precedes_control_or_a_frame() {
    let mut guarded = Guarded::with(&[Background]);
    assert_eq!(guarded.rescues(Control, PriorityMask::AboveIdle, &[0, 500]), []);
    assert_eq!(guarded.rescues(Input, PriorityMask::Urgent, &[500, 1000]), []);
    assert_eq!(guarded.rescues(Input, PriorityMask::AboveIdle, &[1000]), [(1000, Background)]);
}

#[test]
fn a_rescue_precedes_input_only_if_input_starved_it() {
    let mut guarded = Guarded::with(&[Background]);
    assert_eq!(guarded.rescues(Input, PriorityMask::AboveIdle, &[0]), []);
    assert_eq!(guarded.rescues(UserBlocking, PriorityMask::AboveIdle, &[50]), []);
    assert_eq!(guarded.rescues(Input, PriorityMask::AboveIdle, &[150, 249]), []);
    assert_eq!(guarded.rescues(Control, PriorityMask::AboveIdle, &[249]), []);
    assert_eq!(guarded.rescues(Input, PriorityMask::AboveIdle, &[250]), [(250, Background)]);
}

#[test]
fn a_level_that_empties_restarts_its_clock() {
    let mut guarded = Guarded::with(&[]);
    let position = guarded.push(Background);
    assert_eq!(guarded.rescues(UserBlocking, PriorityMask::AboveIdle, &[0]), []);
    guarded.0.remove(
        Background.rank() as u32,
        QueueId::built_in(Background).lane(Precedence::Ordinary),
        position,
    );
    guarded.push(Background);
    assert_eq!(
        guarded.rescues(UserBlocking, PriorityMask::AboveIdle, &[100, 199, 200]),
        [(200, Background)]
    );
}
