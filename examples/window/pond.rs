//! The app's state: the ripples, and the rain that makes some of them.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use frameloop::CallbackHandle;
use frameloop::JoinHandle;
use frameloop::frame::{self, Damage, Point, Surface};
use frameloop::time::{self, Instant};

const LIFETIME: Duration = Duration::from_secs(2);
const BETWEEN_RAINDROPS: Duration = Duration::from_millis(300);

/// A flood of messages must not make frames slow, so the oldest ripples give way.
const MOST_RIPPLES: usize = 32;

#[derive(Clone, Copy)]
pub enum Cause {
    Rain,
    Click,
    Message,
}

pub struct Ripple {
    pub centre: Point,
    pub cause: Cause,
    born: Instant,
}

impl Ripple {
    /// From 0 when it is made to 1 when it has faded.
    pub fn age(&self, now: Instant) -> f64 {
        now.duration_since(self.born).div_duration_f64(LIFETIME)
    }
}

/// A window's surface, and the task that last animated it.
type View = (Surface, Option<JoinHandle<()>>);

/// Clones are the same pond.
#[derive(Clone, Default)]
pub struct Pond {
    ripples: Rc<RefCell<VecDeque<Ripple>>>,
    rain: Rc<Cell<Option<CallbackHandle>>>,
    views: Rc<RefCell<Vec<View>>>,
}

impl Pond {
    pub fn ripples(&self) -> Ref<'_, VecDeque<Ripple>> {
        self.ripples.borrow()
    }

    pub fn show_on(&self, surface: Surface) {
        self.views.borrow_mut().push((surface, None));
    }

    pub fn disturb(&self, centre: Point, cause: Cause) {
        let mut ripples = self.ripples.borrow_mut();
        if ripples.len() == MOST_RIPPLES {
            ripples.pop_front();
        }
        ripples.push_back(Ripple { centre, cause, born: Instant::now() });
        for (surface, animation) in &mut *self.views.borrow_mut() {
            if animation.as_ref().is_none_or(JoinHandle::is_finished) {
                *animation =
                    Some(frameloop::spawn(self.clone().animate_until_calm(surface.clone())));
            }
        }
    }

    pub fn toggle_rain(&self) {
        if let Some(rain) = self.rain.take() {
            return rain.cancel();
        }
        let (pond, mut drops) = (self.clone(), 0.0_f64);
        self.rain.set(Some(time::set_interval(BETWEEN_RAINDROPS, move || {
            drops += 1.0;
            // Irrational strides scatter the drops evenly.
            let (x, y) = ((drops * 0.754_877).fract(), (drops * 0.569_840).fract());
            let size = frame::viewport();
            pond.disturb(Point::new(x * size.width, y * size.height), Cause::Rain);
        })));
    }

    /// Once this ends no frame is wanted, and the program sleeps.
    async fn animate_until_calm(self, surface: Surface) {
        loop {
            let now = surface.next_frame().await.timestamp();
            self.ripples.borrow_mut().retain(|ripple| ripple.age(now) < 1.0);
            surface.invalidate(Damage::Paint);
            if self.ripples().is_empty() {
                return;
            }
        }
    }
}
