//! One event of a timeline, in four words. Text goes in further records, ahead of its event.

use crate::core::Location;
use crate::core::probe::{Arrival, Poster, TaskInfo};
use crate::performance::label::{Kind, Label, Span};
use crate::util::instant::Instant;

const TEXT_BYTES: usize = 16;
const LABEL_BITS: u32 = u16::BITS;
const LARGEST_NUMBER: u64 = u64::MAX >> LABEL_BITS;

#[derive(Clone, Copy)]
pub struct Record {
    pub location: Option<Location>,
    /// The start, the end, and a number in the bits above the label.
    pub words: [u64; 3],
}

impl Record {
    /// `number` is a task's wait in nanoseconds, a count of missed ticks, or a loop's number.
    #[inline]
    fn new(
        label: Label,
        location: Option<Location>,
        [start, end]: [Instant; 2],
        number: u64,
    ) -> Record {
        let last = number.min(LARGEST_NUMBER) << LABEL_BITS | u64::from(label.to_bits());
        Record { location, words: [start.as_nanos(), end.as_nanos(), last] }
    }

    /// The records that hold `text`. Empty text takes one record too.
    fn of_text(kind: Kind, text: &str) -> impl Iterator<Item = Record> {
        let pieces = text.as_bytes().chunks(TEXT_BYTES).chain(text.is_empty().then_some(&[][..]));
        pieces.map(move |piece| {
            let mut bytes = [0; TEXT_BYTES];
            bytes[..piece.len()].copy_from_slice(piece);
            let (bits, label) =
                (u128::from_le_bytes(bytes), Label { kind, detail: piece.len() as u8 });
            Record {
                location: None,
                words: [bits as u64, (bits >> 64) as u64, label.to_bits().into()],
            }
        })
    }

    pub fn of_span(
        span: Span<'_>,
        times: [Instant; 2],
        number: u64,
    ) -> impl Iterator<Item = Record> {
        let name = span.name.into_iter().flat_map(|name| Record::of_text(Kind::Name, name));
        name.chain([Record::new(span.label, span.location, times, number)])
    }

    /// The records that go ahead of a task's own: its post, its name and its queue's name.
    pub fn prefix_of(task: &TaskInfo) -> impl Iterator<Item = Record> {
        let Arrival { posted_at, poster, .. } = task.arrival;
        let (kind, number) = match poster {
            Poster::THIS_LOOP => (Kind::Post, 0),
            sender => (Kind::PostFromThread, sender.number()),
        };
        let post = Record::new(Label { kind, detail: 0 }, None, [posted_at; 2], number);
        let name = task.name.into_iter().flat_map(|name| Record::of_text(Kind::Name, name));
        let queue =
            task.queue.into_iter().flat_map(|queue| Record::of_text(Kind::QueueName, queue.name()));
        let needs_post = !is_plain_post(task.arrival) && posted_at < Instant::NEVER;
        needs_post.then_some(post).into_iter().chain(name).chain(queue)
    }

    /// Whether the task has no name and no queue, and is known to need no `Post`.
    #[inline(always)]
    pub fn is_enough_for(task: &TaskInfo) -> bool {
        task.name.is_none() && task.queue.is_none() && is_plain_post(task.arrival)
    }

    #[inline(always)]
    pub fn of_task(task: &TaskInfo, times: [Instant; 2]) -> Record {
        let kind = if is_plain_post(task.arrival) { Kind::PostedTask } else { Kind::Task };
        let waited = times[0].nanos_since(task.arrival.ready_at);
        Record::new(kind.at(task.priority), Some(task.location), times, waited)
    }

    pub fn label(&self) -> Label {
        Label::from_bits(self.words[2] as u16)
    }

    /// Whether this record belongs to the event that follows it.
    pub fn is_prefix(&self) -> bool {
        matches!(
            self.label().kind,
            Kind::Name | Kind::QueueName | Kind::Post | Kind::PostFromThread
        )
    }

    pub fn times(&self) -> [Instant; 2] {
        [self.words[0], self.words[1]].map(Instant::from_nanos)
    }

    pub fn number(&self) -> u64 {
        self.words[2] >> LABEL_BITS
    }

    pub fn append_text(&self, to: &mut Vec<u8>) {
        let bits = u128::from(self.words[0]) | u128::from(self.words[1]) << 64;
        to.extend(&bits.to_le_bytes()[..self.label().detail.into()]);
    }
}

/// Whether the task's wait began when its own loop posted it.
#[inline]
fn is_plain_post(arrival: Arrival) -> bool {
    arrival.posted_at == arrival.ready_at && arrival.poster == Poster::THIS_LOOP
}
