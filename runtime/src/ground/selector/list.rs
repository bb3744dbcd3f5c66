//! First-in, first-out lists of task numbers, threaded through one shared array.
//!
//! A task is in at most one list, so queueing never allocates and any task can leave at once.

use super::Age;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Link {
    /// `None` while the task is not queued.
    age: Option<Age>,
    previous: u32,
    next: u32,
}

const UNQUEUED: Link = Link { age: None, previous: NONE, next: NONE };

#[derive(Default)]
pub struct Links(Vec<Link>);

impl Links {
    #[inline]
    pub fn make_room_for(&mut self, task: u32) {
        if task as usize >= self.0.len() {
            self.0.resize(task as usize + 1, UNQUEUED);
        }
    }

    #[inline]
    pub fn age(&self, task: u32) -> Option<Age> {
        self.0[task as usize].age
    }

    /// For a task that waits outside any list.
    pub fn set_age(&mut self, task: u32, age: Option<Age>) {
        self.0[task as usize] = Link { age, ..UNQUEUED };
    }
}

#[derive(Clone, Copy)]
pub struct List {
    head: u32,
    tail: u32,
}

impl List {
    pub const EMPTY: List = List { head: NONE, tail: NONE };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head == NONE
    }

    #[inline]
    pub fn front(&self, links: &Links) -> Option<(Age, u32)> {
        Some((links.0.get(self.head as usize)?.age?, self.head))
    }

    #[inline]
    pub fn push_back(&mut self, links: &mut Links, task: u32, age: Age) {
        links.0[task as usize] = Link { age: Some(age), previous: self.tail, next: NONE };
        match links.0.get_mut(self.tail as usize) {
            Some(tail) => tail.next = task,
            None => self.head = task,
        }
        self.tail = task;
    }

    #[inline]
    pub fn pop_front(&mut self, links: &mut Links) -> Option<(Age, u32)> {
        let task = self.head;
        let link = links.0.get_mut(task as usize)?;
        let age = link.age.take()?;
        // The new head's `previous` is left stale, which spares touching its cache line.
        self.head = link.next;
        if self.head == NONE {
            self.tail = NONE;
        }
        Some((age, task))
    }

    pub fn remove(&mut self, links: &mut Links, task: u32) {
        if task == self.head {
            self.pop_front(links);
            return;
        }
        let Link { previous, next, .. } = std::mem::replace(&mut links.0[task as usize], UNQUEUED);
        links.0[previous as usize].next = next;
        match links.0.get_mut(next as usize) {
            Some(next) => next.previous = previous,
            None => self.tail = previous,
        }
    }
}
