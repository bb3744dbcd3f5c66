//! The built-in load: many exports, and one order at a time.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use frameloop::time::{self, Instant};
use frameloop::{Priority, TaskGroup, scheduler};
use futures_lite::{StreamExt, future};

use crate::Result;

pub const EXPORTS: usize = 64;
const BETWEEN_ORDERS: Duration = Duration::from_millis(5);

pub struct Outcome {
    /// Shortest first. There is at least one.
    pub waits: Vec<Duration>,
    pub updates: u64,
    pub rows: u64,
}

pub async fn run(address: SocketAddr, length: Duration) -> Result<Outcome> {
    let [rows, updates] = [(); 2].map(|()| Rc::new(Cell::new(0)));
    let mut others = TaskGroup::new();
    others.spawn(listen(address, updates.clone()));
    for _ in 0..EXPORTS {
        others
            .spawn(scheduler::with_priority(Priority::Background, download(address, rows.clone())));
    }
    let failure = async {
        Err(others.next().await.expect("there are tasks")?.err().unwrap_or("the load ended".into()))
    };
    let mut waits = future::or(order(address, length), failure).await?;
    others.shutdown().await;
    waits.sort();
    Ok(Outcome { waits, updates: updates.get(), rows: rows.get() })
}

fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().build()
}

async fn order(address: SocketAddr, length: Duration) -> Result<Vec<Duration>> {
    let (client, end, mut waits) = (client()?, Instant::now() + length, Vec::new());
    while Instant::now() < end {
        time::sleep(BETWEEN_ORDERS).await;
        let (start, request) = (Instant::now(), client.post(format!("http://{address}/orders")));
        request.body("apples").send().await?.error_for_status()?.bytes().await?;
        waits.push(start.elapsed());
    }
    Ok(waits)
}

async fn download(address: SocketAddr, rows: Rc<Cell<u64>>) -> Result {
    let client = client()?;
    loop {
        let mut export =
            client.get(format!("http://{address}/export")).send().await?.error_for_status()?;
        while let Some(chunk) = export.chunk().await? {
            rows.set(rows.get() + chunk.iter().filter(|&&byte| byte == b'\n').count() as u64);
        }
    }
}

async fn listen(address: SocketAddr, updates: Rc<Cell<u64>>) -> Result {
    let (mut socket, _) =
        tokio_tungstenite::connect_async(format!("ws://{address}/updates")).await?;
    while socket.try_next().await?.is_some() {
        updates.set(updates.get() + 1);
    }
    Ok(())
}
