//! Does what a scenario has written down for each client: `output-script DIR`, with the calls in
//! `DIR/RANK.json` and their values in `DIR/RANK.bin`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use fatnode::mpi::traits::*;
use fatnode::output::{Combine, Declared, Existing, Function, Output, OutputService, Source, Target, Value, Variable};
use fatnode::{AnyResult, Client, Data, ElementType, Layout, Offload, Order, Role};
use serde::Deserialize;

/// A call, and a part of the error that it must give.
#[derive(Deserialize)]
struct Line(Call, Option<String>);

#[derive(Deserialize)]
enum Call {
    Open {
        path: PathBuf,
        existing: Existing,
        compression: u8,
        attributes: Vec<(String, Value)>,
        time: Option<[String; 2]>,
    },
    Declare {
        name: String,
        element: ElementType,
        layout: Layout,
        options: Vec<Choice>,
    },
    Write {
        name: String,
        step: u64,
        values: Range<usize>,
        mode: Mode,
    },
    Constant {
        name: String,
        values: Range<usize>,
    },
    Time(u64, f64),
    StartFile(PathBuf),
    Flush,
    /// Waits for a step, and says so.
    Announce(u64),
    Close,
    /// Ends the client without `finish`.
    Abandon,
    Delete(PathBuf),
    Read {
        source: Source,
        element: ElementType,
        layout: Layout,
        values: Range<usize>,
        ghosts: u8,
    },
    Inspect {
        source: Source,
        order: Order,
        element: ElementType,
        shape: Vec<usize>,
    },
}

#[derive(Deserialize)]
enum Choice {
    Listed,
    Replicated,
    Constant,
    SinglePrecision,
    Dimensions(Vec<String>),
    Attribute(String, Value),
    Fill(Value),
    Combined(Combine),
    /// Only one of so many values is kept. 0 panics.
    Thinned(usize),
}

#[derive(Deserialize)]
enum Mode {
    Copy,
    Share,
    Borrow,
    Scoped,
}

struct Script<'a> {
    client: &'a Client,
    service: OutputService,
    thin: Function<usize>,
    values: Vec<u8>,
    output: Option<Output>,
    declared: HashMap<String, Declared>,
}

fn main() {
    let dir = PathBuf::from(std::env::args_os().nth(1).expect("usage: output-script DIR"));
    fatnode::with_mpi(|world| {
        let mut setup = Offload::builder();
        let service = OutputService::register(&mut setup);
        let thin = service.function(|every: usize, input: &[f64], output: &mut [f32]| {
            output.iter_mut().zip(input.iter().step_by(every)).for_each(|(kept, value)| *kept = *value as f32);
            Ok(())
        });
        let Role::Client(client) = setup.split(world)? else { return Ok(()) };
        std::env::set_current_dir(&dir)?;
        let file = |extension| std::fs::read(format!("{}.{extension}", client.comm().rank()));
        let mut script =
            Script { client: &client, service, thin, values: file("bin")?, output: None, declared: HashMap::new() };
        for (number, Line(call, refusal)) in
            serde_json::from_slice::<Vec<Line>>(&file("json")?)?.into_iter().enumerate()
        {
            if matches!(call, Call::Abandon) {
                return Ok(());
            }
            match (script.run(call), refusal) {
                (Err(error), Some(expected)) if error.to_string().contains(&expected) => {}
                (outcome, None) => outcome.map_err(|error| format!("call {number}: {error}"))?,
                (outcome, Some(expected)) => return Err(format!("call {number}: {outcome:?}, not {expected:?}").into()),
            }
        }
        client.finish()?;
        println!("all calls went as expected");
        Ok(())
    });
}

impl Script<'_> {
    fn run(&mut self, call: Call) -> AnyResult<()> {
        let output = self.output.as_ref().ok_or("nothing is open");
        match call {
            Call::Open { path, existing, compression, attributes, time } => {
                let mut target = if path.extension().is_some() { Target::hdf5(path) } else { Target::npy(path) };
                target = attributes.into_iter().fold(target, |target, (name, value)| target.attribute(&name, value));
                target =
                    time.iter().fold(target, |target, [units, calendar]| target.time_units(units).calendar(calendar));
                self.output = Some(self.service.open(self.client, target.existing(existing).compression(compression))?);
            }
            Call::Declare { name, element, layout, options } => {
                let variable = Variable::of_type(element, &name, layout);
                let variable = options.into_iter().fold(variable, |variable, choice| self.choose(variable, choice));
                self.declared.insert(name, output?.declare(variable)?);
            }
            Call::Write { name, step, values, mode } => {
                let (output, variable, values) = (output?, self.declared[&name], &self.values[values]);
                match mode {
                    Mode::Copy => output.write(variable, step, values)?,
                    Mode::Borrow => output.write(variable, step, Arc::new(values.to_vec()))?,
                    Mode::Scoped => {
                        self.client.scope(|scope| output.write_in(scope, step, [(variable, Data::borrow(values))]))?
                    }
                    Mode::Share => {
                        let mut buffer = self.client.buffer(values.len())?;
                        buffer.copy_from_slice(values);
                        output.write(variable, step, &buffer.freeze())?;
                    }
                }
            }
            Call::Constant { name, values } => output?.write_constant(self.declared[&name], &self.values[values])?,
            Call::Time(step, time) => output?.set_time(step, time)?,
            Call::StartFile(path) => output?.start_file(path)?,
            Call::Flush => output?.flush()?,
            Call::Announce(step) => {
                output?.wait(step)?;
                println!("durable {}", output?.durable()?.ok_or("nothing is durable")?);
            }
            Call::Close => self.output.take().ok_or("nothing is open")?.close()?,
            Call::Abandon => unreachable!("`main` has returned"),
            Call::Delete(path) => std::fs::remove_file(path)?,
            Call::Read { source, element, layout, values, ghosts } => {
                let (prefetched, expected) =
                    (self.service.prefetch_bytes(self.client, &source, element, &layout)?, &self.values[values]);
                let mut found = vec![ghosts; expected.len()];
                if ghosts == 0 {
                    found = prefetched.read()?.to_vec()
                } else {
                    prefetched.read_into(&mut found)?
                }
                assert!(found == expected, "{source:?} into {layout:?}");
            }
            Call::Inspect { source, order, element, shape } => {
                let found = self.service.inspect(self.client, &source, order)?;
                assert_eq!((found.element, found.shape), (element, shape), "{source:?}");
            }
        }
        Ok(())
    }

    fn choose(&self, variable: Variable, choice: Choice) -> Variable {
        match choice {
            Choice::Listed => variable.listed(),
            Choice::Replicated => variable.replicated(),
            Choice::Constant => variable.constant(),
            Choice::SinglePrecision => variable.single_precision(),
            Choice::Dimensions(names) => variable.dimensions(&names.iter().map(String::as_str).collect::<Vec<_>>()),
            Choice::Attribute(name, value) => variable.attribute(&name, value),
            Choice::Fill(value) => variable.fill(value),
            Choice::Combined(combine) => variable.combined(combine),
            Choice::Thinned(every) => variable.through(&self.thin, &every),
        }
    }
}
