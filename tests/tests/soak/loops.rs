//! Loops that come and go, more of them than there are loop numbers in a waker.

use std::future::{pending, poll_fn};
use std::task::{Poll, Waker};

use frameloop::time::set_timeout;
use frameloop::{spawn, yield_now};
use frameloop_tests::support::ms;

use crate::{Held, alone};

const LOOPS: usize = 100_000;

#[test]
#[ignore = "a long run"]
fn a_hundred_thousand_loops_leak_nothing_and_their_wakers_stay_harmless() {
    let _alone = alone();
    let (mut old_wakers, mut warm) = (Vec::<Waker>::with_capacity(LOOPS), None);
    for n in 0..LOOPS {
        old_wakers.push(frameloop::block_on(async {
            let task = spawn(async move { n });
            spawn(pending::<()>());
            set_timeout(ms(3_600_000), || unreachable!());
            // The last loop's, and that of the loop whose number this one has taken over.
            for age in [1, 1 << 16] {
                n.checked_sub(age).into_iter().for_each(|old| old_wakers[old].wake_by_ref());
            }
            yield_now().await;
            assert_eq!(task.await, Ok(n));
            poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
        }));
        warm.get_or_insert_with(Held::now);
    }
    old_wakers.iter().for_each(Waker::wake_by_ref);
    Held::assert_flat_since(&warm.unwrap());
}
