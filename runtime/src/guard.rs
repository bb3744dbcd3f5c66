//! One guard for every kind of callback and observer.

use std::fmt;

use crate::core::callbacks::CallbackHandle;
use crate::web::event::MutationObserver;
use crate::web::frame::{IntersectionObserver, ResizeObserver};

/// Cancels a callback, removes a listener or disconnects an observer when it is dropped. It is one
/// type for all of them, so a component can keep its own in a `Vec`.
#[must_use = "dropping this cancels at once"]
pub struct CancelOnDrop(Box<dyn Fn()>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl fmt::Debug for CancelOnDrop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelOnDrop").finish_non_exhaustive()
    }
}

macro_rules! guards {
    ($($handle:ident $(<$record:ident>)? :: $cancel:ident),* $(,)?) => {$(
        impl $(<$record: Clone + 'static>)? $handle $(<$record>)? {
            #[doc = concat!("A guard that calls [`", stringify!($cancel), "`](Self::", stringify!($cancel), ") when it is dropped.")]
            pub fn cancel_on_drop(self) -> CancelOnDrop {
                CancelOnDrop(Box::new(move || self.$cancel()))
            }
        }
    )*};
}

guards! {
    CallbackHandle::cancel,
    IntersectionObserver::disconnect,
    MutationObserver<R>::disconnect,
    ResizeObserver::disconnect,
}
