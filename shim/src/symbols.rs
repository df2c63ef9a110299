//! Finds symbols in the running process: MPI's, since the shim is not linked with MPI, and those of libc that it hides.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;

use crate::next::Word;

/// The function that the shim's own export of `name` hides.
pub fn function(name: &CStr) -> Option<Word> {
    lookup(libc::RTLD_NEXT, name).or_else(|| in_private_library(name))
}

/// A variable, where MPI itself uses it. That may be a copy in the executable, which comes before the shim.
pub fn variable(name: &CStr) -> Option<Word> {
    lookup(libc::RTLD_DEFAULT, name).or_else(|| in_private_library(name))
}

/// A symbol of libc, or of a library that is preloaded behind the shim. Programs that were built with an older libc
/// call functions which are now there only under their first version.
pub fn in_libc(name: &CStr) -> Option<Word> {
    lookup(libc::RTLD_NEXT, name).or_else(|| {
        [c"GLIBC_2.2.5", c"GLIBC_2.4", c"GLIBC_2.17"].into_iter().find_map(|version| {
            // SAFETY: as in `lookup`.
            let (address, _) =
                unsafe { (libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), version.as_ptr()), libc::dlerror()) };
            (!address.is_null()).then_some(address as Word)
        })
    })
}

/// Whether the loader has made `range` read-only after relocating it.
pub fn is_read_only(mut range: Range<Word>) -> bool {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _size: usize, range: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `range` is the one above.
        let (object, range) = unsafe { (&*object, &*range.cast::<Range<Word>>()) };
        // SAFETY: as above.
        let segments = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let holds = |segment: &libc::Elf64_Phdr| {
            let start = object.dlpi_addr.wrapping_add(segment.p_vaddr) as Word;
            start <= range.start && range.end <= start + segment.p_memsz as Word
        };
        segments.iter().any(|segment| segment.p_type == libc::PT_GNU_RELRO && holds(segment)).into()
    }
    // SAFETY: `visit` expects this range.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut range).cast()) != 0 }
}

/// The path of the library that holds `address`.
pub fn library_of(address: Word) -> Option<String> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and on success fills `info` with a string that outlives this call.
    unsafe {
        (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(info.assume_init().dli_fname).to_string_lossy().into_owned())
    }
}

pub fn same_library(one: Option<Word>, other: Option<Word>) -> bool {
    one.and_then(library_of) == other.and_then(library_of)
}

fn lookup(handle: *mut c_void, name: &CStr) -> Option<Word> {
    // SAFETY: the handle is open or predefined. The error is cleared so that the program does not take it for its own.
    unsafe {
        let address = libc::dlsym(handle, name.as_ptr());
        libc::dlerror();
        (!address.is_null()).then_some(address as Word)
    }
}

/// Python and Julia load MPI with `RTLD_LOCAL`, where only a handle reaches it.
fn in_private_library(name: &CStr) -> Option<Word> {
    loaded_mpi_libraries().iter().find_map(|path| {
        // SAFETY: this loads nothing. The handle is never closed, so that the addresses stay valid.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        if handle.is_null() { None } else { lookup(handle, name) }
    })
}

fn loaded_mpi_libraries() -> Vec<CString> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _size: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `paths` is the vector below.
        let (path, paths) = unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *paths.cast::<Vec<CString>>()) };
        if path.to_string_lossy().rsplit('/').next().is_some_and(|file| file.starts_with("libmpi")) {
            paths.push(path.to_owned());
        }
        0
    }
    let mut paths = Vec::new();
    // SAFETY: `visit` expects this vector.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut paths).cast()) };
    paths
}
