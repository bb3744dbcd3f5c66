//! A thread's priority on Apple's systems, which is its quality-of-service class.
#![allow(unsafe_code)]

use libc::qos_class_t::{self, QOS_CLASS_DEFAULT, QOS_CLASS_UTILITY};

/// The class below this one is confined to the efficiency cores, even on an idle machine.
const LOWERED: qos_class_t = QOS_CLASS_UTILITY;

fn set_class(class: qos_class_t) {
    // SAFETY: the call takes only numbers, and changes only the calling thread.
    unsafe { libc::pthread_set_qos_class_self_np(class, 0) };
}

pub fn lower() {
    set_class(LOWERED);
}

pub fn restore() {
    set_class(QOS_CLASS_DEFAULT);
}

pub fn is_lowered() -> bool {
    // This is a number, since the system has classes that libc's enum lacks.
    let (mut class, mut offset) = (0_u32, 0);
    // SAFETY: the calling thread is alive, and both pointers are to values of the right size.
    unsafe {
        libc::pthread_get_qos_class_np(libc::pthread_self(), (&raw mut class).cast(), &mut offset)
    };
    class == LOWERED as u32
}

pub fn shorten_slice() {}
