//! Arrays that are spread over ranks: their elements, who holds what, and where that lies in the whole.

mod element;
mod layout;
mod piece;

pub use element::{Element, ElementType};
pub(crate) use layout::MAX_AXES;
pub use layout::{Block, Layout, Order, Part};
pub use num_complex::Complex;
pub use piece::{Piece, Run};
