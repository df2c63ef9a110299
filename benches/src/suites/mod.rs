//! The benchmarks, by the prefix of the rows that each gives.

mod bindings;
mod checkpoint;
mod colocate;
mod files;
mod growth;
mod heat;
mod interfaces;
mod offload;
mod output;
mod progress;

use crate::row::Row;

type Suite = fn() -> Vec<Row>;

pub const ALL: &[(&str, Suite)] = &[
    ("bindings.", bindings::all),
    ("checkpoint.differential", checkpoint::differential),
    ("checkpoint.due", checkpoint::due),
    ("checkpoint.durable", checkpoint::durable),
    ("checkpoint.growth", growth::checkpoint),
    ("checkpoint.parity", checkpoint::parity),
    ("checkpoint.restore", checkpoint::restore),
    ("checkpoint.stall", checkpoint::stalls),
    ("colocate.ensemble", colocate::ensemble),
    ("colocate.launch", colocate::launch),
    ("colocate.pingpong", colocate::pingpong),
    ("colocate.plan", colocate::plan),
    ("colocate.profile", colocate::profile),
    ("files.burst", files::bursts),
    ("files.fast_disk", files::fast_disk),
    ("files.lammps", files::lammps),
    ("files.unmatched", files::unmatched),
    ("interfaces.", interfaces::all),
    ("offload.call", offload::calls),
    ("offload.share", offload::share),
    ("offload.copy", offload::copies),
    ("offload.dedicated", offload::dedicated_node),
    ("offload.heat", heat::npy),
    ("offload.idle", offload::idle),
    ("offload.memory", offload::memory),
    ("output.growth", growth::output),
    ("output.heat", heat::hdf5),
    ("output.memory", output::memory),
    ("output.read", output::read),
    ("output.stall", output::stalls),
    ("output.throughput", output::throughput),
    ("progress.application", progress::real_applications),
    ("progress.heat", progress::heat),
    ("progress.idle", progress::idle),
    ("progress.overlap", progress::overlap),
    ("progress.own_core", progress::own_core),
    ("progress.small", progress::small_messages),
];
