//! The attribute macros of frameloop. Use them through its feature `macros`.
#![deny(missing_docs)]

mod expand;
mod options;

use proc_macro::TokenStream;

use crate::expand::{Entry, expand_or_explain};

/// Runs an `async fn main` with `Builder::launch`, natively or in a page.
///
/// The function that results returns an `ExitCode`, whatever the `async fn` returns.
///
/// | Option | Effect |
/// |---|---|
/// | `tokio` | Drives tokio, with its tasks at the default priority. Needs the feature `tokio`. |
/// | `tokio = UserBlocking` | The same at that priority. |
/// | `virtual_time` | Runs on the virtual clock. |
/// | `crate = "path"` | Names the library, if another crate re-exports it. A renamed dependency needs no option. |
#[proc_macro_attribute]
pub fn main(options: TokenStream, function: TokenStream) -> TokenStream {
    expand_or_explain(Entry::Main, options.into(), function.into()).into()
}

/// Runs an `async fn` as a test, on a loop of its own. It takes the options of [`macro@main`].
///
/// The test fails if any task panics or any error reaches the hook, also while the loop is dropped.
/// A task of tokio's is the exception: its panic goes only to its handle. On virtual time, a test
/// that has nothing left to wait for fails after 5 s with a list of its tasks.
///
/// With `virtual_time`, the option `seeds = 100` runs the test under that many seeds, to find races.
/// See `frameloop::testing::explore`.
///
/// With both `virtual_time` and `tokio`, it needs the feature `tokio-test-util`.
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    expand_or_explain(Entry::Test, options.into(), function.into()).into()
}
