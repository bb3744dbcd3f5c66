//! Turning the loop's notes into long task, long frame and dropped frame entries.

use std::time::Duration;

use super::entry::{Entry, LongFrame, LongTask, Measure, SlowCallback};
use super::label::{Kind, Span};
use crate::core::probe::TaskInfo;
use crate::core::{Core, Location};
use crate::event_loop::pacing::{FramePhase, FrameSchedule};
use crate::util::instant::Instant;

/// Work that takes less than this is not listed as a cause of a long task or frame.
const LEAST_CONTRIBUTION: Duration = Duration::from_millis(5);
const MOST_CONTRIBUTIONS: usize = 64;

#[derive(Default)]
pub struct Reporter {
    threshold: Duration,
    /// The latest slow callbacks, each with its start, which tells what task or frame it was in.
    callbacks: Vec<(Instant, SlowCallback)>,
    /// The app's spans in the running task or frame, each with its first start and its total time.
    spans: Vec<(Instant, SlowCallback)>,
    /// Of the slow tasks since a frame was requested, the longest that ended before it was due, and
    /// those that ended later.
    longest_before_due: Option<LongTask>,
    tasks_past_due: Vec<LongTask>,
    /// The time of each phase of the frame that is being drawn.
    phases: Vec<(FramePhase, Duration)>,
    /// The start and the time so far of the burst that is being taken in.
    intake: Option<(Instant, Duration)>,
}

impl Reporter {
    pub fn new(threshold: Duration) -> Reporter {
        Reporter { threshold, ..Reporter::default() }
    }

    /// Work that ran for less than this can appear in no entry.
    pub fn least_of_interest(&self) -> Duration {
        self.threshold.min(LEAST_CONTRIBUTION)
    }

    pub fn span_ran(&mut self, core: &Core, span: Span<'_>, start: Instant) -> Option<Entry> {
        let end = core.clock().now();
        match span.label.kind {
            Kind::Frame => return self.frame_ran([start, end]),
            Kind::Phase => self.phase_ran(span.label.phase(), end - start),
            Kind::Named => self.named_span_ran(core, span.name?, span.location?, [start, end]),
            _ => self.callback_ran(span.location?, [start, end]),
        }
        None
    }

    fn phase_ran(&mut self, phase: FramePhase, ran: Duration) {
        match self.phases.iter_mut().find(|(earlier, _)| *earlier == phase) {
            Some((_, total)) => *total += ran,
            None => self.phases.push((phase, ran)),
        }
    }

    pub fn callback_ran(&mut self, location: Location, [start, end]: [Instant; 2]) {
        let ran = end - start;
        if ran >= LEAST_CONTRIBUTION {
            if self.callbacks.len() == MOST_CONTRIBUTIONS {
                self.callbacks.remove(0);
            }
            self.callbacks.push((start, SlowCallback { location, ran, span: None }));
        }
    }

    /// The runs of a span within one task or frame add up, however short each is.
    fn named_span_ran(
        &mut self,
        core: &Core,
        name: &str,
        location: Location,
        [start, end]: [Instant; 2],
    ) {
        let (ran, work_began) = (end - start, core.now());
        self.spans.retain(|(began, _)| *began >= work_began);
        let is_same =
            |sum: &SlowCallback| sum.location == location && sum.span.as_deref() == Some(name);
        match self.spans.iter().position(|(_, sum)| is_same(sum)) {
            Some(position) => self.spans[position].1.ran += ran,
            None if self.spans.len() >= MOST_CONTRIBUTIONS && ran < LEAST_CONTRIBUTION => {}
            None => self.spans.push((
                start.max(work_began),
                SlowCallback { location, ran, span: Some(name.to_owned()) },
            )),
        }
    }

    pub fn took_in(&mut self, core: &Core, start: Instant) -> Option<Entry> {
        self.intake.get_or_insert((start, Duration::ZERO)).1 += core.now() - start;
        let (start, duration) = self.intake.take_if(|_| !core.next_check().is_behind())?;
        // A threshold of zero asks for every task, not for every look at the timers.
        (duration >= self.threshold.max(LEAST_CONTRIBUTION))
            .then(|| Entry::LongIntake(Measure { name: "intake".to_owned(), start, duration }))
    }

    fn callbacks_since(&mut self, start: Instant) -> Vec<SlowCallback> {
        let spans = self.spans.drain(..).filter(|(_, sum)| sum.ran >= LEAST_CONTRIBUTION);
        let since = self.callbacks.drain(..).chain(spans).filter(|(began, _)| *began >= start);
        since.map(|(_, callback)| callback).collect()
    }

    pub fn task_ran(&mut self, core: &Core, info: &TaskInfo, start: Instant) -> Option<Entry> {
        let ran = core.now() - start;
        let wants_frame = core.local::<FrameSchedule>().wants_frame();
        let delays_frame = wants_frame && ran >= LEAST_CONTRIBUTION;
        if !wants_frame {
            // The frame that the earlier tasks delayed is no longer wanted.
            self.longest_before_due = None;
            self.tasks_past_due.clear();
        }
        if ran < self.threshold && !delays_frame {
            return None;
        }
        let task = LongTask {
            location: info.location,
            name: info.name.map(str::to_owned),
            queue: info.queue_name().to_owned(),
            priority: info.priority,
            start,
            waited: info.waited_until(start),
            ran,
            callbacks: self.callbacks_since(start),
        };
        if delays_frame {
            self.count_against_frame(core, task.clone());
        }
        (ran >= self.threshold).then_some(Entry::LongTask(task))
    }

    fn count_against_frame(&mut self, core: &Core, task: LongTask) {
        if core.now() >= core.local::<FrameSchedule>().first_due() {
            if self.tasks_past_due.len() < MOST_CONTRIBUTIONS {
                self.tasks_past_due.push(task);
            }
        } else if self.longest_before_due.as_ref().is_none_or(|longest| task.ran > longest.ran) {
            self.longest_before_due = Some(task);
        }
    }

    fn frame_ran(&mut self, [start, end]: [Instant; 2]) -> Option<Entry> {
        let earlier = self.longest_before_due.take().into_iter();
        let tasks: Vec<_> = earlier.chain(self.tasks_past_due.drain(..)).collect();
        let duration = (end - start) + tasks.iter().map(|task| task.ran).sum::<Duration>();
        let callbacks = self.callbacks_since(start);
        let phases = self.phases.drain(..);
        (duration >= self.threshold).then(|| {
            Entry::LongFrame(LongFrame {
                start,
                duration,
                phases: phases.collect(),
                callbacks,
                tasks,
            })
        })
    }
}
