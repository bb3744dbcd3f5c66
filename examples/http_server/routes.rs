//! What the server answers.

use std::convert::Infallible;
use std::time::Duration;

use frameloop::scheduler::yield_if_needed;
use frameloop::time::Instant;
use frameloop::{Priority, spawn_at};
use frameloop_examples::{compute_for, millis};
use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode};

/// An urgent request waits for about one step.
const STEP: Duration = Duration::from_micros(20);
const STEPS: u32 = 1000;

pub async fn respond(request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (status, text) = match request.uri().path() {
        "/health" => (StatusCode::OK, "ok".to_owned()),
        // If the client hangs up, hyper drops this future, and the guard stops the work.
        "/work" => match spawn_at(Priority::Background, work()).abort_on_drop().await {
            Ok(report) => (StatusCode::OK, report),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        },
        _ => (StatusCode::NOT_FOUND, "try /health or /work".to_owned()),
    };
    let mut response = Response::new(text + "\n");
    *response.status_mut() = status;
    Ok(response)
}

async fn work() -> String {
    let start = Instant::now();
    for _ in 0..STEPS {
        compute_for(STEP);
        yield_if_needed().await;
    }
    format!("did {} of work in {}", millis(STEP * STEPS), millis(start.elapsed()))
}
