//! The times at which the loop must look up from its tasks.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use crate::core::holds::Holds;
use crate::ground::Location;
use crate::ground::instant::Instant;

/// The most timers, wakes, commands or sockets that one piece of intake takes of each.
pub const BATCH: usize = 256;

/// What can arrive in numbers too large for one piece.
#[derive(Clone, Copy)]
pub enum Burst {
    Timers,
    Sockets,
    Wakes,
    Commands,
}

/// Work of the driver's own, which is no task.
#[derive(Clone, Copy)]
pub struct Appointment {
    /// When it is due if no task waits.
    pub due: Instant,
    /// When it is due regardless.
    pub overdue: Instant,
}

/// Says whether an embedding host has input waiting.
pub type HostInput = (Location, Box<dyn Fn() -> bool>);

pub struct Lookout {
    /// The earlier of the next check and the appointment, so that one comparison a turn does.
    calm_until: Cell<Instant>,
    /// `DAWN` if something must be attended to after every task.
    longest_calm: Cell<Instant>,
    /// Until then no timer is due and I/O need not be polled.
    next_check: Cell<Instant>,
    next_io_poll: Cell<Instant>,
    /// Its time, and how many tasks had run.
    last_io_poll: Cell<(Instant, u64)>,
    appointment: Cell<Appointment>,
    /// When an embedding host wants its thread back.
    end_of_stay: Cell<Instant>,
    host_input: OnceCell<HostInput>,
    /// A bit for each `Burst` that has been taken in only in part.
    bursts: Cell<u8>,
    intake_time: Cell<Duration>,
    clock_holds: Holds,
}

impl Lookout {
    pub fn new() -> Lookout {
        Lookout {
            calm_until: Cell::new(Instant::DAWN),
            longest_calm: Cell::new(Instant::NEVER),
            next_check: Cell::new(Instant::DAWN),
            next_io_poll: Cell::new(Instant::DAWN),
            last_io_poll: Cell::new((Instant::DAWN, 0)),
            appointment: Cell::new(Appointment { due: Instant::NEVER, overdue: Instant::NEVER }),
            end_of_stay: Cell::new(Instant::NEVER),
            host_input: OnceCell::new(),
            bursts: Cell::new(0),
            intake_time: Cell::default(),
            clock_holds: Holds::default(),
        }
    }

    /// Whether only tasks need the loop at `now`.
    #[inline(always)]
    pub fn is_calm(&self, now: Instant) -> bool {
        now < self.calm_until.get()
    }

    #[inline]
    pub fn check_by(&self, deadline: Instant) {
        self.next_check.set(self.next_check.get().min(deadline));
        self.calm_until.set(self.calm_until.get().min(deadline));
    }

    #[inline]
    pub(super) fn next_check(&self) -> Instant {
        self.next_check.get()
    }

    pub(super) fn plan_check(&self, next_timer: Instant) {
        let next = next_timer.min(self.next_io_poll());
        self.next_check.set(if self.is_behind() { Instant::DAWN } else { next });
        self.set_appointment(self.appointment());
    }

    #[inline]
    pub(super) fn next_io_poll(&self) -> Instant {
        self.next_io_poll.get()
    }

    pub(super) fn set_next_io_poll(&self, time: Instant) {
        self.next_io_poll.set(time);
    }

    pub(super) fn last_io_poll(&self) -> (Instant, u64) {
        self.last_io_poll.get()
    }

    pub(super) fn set_last_io_poll(&self, time: Instant, tasks: u64) {
        self.last_io_poll.set((time, tasks));
    }

    #[inline]
    pub fn appointment(&self) -> Appointment {
        self.appointment.get()
    }

    pub fn set_appointment(&self, appointment: Appointment) {
        self.appointment.set(appointment);
        self.calm_until
            .set(self.next_check.get().min(appointment.due).min(self.longest_calm.get()));
    }

    #[inline]
    pub fn end_of_stay(&self) -> Instant {
        self.end_of_stay.get()
    }

    pub fn set_end_of_stay(&self, time: Instant) {
        self.end_of_stay.set(time);
    }

    pub(super) fn host_input(&self) -> Option<&HostInput> {
        self.host_input.get()
    }

    pub fn set_host_input(&self, is_pending: HostInput) {
        self.host_input.get_or_init(|| is_pending);
    }

    pub fn never_be_calm(&self) {
        self.longest_calm.set(Instant::DAWN);
        self.check_by(Instant::DAWN);
    }

    /// Whether a burst has been taken in only in part. Until the rest has been, only urgent tasks
    /// run, so that the others' order does not depend on where the pieces end.
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.bursts.get() != 0
    }

    #[inline]
    pub fn is_behind_with(&self, burst: Burst) -> bool {
        self.bursts.get() & 1 << burst as u8 != 0
    }

    #[inline]
    pub fn set_behind(&self, burst: Burst, is_behind: bool) {
        self.bursts
            .update(|bursts| bursts & !(1 << burst as u8) | u8::from(is_behind) << burst as u8);
        if is_behind {
            self.check_by(Instant::DAWN);
        }
    }

    pub fn intake_time(&self) -> Duration {
        self.intake_time.get()
    }

    pub(super) fn count_intake(&self, time: Duration) {
        self.intake_time.update(|total| total.saturating_add(time));
    }

    /// While there is any, virtual time does not jump.
    pub fn clock_holds(&self) -> &Holds {
        &self.clock_holds
    }
}
