//! The progress engine, and the measurement of what it gains.

use std::cell::RefCell;

use pyo3::prelude::*;

use crate::error::UsageError;
use crate::setup::communicator;

fn refuse(error: fatnode::ProgressError) -> PyErr {
    UsageError::new_err(error.to_string())
}

#[pyclass(unsendable, module = "fatnode._native")]
pub struct Progress(fatnode::Progress);

#[pyclass(unsendable, module = "fatnode._native")]
pub struct Moving(Option<fatnode::Moving>);

#[pymethods]
impl Progress {
    #[new]
    fn new() -> PyResult<Self> {
        fatnode::Progress::start().map(Self).map_err(refuse)
    }

    fn moving(&self) -> Moving {
        Moving(Some(self.0.moving()))
    }

    fn stats(&self) -> (u64, f64) {
        let stats = self.0.stats();
        (stats.polls, stats.cpu.as_secs_f64())
    }
}

#[pymethods]
impl Moving {
    fn close(&mut self) {
        self.0 = None;
    }
}

/// The times of the computation and of the communication, and the percentages hidden without and with the engine.
#[pyfunction]
pub fn measure_overlap(
    comm: i32,
    repeats: usize,
    start: &Bound<PyAny>,
    compute: &Bound<PyAny>,
    wait: &Bound<PyAny>,
) -> PyResult<(f64, f64, f64, Option<f64>)> {
    let first_error = RefCell::new(None);
    // The other ranks go on with their collectives, so this one has to as well.
    let run = |step: &Bound<PyAny>| {
        if let Err(error) = step.call0() {
            first_error.borrow_mut().get_or_insert(error);
        }
    };
    let communicate = |meanwhile: &mut dyn FnMut()| {
        run(start);
        meanwhile();
        run(wait);
    };
    let found =
        fatnode::measure_overlap(&*communicator(comm)?, repeats, || run(compute), communicate).map_err(refuse)?;
    first_error.take().map_or(
        Ok((found.off.compute_s, found.off.network_s, found.off.percent, found.fatnode.map(|on| on.percent))),
        Err,
    )
}
