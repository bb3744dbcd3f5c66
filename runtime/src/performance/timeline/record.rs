//! One event of a timeline, in four words. Text goes in further records, ahead of its event.

use crate::core::Location;
use crate::performance::label::{Kind, Label, SpanInfo};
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
    pub fn new(
        label: Label,
        location: Option<Location>,
        [start, end]: [Instant; 2],
        number: u64,
    ) -> Record {
        let last = number.min(LARGEST_NUMBER) << LABEL_BITS | u64::from(label.to_bits());
        Record { location, words: [start.as_nanos(), end.as_nanos(), last] }
    }

    /// The records that hold `text`. Empty text takes one record too.
    pub fn of_text(kind: Kind, text: &str) -> impl Iterator<Item = Record> {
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

    pub fn of_span(info: SpanInfo<'_>, times: [Instant; 2]) -> impl Iterator<Item = Record> {
        let name = info.name.into_iter().flat_map(|name| Record::of_text(Kind::Name, name));
        name.chain([Record::new(info.label, info.location, times, 0)])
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
