//! The benchmarks, by the prefix of the rows that each gives.

mod heat;
mod offload;

use crate::row::Row;

type Suite = fn() -> Vec<Row>;

pub const ALL: &[(&str, Suite)] = &[
    ("offload.call", offload::calls),
    ("offload.share", offload::share),
    ("offload.copy", offload::copies),
    ("offload.dedicated", offload::dedicated_node),
    ("offload.heat", heat::slow_disk),
    ("offload.idle", offload::idle),
    ("offload.memory", offload::memory),
];
