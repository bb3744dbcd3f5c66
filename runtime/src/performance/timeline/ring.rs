//! The latest records, which one thread writes without waiting and any thread can copy.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use super::record::Record;
use crate::util::shared_location::SharedLocation;

const LEAST_BYTES: usize = 4096;

#[derive(Default)]
struct Slot {
    location: SharedLocation,
    words: [AtomicU64; 3],
}

pub struct Ring {
    slots: Vec<Slot>,
    written: AtomicU64,
    /// `written` modulo the length, which spares the writer a division.
    next: AtomicUsize,
}

impl Ring {
    pub fn new(bytes: usize) -> io::Result<Ring> {
        let refuse = |why| {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("a flight recorder of {bytes} bytes {why}"),
            )
        };
        if bytes < LEAST_BYTES {
            return Err(refuse(format!("is too small; the least is {LEAST_BYTES}")));
        }
        let (mut slots, length) = (Vec::new(), bytes / size_of::<Slot>());
        slots
            .try_reserve_exact(length)
            .map_err(|error| refuse(format!("cannot be allocated: {error}")))?;
        slots.resize_with(length, Slot::default);
        Ok(Ring { slots, written: AtomicU64::new(0), next: AtomicUsize::new(0) })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline(always)]
    pub fn push(&self, record: Record) {
        let index = self.next.load(Relaxed);
        let slot = &self.slots[index];
        // A reader that sees any of this record must also see the count that says its slot is in use.
        fence(Release);
        slot.location.set(record.location);
        for (word, value) in slot.words.iter().zip(record.words) {
            word.store(value, Relaxed);
        }
        self.next.store(if index + 1 == self.slots.len() { 0 } else { index + 1 }, Relaxed);
        self.written.store(self.written.load(Relaxed) + 1, Release);
    }

    /// The records of all whole events, oldest first.
    pub fn copy(&self) -> Vec<Record> {
        let (end, length) = (self.written.load(Acquire), self.slots.len() as u64);
        let first = end.saturating_sub(length);
        let read = |number| {
            let slot = &self.slots[(number % length) as usize];
            Record {
                location: slot.location.get(),
                words: slot.words.each_ref().map(|word| word.load(Relaxed)),
            }
        };
        let mut records: Vec<_> = (first..end).map(read).collect();
        fence(Acquire);
        let first_intact = (self.written.load(Relaxed) + 1).saturating_sub(length);
        if first_intact > 0 {
            records.drain(..(first_intact.min(end) - first) as usize);
            // The oldest event may have had some of its prefix overwritten.
            let first_event = records.iter().position(|record| !record.is_prefix());
            records.drain(..first_event.map_or(records.len(), |position| position + 1));
        }
        while records.pop_if(|record| record.is_prefix()).is_some() {}
        records
    }
}
