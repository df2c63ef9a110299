//! The types that arrays can hold.

use std::fmt;

use bytemuck::Pod;
use num_complex::Complex;
use serde::{Deserialize, Serialize};

/// A Rust type that files have a name for.
pub trait Element: Pod {
    /// That name.
    const TYPE: ElementType;
}

macro_rules! element_types {
    ($($variant:ident $rust:ty, $kind:literal $name:literal;)*) => {
        /// An [`Element`] as a value. Stored files depend on the order of the variants.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum ElementType {
            $(#[doc = concat!("NumPy's `", $name, "`.")] $variant,)*
        }

        impl ElementType {
            /// All there are.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The bytes in one element.
            pub fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)* }
            }

            /// NumPy's letter for its kind: `i`, `u`, `f` or `c`.
            pub fn kind(self) -> char {
                match self { $(Self::$variant => $kind,)* }
            }

            /// NumPy's name for it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        $(impl Element for $rust { const TYPE: ElementType = ElementType::$variant; })*
    };
}

element_types! {
    I8 i8, 'i' "int8";
    I16 i16, 'i' "int16";
    I32 i32, 'i' "int32";
    I64 i64, 'i' "int64";
    U8 u8, 'u' "uint8";
    U16 u16, 'u' "uint16";
    U32 u32, 'u' "uint32";
    U64 u64, 'u' "uint64";
    F32 f32, 'f' "float32";
    F64 f64, 'f' "float64";
    C64 Complex<f32>, 'c' "complex64";
    C128 Complex<f64>, 'c' "complex128";
}

impl ElementType {
    /// The type of this [`kind`](Self::kind) and [`size`](Self::size).
    pub fn of(kind: char, size: usize) -> Option<Self> {
        Self::ALL.iter().copied().find(|element| (element.kind(), element.size()) == (kind, size))
    }

    /// The type of a complex number's two parts. Any other is its own.
    pub fn component(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
