//! A winit window whose animation, input, timer and socket all run on frameloop.
//!
//! ```text
//! cargo run --release --features window --example window -- [ADDRESS]
//! ```
//!
//! Rain makes ripples on a pond. So does a click, and so does a line such as `200 150` that is sent
//! to the address it prints. Space stops and starts the rain, and Escape quits.
//!
//! winit owns the thread and does the waiting. `host` is the part to copy.

mod host;
mod painter;
mod pond;
mod socket;

use std::error::Error;
use std::net::SocketAddr;
use std::process::ExitCode;

use clap::Parser;
use frameloop::EventLoop;
use frameloop::net::TcpListener;

use crate::host::Host;
use crate::pond::Pond;

/// A window whose animation, input, timer and socket all run on frameloop.
#[derive(Parser)]
struct Arguments {
    /// Where to listen for lines of the form `X Y`, each of which makes a ripple.
    #[arg(default_value = "127.0.0.1:0")]
    address: SocketAddr,
}

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("window: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { address }: Arguments) -> Result {
    let winit = winit::event_loop::EventLoop::new().map_err(|error| {
        format!("this needs a display, and cannot open one\n  winit says: {error}")
    })?;

    // Whenever a timer, a socket or a task needs a turn, winit's wait ends.
    let proxy = winit.create_proxy();
    let frameloop = EventLoop::builder().on_wake(move || _ = proxy.send_event(())).build()?;

    let listener = TcpListener::bind(address)?;
    println!("Click, press Space, or send lines like `200 150` to {}", listener.local_addr()?);

    let pond = Pond::default();
    frameloop.enter(|| {
        pond.toggle_rain();
        frameloop::spawn(socket::serve(listener, pond.clone()));
    });

    let mut host = Host::new(frameloop, pond);
    winit.run_app(&mut host)?;
    host.outcome()
}
