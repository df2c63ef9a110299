//! The tables of a comparison.

use super::fits::Fits;
use crate::report::table::{Cell, Table, Topic};

const TIMES: Topic = Topic { key: "times", title: "Times", note: "Programs that failed are left out." };
const SPEEDS: Topic = Topic {
    key: "speeds",
    title: "Time = A/clock + B/memory speed",
    note: "A is in seconds × GHz, and B in seconds × the unit of memory speed. ± is the standard error, and the misfit \
           the model's typical relative error. Both need more than two points.",
};
const AMDAHL: Topic = Topic {
    key: "amdahl",
    title: "Amdahl's law: time = serial + parallel/ranks",
    note: "The serial fraction is the serial part of the time with one rank. Its error needs more than two points.",
};

pub fn all(fits: &Fits) -> [Table; 3] {
    let times = Table::new(
        TIMES,
        &fits.times,
        &[
            ("directory", "result", |time| Cell::text(&time.directory)),
            ("name", "program", |time| Cell::text(&time.name)),
            ("ranks", "ranks", |time| Cell::count(time.ranks)),
            ("clock", "clock, GHz", |time| Cell::number(time.machine.map(|machine| machine.clock))),
            ("memory_speed", "memory speed", |time| Cell::number(time.machine.map(|machine| machine.memory_speed))),
            ("time_s", "time", |time| Cell::seconds(time.time_s)),
            ("compute_s", "compute time", |time| Cell::seconds(time.compute_s)),
        ],
    );
    let speeds = Table::new(
        SPEEDS,
        &fits.speeds,
        &[
            ("name", "program", |fit| Cell::text(&fit.name)),
            ("ranks", "ranks", |fit| Cell::count(fit.ranks)),
            ("time", "time", |fit| Cell::text(fit.time)),
            ("points", "points", |fit| Cell::count(fit.points)),
            ("a", "A", |fit| Cell::number(fit.model.a.value)),
            ("a_error", "±", |fit| Cell::number(fit.model.a.error)),
            ("b", "B", |fit| Cell::number(fit.model.b.value)),
            ("b_error", "±", |fit| Cell::number(fit.model.b.error)),
            ("memory_share", "memory's share", |fit| Cell::percent(fit.model.memory_share)),
            ("misfit", "misfit", |fit| Cell::percent(fit.model.misfit)),
        ],
    );
    let amdahl = Table::new(
        AMDAHL,
        &fits.amdahl,
        &[
            ("name", "program", |fit| Cell::text(&fit.name)),
            ("clock", "clock, GHz", |fit| Cell::number(fit.machine.map(|machine| machine.clock))),
            ("memory_speed", "memory speed", |fit| Cell::number(fit.machine.map(|machine| machine.memory_speed))),
            ("points", "points", |fit| Cell::count(fit.points)),
            ("serial_s", "serial", |fit| Cell::seconds(fit.model.serial_s.value)),
            ("parallel_s", "parallel", |fit| Cell::seconds(fit.model.parallel_s.value)),
            ("serial_fraction", "serial fraction", |fit| Cell::percent(fit.model.serial_fraction.value)),
            ("serial_fraction_error", "±", |fit| Cell::percent(fit.model.serial_fraction.error)),
            ("misfit", "misfit", |fit| Cell::percent(fit.model.misfit)),
        ],
    );
    [times, speeds, amdahl]
}
