//! The compiled part of the Python package. `fatnode/_native.pyi` describes it.

mod array;
mod checkpoint;
mod client;
mod error;
mod gil;
mod handler;
mod layout;
mod output;
mod progress;
mod read;
mod request;
mod setup;
mod value;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::array::{Lent, Memory};
    #[pymodule_export]
    use crate::checkpoint::Checkpoints;
    #[pymodule_export]
    use crate::client::{Client, wind_down};
    #[pymodule_export]
    use crate::handler::{Handler, running_call};
    #[pymodule_export]
    use crate::layout::Layout;
    #[pymodule_export]
    use crate::output::{Output, Transform, Variable};
    #[pymodule_export]
    use crate::progress::{Moving, Progress, measure_overlap};
    #[pymodule_export]
    use crate::read::{Prefetched, inspect};
    #[pymodule_export]
    use crate::request::{Request, wait_any};
    #[pymodule_export]
    use crate::setup::{Builder, mpi_is_running};

    #[pymodule_export]
    const MPI_FAMILY: &str = fatnode::foreign::MPI_FAMILY;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
