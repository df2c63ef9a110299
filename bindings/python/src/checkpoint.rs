//! The checkpoint service. `fatnode/_checkpoints.py` has its manual.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::fmt::Display;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;

use fatnode::ElementType;
use fatnode::checkpoint::{self, Options, Region};
use pyo3::prelude::*;

use crate::array::Array;
use crate::client::Client;
use crate::error::{UsageError, raise};
use crate::gil::released;
use crate::layout::{Given, Layout};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Choices {
    local_dir: Option<PathBuf>,
    failure_domain: Option<String>,
    redundancy: Option<String>,
    restore_from: Option<String>,
    global_every: Option<NonZeroU64>,
    keep_every: Option<NonZeroU64>,
    differential: usize,
    compress: bool,
    interval: Option<String>,
    mtbf: Option<String>,
    time_limit: Option<String>,
}

fn parse<T, E: Display>(text: Option<String>, read: impl Fn(&str) -> Result<T, E>) -> PyResult<Option<T>> {
    text.map(|text| read(&text).map_err(|why| UsageError::new_err(format!("{text:?}: {why}")))).transpose()
}

/// The name, an array or else a file, a layout, and whether it is replicated.
#[derive(FromPyObject)]
struct Named<'py>(String, Option<Bound<'py, PyAny>>, Option<PathBuf>, Option<PyRef<'py, Layout>>, bool);

impl<'py> Named<'py> {
    /// `memory` makes the region, unless it is a file.
    fn region<'a>(
        &'a self,
        memory: impl FnOnce(&Bound<'py, PyAny>, Option<&fatnode::Layout>) -> PyResult<(Region<'a>, Option<ElementType>)>,
    ) -> PyResult<Region<'a>> {
        let Self(name, array, file, layout, is_replicated) = self;
        let layout = layout.as_ref().map(|layout| &layout.0);
        let region = match (array, file) {
            (Some(array), _) => {
                memory(array, layout).map(|(region, element)| region.element(element.unwrap_or(ElementType::U8)))?
            }
            (None, file) => Region::file(name, file.as_ref().expect("the package passes one of them")),
        };
        let region = layout.cloned().into_iter().fold(region, Region::layout);
        Ok(if *is_replicated { region.replicated() } else { region })
    }
}

type Saved = (u64, usize, Vec<(String, &'static str, usize, Option<Vec<usize>>)>);

#[pyclass(frozen, unsendable, module = "fatnode._native")]
pub struct Checkpoints {
    client: Py<Client>,
    open: RefCell<Option<checkpoint::Checkpoints>>,
    /// The arrays that servers may still fetch.
    lent: RefCell<HashMap<String, Py<PyAny>>>,
}

impl Checkpoints {
    fn get(&self) -> PyResult<RefMut<'_, checkpoint::Checkpoints>> {
        RefMut::filter_map(self.open.borrow_mut(), Option::as_mut)
            .map_err(|_| UsageError::new_err("the checkpoints are closed"))
    }

    fn with<T>(
        &self,
        py: Python,
        work: impl FnOnce(&mut checkpoint::Checkpoints) -> fatnode::Result<T>,
    ) -> PyResult<T> {
        let mut open = self.get()?;
        released(py, || work(&mut open)).map_err(raise)
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        Python::try_attach(|py| {
            self.client.borrow(py).0.keep_to_the_end(self.lent.take().into_values());
            released(py, || drop(self.open.take()));
        });
    }
}

#[pymethods]
impl Checkpoints {
    #[new]
    fn new(client: Bound<Client>, directory: PathBuf, choices: Choices) -> PyResult<Self> {
        let Choices { local_dir, failure_domain, global_every, keep_every, differential, compress, .. } = choices;
        let time = fatnode_node::time::parse;
        let options = Options {
            redundancy: parse(choices.redundancy, FromStr::from_str)?,
            restore_from: parse(choices.restore_from, FromStr::from_str)?,
            interval: parse(choices.interval, time)?,
            mtbf: parse(choices.mtbf, time)?,
            time_limit: parse(choices.time_limit, time)?,
            directory,
            local_dir,
            failure_domain,
            global_every,
            keep_every,
            differential,
            compress,
        };
        let session = client.borrow().0.clone();
        let service = session
            .services
            .checkpoints
            .ok_or_else(|| UsageError::new_err("this needs `Offload(checkpoints=True)`"))?;
        let engine = session.client()?;
        let open = released(client.py(), || service.open(&engine, &options)).map_err(raise)?;
        Ok(Self { client: client.unbind(), open: RefCell::new(Some(open)), lent: RefCell::default() })
    }

    fn save(&self, py: Python, step: u64, regions: Vec<Named>, completes: bool) -> PyResult<()> {
        let (mut ready, mut owners) = (Vec::new(), Vec::new());
        for named @ Named(name, ..) in &regions {
            ready.push(named.region(|array, layout| {
                let Given { data, owner, is_borrowed, element } = Given::of(self.client.bind(py), array, layout)?;
                if is_borrowed && !self.lent.borrow().get(name).is_some_and(|earlier| earlier.is(&owner)) {
                    self.reclaim(py, Some(name))?;
                    self.lent.borrow_mut().insert(name.clone(), owner.clone_ref(py));
                }
                owners.push(owner);
                Ok((Region::new(name, data), element))
            })?);
        }
        self.with(py, |open| if completes { open.save(step, ready) } else { open.add(step, ready) })
    }

    /// The arrays lie in memory as their layouts say.
    fn restore(&self, py: Python, regions: Vec<Named>) -> PyResult<Option<u64>> {
        let mut ready = Vec::new();
        for named @ Named(name, ..) in &regions {
            ready.push(named.region(|array, layout| {
                let array = Array::require(array)?;
                array.suit(layout)?;
                // SAFETY: `regions` has the array.
                Ok((Region::mutable(name, unsafe { array.bytes_mut()? }), array.form.element()))
            })?);
        }
        self.with(py, |open| open.restore(ready))
    }

    fn saved(&self, py: Python) -> PyResult<Option<Saved>> {
        let plain = |region: checkpoint::SavedRegion| (region.name, region.element.name(), region.bytes, region.shape);
        Ok(self
            .with(py, |open| open.saved())?
            .map(|saved| (saved.step, saved.ranks, saved.regions.into_iter().map(plain).collect())))
    }

    fn reclaim(&self, py: Python, name: Option<&str>) -> PyResult<()> {
        self.with(py, |open| if let Some(name) = name { open.reclaim(name) } else { open.reclaim_all() })?;
        let _free: Vec<_> = self.lent.borrow_mut().extract_if(|lent, _| name.is_none_or(|name| name == lent)).collect();
        Ok(())
    }

    fn was_used(&self) -> PyResult<bool> {
        Ok(self.get()?.was_used())
    }

    fn due(&self, py: Python) -> PyResult<bool> {
        self.with(py, |open| Ok(open.due()))
    }

    fn should_stop(&self, py: Python) -> PyResult<bool> {
        self.with(py, |open| Ok(open.should_stop()))
    }

    fn wait(&self, py: Python) -> PyResult<()> {
        self.with(py, checkpoint::Checkpoints::wait)
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        self.with(py, checkpoint::Checkpoints::flush)
    }

    /// Closing twice does nothing.
    fn close(&self, py: Python) -> PyResult<()> {
        let open = self.open.take();
        released(py, || open.map_or(Ok(()), checkpoint::Checkpoints::close)).map_err(raise)?;
        self.lent.take();
        Ok(())
    }
}
