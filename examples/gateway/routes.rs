//! The service itself, which knows nothing of frameloop.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use redis::aio::ConnectionManager;
use redis::{AsyncCommands, RedisError};

/// The header that names the tenant. A real service would take that from the client's credentials.
pub const TENANT: &str = "x-tenant";

const LONGEST_ITEM: usize = 200;
const ORDERS_KEPT: isize = 100;
const HASHES_PER_SEAL: u32 = 30_000;

type Answer<T = String> = Result<T, (StatusCode, String)>;

/// Records an order for the item in the body.
pub async fn order(
    State(mut redis): State<ConnectionManager>,
    headers: HeaderMap,
    item: String,
) -> Answer {
    let key = orders_key(&headers)?;
    if item.is_empty() || item.len() > LONGEST_ITEM || item.contains(char::is_control) {
        let message = format!("an item is one line of 1 to {LONGEST_ITEM} bytes\n");
        return Err((StatusCode::BAD_REQUEST, message));
    }
    let mut commands = redis::pipe();
    commands.rpush(&key, &item).ltrim(&key, -ORDERS_KEPT, -1);
    commands.exec_async(&mut redis).await.map_err(bad_gateway)?;
    Ok(format!("ordered {item}\n"))
}

/// Lists the tenant's latest orders, each with a seal that covers all before it. It never yields
/// while it computes them.
pub async fn export(State(mut redis): State<ConnectionManager>, headers: HeaderMap) -> Answer {
    let items: Vec<String> =
        redis.lrange(orders_key(&headers)?, 0, -1).await.map_err(bad_gateway)?;
    let (mut seal, mut rows) = (DefaultHasher::new(), String::new());
    for item in items {
        for _ in 0..HASHES_PER_SEAL {
            (seal.finish(), &item).hash(&mut seal);
        }
        rows += &format!("{:016x} {item}\n", seal.finish());
    }
    Ok(rows)
}

fn orders_key(headers: &HeaderMap) -> Answer<Vec<u8>> {
    match headers.get(TENANT) {
        Some(tenant) => Ok([b"orders:", tenant.as_bytes()].concat()),
        None => Err((StatusCode::BAD_REQUEST, format!("the header {TENANT} is missing\n"))),
    }
}

fn bad_gateway(error: RedisError) -> (StatusCode, String) {
    (StatusCode::BAD_GATEWAY, format!("redis: {error}\n"))
}
