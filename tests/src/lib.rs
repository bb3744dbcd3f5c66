//! The conformance interpreter, and what the tests share.

pub mod conformance;
pub mod growth;
pub mod support;

/// Makes doctests of the manual's code.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/architecture.md")]
    struct Architecture;
    #[cfg(target_os = "linux")]
    #[doc = include_str!("../../docs/desktop.md")]
    struct Desktop;
    #[doc = include_str!("../../docs/diagnostics.md")]
    struct Diagnostics;
    #[cfg(unix)]
    #[doc = include_str!("../../docs/embedding.md")]
    struct Embedding;
    #[doc = include_str!("../../docs/from-tokio.md")]
    struct FromTokio;
    #[doc = include_str!("../../docs/io.md")]
    struct Io;
    #[doc = include_str!("../../docs/javascript.md")]
    struct Javascript;
    #[doc = include_str!("../../docs/rendering.md")]
    struct Rendering;
    #[doc = include_str!("../../docs/scheduling.md")]
    struct Scheduling;
    #[doc = include_str!("../../docs/services.md")]
    struct Services;
    #[doc = include_str!("../../docs/terminal.md")]
    struct Terminal;
    #[doc = include_str!("../../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../../docs/tutorial.md")]
    struct Tutorial;
    #[doc = include_str!("../../docs/web-platform.md")]
    struct WebPlatform;
}
