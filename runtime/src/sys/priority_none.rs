//! For systems on which threads keep their priority. On the BSDs, a nice value is the whole process's.

pub fn lower() {}

pub fn restore() {}

pub fn is_lowered() -> bool {
    false
}

pub fn shorten_slice() {}
