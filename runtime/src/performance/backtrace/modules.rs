//! The unwinding tables of the program and its libraries.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::slice;

use framehop::{ExplicitModuleSectionInfo, Module};

/// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`, which is how every linker writes the address of `.eh_frame`.
const RELATIVE_32: u8 = 0x1b;

pub fn loaded() -> Vec<Module<Vec<u8>>> {
    unsafe extern "C" fn add(
        object: *mut libc::dl_phdr_info,
        _: usize,
        modules: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes an object that stays loaded during the call, and `modules`
        // is the list below.
        unsafe { (*modules.cast::<Vec<Module<Vec<u8>>>>()).extend(module_of(&*object)) };
        0
    }

    let mut modules = Vec::new();
    // SAFETY: `add` takes its last argument for just such a list.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut modules).cast()) };
    modules
}

/// # Safety
///
/// The object must stay loaded during the call.
unsafe fn module_of(object: &libc::dl_phdr_info) -> Option<Module<Vec<u8>>> {
    // SAFETY: the loader says that there are so many headers there.
    let headers = unsafe { slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
    let segments = |kind, flag| {
        let wanted = headers
            .iter()
            .filter(move |header| header.p_type == kind && header.p_flags & flag != 0);
        wanted.map(|header| header.p_vaddr..header.p_vaddr + header.p_memsz)
    };
    let base = object.dlpi_addr;
    // SAFETY: each range that it is given lies in a readable segment of constants.
    let copy = |range: &Range<u64>| unsafe {
        let start =
            std::ptr::with_exposed_provenance::<u8>(base.wrapping_add(range.start) as usize);
        slice::from_raw_parts(start, (range.end - range.start) as usize).to_vec()
    };
    let index = segments(libc::PT_GNU_EH_FRAME, libc::PF_R).next()?;
    let index_bytes = copy(&index);
    let [_, RELATIVE_32, _, _, a, b, c, d, ..] = index_bytes[..] else { return None };
    let start = (index.start + 4).wrapping_add_signed(i32::from_ne_bytes([a, b, c, d]).into());
    // The end of `.eh_frame` is not recorded, so the end of its segment is used.
    let tables =
        start..segments(libc::PT_LOAD, libc::PF_R).find(|segment| segment.contains(&start))?.end;
    let code = segments(libc::PT_LOAD, libc::PF_X).reduce(|first, next| first.start..next.end)?;
    let sections = ExplicitModuleSectionInfo {
        eh_frame: Some(copy(&tables)),
        eh_frame_svma: Some(tables),
        eh_frame_hdr: Some(index_bytes),
        eh_frame_hdr_svma: Some(index),
        text_svma: Some(code.clone()),
        ..Default::default()
    };
    Some(Module::new(
        String::new(),
        base.wrapping_add(code.start)..base.wrapping_add(code.end),
        base,
        sections,
    ))
}
