//! The program's pointers, checked for null.
//!
//! Only the program makes these values, so their methods can rely on what the header asks of it.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::status::{Failure, Result, misuse};

/// A `const char *` that ends in a null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

/// A `const void *`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Source(*const c_void);

/// A `void *`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Target(*mut c_void);

// SAFETY: where a context goes to a server's thread, the header says so.
unsafe impl Send for Target {}

#[cold]
pub fn null(name: &str) -> Failure {
    misuse(format!("`{name}` is a null pointer"))
}

/// For arguments that have arrived as an `Option`.
#[inline(always)]
pub fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| null(name))
}

/// Sets a result that the program need not ask for.
#[inline(always)]
pub fn offer<T>(place: Option<&mut MaybeUninit<T>>, value: T) {
    if let Some(place) = place {
        place.write(value);
    }
}

#[inline(always)]
fn checked<T>(start: *const T, len: usize, name: &str) -> Result<*mut [T]> {
    if len > isize::MAX as usize / size_of::<T>() {
        return Err(misuse(format!("the size of `{name}` is {len}, which no memory has")));
    } else if start.is_null() && len > 0 {
        return Err(null(name));
    }
    Ok(std::ptr::slice_from_raw_parts_mut(if len == 0 { std::ptr::dangling_mut() } else { start.cast_mut() }, len))
}

/// # Safety
/// `start` is null, or has `len` elements for `'a`.
#[inline(always)]
pub unsafe fn list<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    // SAFETY: the caller's promise, and the checks.
    Ok(unsafe { &*checked(start, len, name)? })
}

/// # Safety
/// As for [`list`], and nothing else uses them.
#[inline(always)]
pub unsafe fn list_mut<'a, T>(start: *mut T, len: usize, name: &str) -> Result<&'a mut [T]> {
    // SAFETY: the caller's promise, and the checks.
    Ok(unsafe { &mut *checked(start, len, name)? })
}

impl Text {
    fn bytes(&self, name: &str) -> Result<&[u8]> {
        // SAFETY: the program passes a string.
        given((!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes()), name)
    }

    pub(crate) fn get(&self, name: &str) -> Result<&str> {
        str::from_utf8(self.bytes(name)?).map_err(|_| misuse(format!("`{name}` is not UTF-8")))
    }

    pub(crate) fn optional(&self, name: &str) -> Result<Option<&str>> {
        (!self.0.is_null()).then(|| self.get(name)).transpose()
    }

    pub(crate) fn path(&self, name: &str) -> Result<PathBuf> {
        Ok(OsStr::from_bytes(self.bytes(name)?).into())
    }

    /// For the messages of errors, which must get through whatever they are.
    pub(crate) fn message(&self) -> String {
        String::from_utf8_lossy(self.bytes("").unwrap_or(b"no message")).into_owned()
    }
}

impl Source {
    #[inline(always)]
    pub(crate) fn bytes<'a>(self, size: usize, name: &str) -> Result<&'a [u8]> {
        // SAFETY: the program passes this much, for as long as the header says.
        unsafe { list(self.0.cast(), size, name) }
    }

    pub(crate) fn address(self) -> *mut c_void {
        self.0.cast_mut()
    }
}

impl Target {
    #[inline(always)]
    pub(crate) fn bytes<'a>(self, size: usize, name: &str) -> Result<&'a mut [u8]> {
        // SAFETY: the program passes this much, for as long as the header says.
        unsafe { list_mut(self.0.cast(), size, name) }
    }

    #[inline(always)]
    pub(crate) fn address(self) -> *mut c_void {
        self.0
    }
}
