//! Finds MPI's symbols in the running process, since the shim is not linked with MPI.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;

use crate::next::Word;

/// The function that the shim's own export of `name` hides.
pub fn function(name: &CStr) -> Option<Word> {
    lookup(libc::RTLD_NEXT, name).or_else(|| in_private_library(name))
}

/// A variable, where MPI itself uses it. That may be a copy in the executable, which comes before the shim.
pub fn variable(name: &CStr) -> Option<Word> {
    lookup(libc::RTLD_DEFAULT, name).or_else(|| in_private_library(name))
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
