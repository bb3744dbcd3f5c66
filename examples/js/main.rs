//! Runs JavaScript on the loop, with Boa as the engine. See docs/javascript.md.
//!
//! ```sh
//! cargo run --release --features js --example js -- examples/js/scripts/puzzles.js
//! ```
//!
//! Three layers: `engine` and `jobs` join Boa to the loop, `bindings` hands the runtime's
//! facilities to JavaScript one for one, and the scripts in `prelude/` dress those as the web's and
//! Node's globals. None of them queues, times or orders anything.

mod bindings;
mod clock;
mod console;
mod engine;
mod jobs;
mod prelude;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io, thread};

use boa_engine::{Script, Source};
use clap::Parser;
use frameloop::{EventLoop, PanicPolicy, Profile};

use crate::prelude::Prelude;

type Failure = Box<dyn Error + Send + Sync>;

/// Runs the files in order in one realm, and then the event loop until nothing is left.
#[derive(Parser)]
#[command(name = "js")]
struct Options {
    /// Use Node's order and globals, not a browser's
    #[arg(long)]
    node: bool,
    /// Jump over waits, and give the same times on every run
    #[arg(long)]
    virtual_time: bool,
    /// Classic scripts, not modules
    #[arg(required = true, value_name = "FILE.js")]
    files: Vec<PathBuf>,
}

impl Options {
    fn profile(&self) -> Profile {
        if self.node { Profile::Node } else { Profile::Browser }
    }

    fn event_loop(&self) -> io::Result<EventLoop> {
        let builder = EventLoop::builder()
            .profile(self.profile())
            // Scripts expect Chromium's strict priorities.
            .starvation_limit(None)
            // After a panic the engine's state cannot be trusted.
            .panic_policy(PanicPolicy::Propagate);
        if self.virtual_time { builder.virtual_time() } else { builder }.build()
    }
}

fn main() -> Result<ExitCode, io::Error> {
    let options = Options::parse();
    let host = thread::Builder::new().stack_size(engine::STACK_BYTES).spawn(move || {
        run(&options).unwrap_or_else(|failure| {
            eprintln!("js: {failure}");
            ExitCode::FAILURE
        })
    })?;
    Ok(host.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

fn run(options: &Options) -> Result<ExitCode, Failure> {
    let files = options.files.iter().map(|path| File::read(path)).collect::<Result<Vec<_>, _>>()?;
    let event_loop = options.event_loop()?;
    let mut context = event_loop.enter(engine::new_context).map_err(|error| error.to_string())?;
    engine::lend(&mut context, || {
        let prelude = event_loop.enter(|| engine::with(|context| Prelude::load(options, context)));
        let prelude = prelude.map_err(|error| format!("the prelude failed: {error}"))?;
        // One `enter`, so that microtasks wait for the last file, as with `importScripts`.
        event_loop.enter(|| files.iter().try_for_each(|file| file.run(&prelude)))?;
        event_loop.run();
        Ok(event_loop.enter(|| prelude.finish()))
    })
}

struct File<'a> {
    path: &'a Path,
    text: String,
}

impl File<'_> {
    fn read(path: &Path) -> Result<File<'_>, String> {
        match fs::read(path) {
            Ok(bytes) => {
                // Decoded as browsers and Node do: without the byte order mark, and leniently.
                let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
                Ok(File { path, text: String::from_utf8_lossy(bytes).into_owned() })
            }
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        }
    }

    /// Only a syntax error is returned. An exception is the realm's to report.
    fn run(&self, prelude: &Prelude) -> Result<(), Failure> {
        prelude.begin_file(&std::path::absolute(self.path)?);
        engine::with(|context| {
            let source = Source::from_bytes(&self.text).with_path(self.path);
            let script = Script::parse(source, None, context)
                .map_err(|error| format!("{}: {error}", self.path.display()))?;
            engine::guard(context, |context| script.evaluate(context));
            Ok(())
        })
    }
}
