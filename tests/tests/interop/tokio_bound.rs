//! reqwest, which needs tokio's reactor, through async-compat.

use async_compat::Compat;
use futures_util::future::join_all;

use crate::real_time::{pattern, run};
use crate::server::{echo_over_http1, listen};

#[test]
fn reqwest_talks_to_a_server_on_the_same_loop() {
    run(async {
        let address = listen(echo_over_http1);
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let ask = async |length: usize| {
            let request = client.post(format!("http://{address}/{length}")).body(pattern(length));
            let response = request.send().await.unwrap();
            assert_eq!(response.headers()["path"], format!("/{length}"));
            assert!(response.bytes().await.unwrap() == pattern(length));
        };
        Compat::new(join_all([0, 10, 500_000].map(ask))).await;
    });
}
