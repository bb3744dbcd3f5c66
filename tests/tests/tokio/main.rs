//! Driving tokio. The `ecosystem` suite runs real crates on top.

mod backlog;
mod embedded;
mod lifetime;
mod offload;
mod order;
mod paired;
mod pause;
mod resources;
mod services;
mod virtual_time;

use std::sync::{Arc, Mutex};

use frameloop::{Builder, EventLoop, Priority};
use frameloop_tests::support::{strict_builder, strict_real_builder};

fn real_builder() -> Builder {
    strict_real_builder().drive_tokio(Priority::UserBlocking)
}

fn real_loop() -> EventLoop {
    real_builder().build().unwrap()
}

fn virtual_loop(priority: Priority) -> EventLoop {
    strict_builder().drive_tokio(priority).build().unwrap()
}

/// A log that tokio's tasks can hold.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    fn says(&self, line: &'static str) -> impl Fn() + Send + use<> {
        let log = self.clone();
        move || log.0.lock().unwrap().push(line)
    }

    fn take(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}
