//! The output service: files that all clients write together.

pub mod attribute;
pub mod read;
pub mod variable;

use std::ffi::c_int;
use std::mem::MaybeUninit;

use fatnode::output::{Existing, Output, Target};

use crate::objects::enter;
use crate::pointers::{Text, given};
use crate::setup::fatnode_offload;
use crate::status::{Result, misuse};
use attribute::{attributes, fatnode_attribute};

/// A file, or a directory of files. All clients make the same calls on it in the same order, apart from
/// `fatnode_output_wait` and `fatnode_output_durable`. A write that fails on the servers is the error of a later call.
pub type fatnode_output = u64;

/// The form of files.
pub type fatnode_format = c_int;
/// One HDF5 file, which is also valid NetCDF-4, for all variables and steps.
pub const FATNODE_HDF5: fatnode_format = 0;
/// A directory with a NumPy file for each variable and step.
pub const FATNODE_NPY: fatnode_format = 1;

/// What to do about files that are there already.
pub type fatnode_existing = c_int;
/// Fail, and leave them alone.
pub const FATNODE_REFUSE: fatnode_existing = 0;
/// Start again.
pub const FATNODE_REPLACE: fatnode_existing = 1;
/// Keep the steps up to `resume_step`, and drop the later ones.
pub const FATNODE_RESUME: fatnode_existing = 2;

/// The choices for an output. All may be 0 or NULL.
#[repr(C)]
pub struct fatnode_output_options {
    /// The form of the files.
    pub format: fatnode_format,
    /// What to do about files that are there already.
    pub existing: fatnode_existing,
    /// For FATNODE_RESUME.
    pub resume_step: i64,
    /// Lossless compression of HDF5, from 1 (quick) to 9 (small).
    pub compression: c_int,
    /// The units of the time axis, such as "days since 2000-01-01".
    pub time_units: Text,
    /// Its calendar, such as "noleap".
    pub calendar: Text,
    /// The global attributes.
    pub attributes: *const fatnode_attribute,
    /// How many there are.
    pub attribute_count: usize,
}

pub(crate) struct Open {
    pub offload: fatnode_offload,
    pub output: Output,
}

pub(crate) fn step(step: i64) -> Result<u64> {
    step.try_into().map_err(|_| misuse(format!("steps count from 0, and this one is {step}")))
}

pub(crate) fn is_npy(format: fatnode_format) -> Result<bool> {
    matches!(format, FATNODE_HDF5 | FATNODE_NPY)
        .then_some(format == FATNODE_NPY)
        .ok_or_else(|| misuse(format!("{format} is not a format")))
}

impl fatnode_output_options {
    fn target(&self, path: std::path::PathBuf) -> Result<Target> {
        let target = if is_npy(self.format)? { Target::npy(path) } else { Target::hdf5(path) };
        let level = self.compression.try_into().map_err(|_| misuse("compression levels go from 0 to 9"))?;
        let mut target = target.compression(level).existing(match self.existing {
            FATNODE_REFUSE => Existing::Refuse,
            FATNODE_REPLACE => Existing::Replace,
            FATNODE_RESUME => Existing::Resume(step(self.resume_step)?),
            other => return Err(misuse(format!("`existing` cannot be {other}"))),
        });
        target = self.time_units.optional("time_units")?.into_iter().fold(target, Target::time_units);
        target = self.calendar.optional("calendar")?.into_iter().fold(target, Target::calendar);
        // SAFETY: the program passes this many.
        let attributes = unsafe { attributes(self.attributes, self.attribute_count)? };
        Ok(attributes.into_iter().fold(target, |target, (name, value)| target.attribute(name, value)))
    }
}

/// Starts writing to `path`. All clients call this, and it fails on all or on none. `options` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_open(
    offload: fatnode_offload,
    path: Text,
    options: Option<&fatnode_output_options>,
    output: Option<&mut MaybeUninit<fatnode_output>>,
) -> c_int {
    enter("fatnode_output_open", |objects| {
        let (path, place) = (path.path("path")?, given(output, "output")?);
        let target = options.map_or(Ok(Target::hdf5(&path)), |options| options.target(path))?;
        let (client, services) = objects.offloads.client_and_services(offload)?;
        place.write(objects.outputs.insert(Open { offload, output: services.output.open(client, target)? }));
        Ok(())
    })
}

fn with(function: &str, output: fatnode_output, work: impl FnOnce(&Output) -> Result) -> c_int {
    enter(function, |objects| work(&objects.outputs.get(output)?.output))
}

/// Gives `step` its value on the time axis, before its last variable. The default is its number.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_set_time(output: fatnode_output, step: i64, time: f64) -> c_int {
    with("fatnode_output_set_time", output, |output| Ok(output.set_time(self::step(step)?, time)?))
}

/// Sends off a step that leaves variables out. A later step, a new file, a flush and a checkpoint do so too.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_end_step(output: fatnode_output) -> c_int {
    with("fatnode_output_end_step", output, |output| Ok(output.end_step()?))
}

/// Sends later steps to another file or directory, with the same variables and settings.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_start_file(output: fatnode_output, path: Text) -> c_int {
    with("fatnode_output_start_file", output, |output| Ok(output.start_file(path.path("path")?)?))
}

/// The last step that is known to be durable, or -1. It does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_durable(output: fatnode_output, step: Option<&mut MaybeUninit<i64>>) -> c_int {
    with("fatnode_output_durable", output, |output| {
        given(step, "step")?.write(output.durable()?.map_or(-1, |step| step as i64));
        Ok(())
    })
}

/// Waits until the steps up to `step` are durable, and their shared and borrowed data may change again.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_wait(output: fatnode_output, step: i64) -> c_int {
    with("fatnode_output_wait", output, |output| Ok(output.wait(self::step(step)?)?))
}

/// Waits until everything that was written is durable.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_flush(output: fatnode_output) -> c_int {
    with("fatnode_output_flush", output, |output| Ok(output.flush()?))
}

/// Flushes, and closes the file. The handle and its variables are then stale. `fatnode_finish` does so too.
#[unsafe(no_mangle)]
pub extern "C" fn fatnode_output_close(output: fatnode_output) -> c_int {
    enter("fatnode_output_close", |objects| {
        objects.variables.extract(|variable| variable.output == output);
        Ok(objects.outputs.remove(output)?.output.close()?)
    })
}
