//! Exports functions of libc.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::next::{Arguments, Word};

/// libc's definition of a function. It is found when the shim is loaded, since `dlsym` is not safe in a signal
/// handler and clears the program's `dlerror`.
pub struct Original {
    name: &'static CStr,
    address: AtomicUsize,
}

/// For each line `name | alias (parameters) real => body;` exports C functions that run `body`, in which `real`
/// calls libc's function with the same arguments.
macro_rules! stand_in {
    ($($($name:ident)|+ ($($parameter:ident),*) $real:ident => $body:expr;)*) => {
        $(stand_in!(@each [$($name)+] ($($parameter),*) $real $body);)*
    };
    (@each [$($name:ident)+] $parameters:tt $real:ident $body:expr) => {
        $(stand_in!(@one $name $parameters $real $body);)+
    };
    (@one $name:ident ($($parameter:ident),*) $real:ident $body:expr) => {
        const _: () = {
            original!(ORIGINAL = $name);

            #[inline(never)]
            #[allow(unused_unsafe)]
            unsafe extern "C-unwind" fn watched($($parameter: Word),*) -> Word {
                // SAFETY: the caller has made a correct call of the function with this name.
                unsafe {
                    let $real = move || ORIGINAL.call([$($parameter),*]);
                    $body
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name($($parameter: Word),*) -> Word {
                let is_on = $crate::files::IS_ON.load(std::sync::atomic::Ordering::Relaxed);
                // SAFETY: as above.
                unsafe {
                    match ORIGINAL.known() {
                        Some(address) if !is_on => $crate::next::Arguments::pass_to([$($parameter),*], address),
                        _ => watched($($parameter),*),
                    }
                }
            }
        };
    };
}

/// Declares the [`Original`] of this name.
macro_rules! original {
    ($static:ident = $name:ident) => {
        static $static: $crate::files::stand_in::Original =
            $crate::files::stand_in::Original::new(concat!(stringify!($name), "\0"));
        #[used]
        #[unsafe(link_section = ".init_array")]
        static FIND: extern "C" fn() = {
            extern "C" fn find() {
                $static.find();
            }
            find
        };
    };
}

impl Original {
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("the name ends with a NUL") };
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub fn known(&self) -> Option<Word> {
        Some(self.address.load(Relaxed)).filter(|&address| address != 0)
    }

    /// Another library's constructor may need the function before the shim's have run.
    #[inline(always)]
    pub fn find(&self) -> Word {
        self.known().unwrap_or_else(|| self.search())
    }

    #[cold]
    fn search(&self) -> Word {
        extern "C" fn missing() -> Word {
            super::fail(fatnode_offload_files::Errno::NOSYS)
        }
        let address = crate::symbols::in_libc(self.name).unwrap_or(missing as *const () as Word);
        self.address.store(address, Relaxed);
        address
    }

    #[inline(always)]
    pub unsafe fn call(&self, arguments: impl Arguments) -> Word {
        // SAFETY: the arguments are this function's.
        unsafe { arguments.pass_to(self.find()) }
    }
}
