//! async-lock and `tokio::sync`'s locks.

use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use frameloop::time::{self, Instant};
use frameloop::{spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_util::future::join_all;

use crate::real_time::run;

#[test]
fn an_async_lock_mutex_held_across_yields_excludes_other_loops() {
    let total = async_lock::Mutex::new(0);
    let count = || {
        run(async {
            for _ in 0..500 {
                let mut total = total.lock().await;
                let seen = *total;
                yield_now().await;
                *total = seen + 1;
            }
        });
    };
    thread::scope(|scope| drop([(); 3].map(|()| scope.spawn(count))));
    assert_eq!(total.into_inner(), 1500);
}

#[test]
fn an_async_lock_semaphore_lets_two_tasks_in_at_a_time() {
    virtual_loop().block_on(async {
        let (start, permits) = (Instant::now(), Rc::new(async_lock::Semaphore::new(2)));
        let work = |permits: Rc<async_lock::Semaphore>| async move {
            let _permit = permits.acquire().await;
            time::sleep(ms(10)).await;
            start.elapsed()
        };
        let ends = join_all((0..5).map(|_| spawn(work(permits.clone())))).await;
        assert_eq!(ends, [10, 10, 20, 20, 30].map(|end| Ok(ms(end))));
    });
}

#[test]
fn aborting_the_holder_of_a_tokio_mutex_passes_it_on() {
    virtual_loop().block_on(async {
        let mutex = Arc::new(tokio::sync::Mutex::new("untouched"));
        let lock = mutex.clone().lock_owned();
        let holder = spawn(async {
            let mut guard = lock.await;
            *guard = "half done";
            std::future::pending::<()>().await;
        });
        yield_now().await;
        time::timeout(ms(10), mutex.lock()).await.unwrap_err();
        time::set_timeout(ms(1), move || holder.abort());
        assert_eq!(*mutex.lock().await, "half done");
    });
}
