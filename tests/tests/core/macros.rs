//! `#[frameloop::main]` and `#[frameloop::test]`.

use std::future::pending;
use std::process::ExitCode;
use std::time::Duration;

use frameloop::promise::Promise;
use frameloop::{Priority, scheduler, spawn, time};
use frameloop_tests::support::{ms, on_drop, panic_quietly};

#[test]
fn main_gives_its_futures_outcome() {
    #[frameloop::main(virtual_time)]
    async fn main() -> std::io::Result<ExitCode> {
        time::sleep(Duration::from_secs(3600)).await;
        Ok(ExitCode::from(time::timeout(ms(1), async { 7 }).await?))
    }

    assert_eq!(main(), ExitCode::from(7));
}

#[frameloop::test(tokio = Background, virtual_time)]
async fn tokio_is_driven_at_the_given_priority() -> Result<(), tokio::task::JoinError> {
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert_eq!(tokio::spawn(async { scheduler::current_priority() }).await?, Priority::Background);
    Ok(())
}

#[frameloop::test]
#[should_panic(expected = "in a detached task")]
async fn a_detached_tasks_panic_fails_the_test_at_once() {
    spawn(async { panic_quietly("in a detached task") });
    pending::<()>().await;
}

#[frameloop::test]
#[should_panic(expected = "unhandled rejection")]
async fn an_error_in_the_last_task_fails_the_test() {
    Promise::<(), _>::rejected("nobody listens");
}

#[frameloop::test]
#[should_panic(expected = "at shutdown")]
async fn a_panic_at_shutdown_fails_the_test() {
    let bomb = on_drop(|| panic_quietly("at shutdown"));
    spawn(async move { drop((pending::<()>().await, bomb)) });
}
