//! An async runtime with a browser's event loop.
