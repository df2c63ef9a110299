//! Standing in for C functions, and calling the functions that the shim hides.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{report, stage, symbols};

/// An integer, pointer or handle. On 64-bit Linux each takes one register or stack slot, so the shim passes
/// them on without knowing their types, even for an MPI other than its own. A C `int` has arbitrary upper bits.
pub type Word = usize;

const _: () = assert!(size_of::<Word>() == 8);

/// The definition of a function that comes after the shim's, found when it is first needed.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

/// The [`Next`] of this name.
macro_rules! next {
    ($name:ident) => {{
        static NEXT: $crate::next::Next = $crate::next::Next::new(concat!(stringify!($name), "\0"));
        &NEXT
    }};
}

/// Exports a C function that gives `handler` its [`Next`], the arguments in brackets, and what follows them.
macro_rules! export {
    ($name:ident($($parameter:ident),*) => $($handler:ident)::+[$($argument:expr),*] $(, $extra:expr)?) => {
        // A C++ error handler may throw through the shim.
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($parameter: $crate::next::Word),*) -> $crate::next::Word {
            // SAFETY: the caller has made a correct call of the function with this name.
            unsafe { $($handler)::+(next!($name), [$($argument),*] $(, $extra)?) }
        }
    };
}

impl Next {
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("the name ends with a NUL") };
        Self { name, address: AtomicUsize::new(0) }
    }

    pub fn name(&self) -> &CStr {
        self.name
    }

    /// The address, if it has been found already.
    #[inline(always)]
    pub fn known(&self) -> Option<Word> {
        Some(self.address.load(Relaxed)).filter(|&address| address != 0)
    }

    /// The address, if a loaded library has the function.
    #[inline]
    pub fn find(&self) -> Option<Word> {
        self.known().or_else(|| self.search())
    }

    #[cold]
    fn search(&self) -> Option<Word> {
        let address = symbols::function(self.name)?;
        stage::check_not_bypassed();
        self.address.store(address, Relaxed);
        Some(address)
    }

    #[cold]
    fn missing(&self) -> ! {
        let name = self.name.to_string_lossy();
        report::fail(format!("the program calls {name}, but no loaded library has it: link the program with its MPI"))
    }

    /// Calls the function, unseen by the profile.
    #[inline]
    pub unsafe fn call(&self, arguments: impl Arguments) -> Word {
        // SAFETY: the arguments are this function's.
        unsafe { arguments.pass_to(self.find().unwrap_or_else(|| self.missing())) }
    }
}

/// The arguments of a C function.
pub trait Arguments {
    /// Calls the function at `address`, which must take these arguments.
    unsafe fn pass_to(self, address: Word) -> Word;
}

macro_rules! arguments {
    (@word $name:ident) => { Word };
    (@exactly $($name:ident)*) => {
        impl Arguments for [Word; <[&str]>::len(&[$(stringify!($name)),*])] {
            #[inline(always)]
            unsafe fn pass_to(self, address: Word) -> Word {
                type Function = unsafe extern "C-unwind" fn($(arguments!(@word $name)),*) -> Word;
                let [$($name),*] = self;
                // SAFETY: the caller vouches for the function, and `Word` says why its types do not matter.
                unsafe { std::mem::transmute::<Word, Function>(address)($($name),*) }
            }
        }
    };
    () => { arguments!(@exactly); };
    ($first:ident $($rest:ident)*) => {
        arguments!(@exactly $first $($rest)*);
        arguments!($($rest)*);
    };
}

arguments!(a b c d e f g h i j k l m n o p);
