//! What the demo programs share.
