//! The program's functions that run on a server before the write.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fatnode_offload_core::AnyResult;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::array::{Element, ElementType};

/// A function from [`OutputService::function`](super::OutputService::function), with arguments of type `A`.
pub struct Function<A> {
    stage: Stage,
    arguments: PhantomData<fn(A)>,
}

impl<A> Clone for Function<A> {
    fn clone(&self) -> Self {
        Self { stage: self.stage.clone(), arguments: PhantomData }
    }
}

/// A function with one rank's arguments.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    number: usize,
    pub input: ElementType,
    pub output: ElementType,
    /// Absent if they could not be encoded.
    arguments: Option<Vec<u8>>,
}

impl<A: Serialize> Function<A> {
    pub(super) fn with(&self, arguments: &A) -> Stage {
        Stage { arguments: postcard::to_stdvec(arguments).ok(), ..self.stage.clone() }
    }
}

impl Stage {
    /// The function that every service has, from `input` in double precision to single.
    pub fn rounding(input: ElementType) -> Self {
        Self { number: 0, input, output: ElementType::U8, arguments: Some(Vec::new()) }
    }

    /// Whether it gives one element for each that it takes.
    pub fn is_rounding(&self) -> bool {
        self.number == 0
    }
}

type Erased = Box<dyn FnMut(&[u8], &[u8], &mut [u8]) -> AnyResult<()> + Send>;

pub struct Functions(Vec<Erased>);

impl Default for Functions {
    fn default() -> Self {
        let mut functions = Self(Vec::new());
        functions.add(|(), doubles: &[f64], singles: &mut [f32]| {
            singles.iter_mut().zip(doubles).for_each(|(single, double)| *single = *double as f32);
            Ok(())
        });
        functions
    }
}

impl Functions {
    pub fn add<A: DeserializeOwned, I: Element, O: Element>(
        &mut self,
        mut function: impl FnMut(A, &[I], &mut [O]) -> AnyResult<()> + Send + 'static,
    ) -> Function<A> {
        self.0.push(Box::new(move |arguments, input, output| {
            // An empty slice of bytes need not be aligned.
            let input = if input.is_empty() { &[] } else { bytemuck::cast_slice(input) };
            function(postcard::from_bytes(arguments)?, input, bytemuck::cast_slice_mut(output))
        }));
        let stage = Stage { number: self.0.len() - 1, input: I::TYPE, output: O::TYPE, arguments: None };
        Function { stage, arguments: PhantomData }
    }

    /// Whether `stage` can make a variable of `element`.
    pub fn check(&self, stage: &Stage, element: ElementType) -> Result<(), String> {
        Err(match stage {
            _ if stage.number >= self.0.len() => "its function was not registered on all ranks before the split".into(),
            Stage { arguments: None, .. } => "the arguments of its function cannot be encoded".into(),
            Stage { output, .. } if ![element, ElementType::U8].contains(output) => {
                format!("it holds {element}, but its function gives {output}")
            }
            _ => return Ok(()),
        })
    }

    /// The `bytes` that `stage` makes of `input`, in words so that they suit any element type.
    pub fn run(&mut self, stage: &Stage, input: &[u8], bytes: usize) -> AnyResult<Vec<u64>> {
        let mut words = vec![0u64; bytes.div_ceil(size_of::<u64>())];
        let output = &mut bytemuck::cast_slice_mut(&mut words)[..bytes];
        let run = || self.0[stage.number](stage.arguments.as_deref().unwrap_or_default(), input, output);
        // The other servers wait to hear how it went.
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err("it panicked".into()))?;
        Ok(words)
    }
}
