//! Turning what the loop does into records, for the flight recorder and the trace file.

use super::flight::FlightRecorder;
use super::record::Record;
use super::stream::Stream;
use crate::core::probe::{Arrival, Note, Poster, TaskInfo};
use crate::core::{Core, Location};
use crate::performance::entry::Entry;
use crate::performance::label::{Kind, Label, SpanInfo};
use crate::performance::moment::{Moment, OffloadedPoll};
use crate::util::instant::Instant;

pub struct Journal {
    pub recorder: Option<FlightRecorder>,
    pub stream: Option<Stream>,
}

impl Journal {
    #[inline]
    pub fn is_kept(&self) -> bool {
        !cfg!(target_family = "wasm")
            && (self.recorder.is_some() || self.stream.as_ref().is_some_and(Stream::is_open))
    }

    #[inline(always)]
    pub fn task(&self, task: &TaskInfo, times: [Instant; 2]) {
        let Arrival { ready_at, posted_at, poster } = task.arrival;
        let is_plain_post = posted_at == ready_at && poster == Poster::THIS_LOOP;
        let has_other_post = !is_plain_post && posted_at < Instant::NEVER;
        if has_other_post || task.name.is_some() || task.queue.is_some() {
            self.write_prefix(task, has_other_post);
        }
        let label = if is_plain_post { Kind::PostedTask } else { Kind::Task }.at(task.priority);
        self.write(Record::new(label, Some(task.location), times, times[0].nanos_since(ready_at)));
    }

    /// Writes the records that go ahead of a task's own: its post, its name and its queue's name.
    #[inline(never)]
    fn write_prefix(&self, task: &TaskInfo, has_post: bool) {
        let (kind, number) = match task.arrival.poster {
            Poster::THIS_LOOP => (Kind::Post, 0),
            sender => (Kind::PostFromThread, sender.number()),
        };
        if has_post {
            self.write(Record::new(kind.into(), None, [task.arrival.posted_at; 2], number));
        }
        let queue = task.queue.as_ref().map(|queue| queue.name());
        for (kind, text) in [(Kind::Name, task.name.as_deref()), (Kind::QueueName, queue)] {
            for record in text.into_iter().flat_map(|text| Record::of_text(kind, text)) {
                self.write(record);
            }
        }
    }

    pub fn offloaded(&self, location: Location, poll: &OffloadedPoll) {
        let waited = poll.times[0].nanos_since(poll.ready_at);
        self.write(Record::new(
            Kind::Offloaded.at(poll.priority),
            Some(location),
            poll.times,
            waited,
        ));
    }

    pub fn span(&self, info: SpanInfo<'_>, times: [Instant; 2]) {
        for record in Record::of_span(info, times) {
            self.write(record);
        }
    }

    pub fn moment(&self, core: &Core, moment: Moment<'_>) {
        let plain =
            |kind: Kind, times, number| self.write(Record::new(kind.into(), None, times, number));
        match moment {
            Moment::Core(Note::TookIn(start)) => {
                plain(Kind::Intake, [start, core.now()].map(|time| core.probe().edge(time)), 0)
            }
            Moment::Core(Note::Boosted(task, priority)) => {
                let (name, location) = (core.tasks().name(task), Some(core.tasks().location(task)));
                let info =
                    SpanInfo { label: Kind::Boost.at(priority), location, name: name.as_deref() };
                self.span(info, [core.clock().now(); 2]);
            }
            Moment::FrameBegan(tick, missed) => plain(Kind::Vsync, [tick; 2], missed),
            Moment::IdlePeriod(start, end) => plain(Kind::IdlePeriod, [start, end], 0),
            _ => {}
        }
    }

    pub fn entry(&self, entry: &Entry) {
        let (kind, name, times) = match entry {
            Entry::Mark(mark) => (Kind::Mark, &mark.name, [mark.time; 2]),
            Entry::Measure(measure) => {
                (Kind::Measure, &measure.name, [measure.start, measure.start + measure.duration])
            }
            _ => return,
        };
        self.span(SpanInfo { label: Label::from(kind), location: None, name: Some(name) }, times);
    }

    #[inline(always)]
    fn write(&self, record: Record) {
        if let Some(recorder) = &self.recorder {
            recorder.ring().push(record);
        }
        if let Some(stream) = &self.stream {
            stream.push(record);
        }
    }
}
