//! Two winit windows whose animation, input, timer and socket all run on frameloop.
//!
//! ```text
//! cargo run --release --features window --example window -- [ADDRESS]
//! ```
//!
//! Rain makes ripples on a pond. So does a click, and so does a line such as `200 150` that is sent
//! to the address it prints. Space stops and starts the rain, and Escape quits.
//!
//! Each window has a surface of its own, and the small one is capped at 15 frames a second.

mod app;
mod painter;
mod pond;
mod socket;

use std::error::Error;
use std::net::SocketAddr;
use std::process::ExitCode;

use clap::Parser;
use frameloop::net::TcpListener;

use crate::app::App;

/// Two windows whose animation, input, timer and socket all run on frameloop.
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
    let listener = TcpListener::bind(address)?;
    println!("Click, press Space, or send lines like `200 150` to {}", listener.local_addr()?);
    frameloop_winit::run(App::new(listener))?.outcome
}
