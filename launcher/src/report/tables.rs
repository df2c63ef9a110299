//! The tables of a result.

use fatnode_node::size;
use itertools::Itertools;

use super::saved::{Saved, Study};
use super::table::{Cell, Table, Topic};

const PAIRS: Topic = Topic {
    key: "pairs",
    title: "Pairs",
    note: "M1 is the work done while both keep running, and M2 how many times sooner one run of each is over. \
           Both compare with taking turns, so above 1 is a gain. ± is the 95% confidence interval. \
           The speeds are relative to each program's best alone, and add up to M1.",
};
const ALONE: Topic = Topic {
    key: "alone",
    title: "Alone",
    note: "Each program with the nodes to itself. Pairs are compared with its best rank count.",
};
const PROGRAMS: Topic = Topic { key: "programs", title: "Programs", note: "" };
const CLIENTS: Topic = Topic {
    key: "clients",
    title: "Offloaded calls",
    note: "What each rank handed over, and how long it stood still.",
};
const SERVERS: Topic = Topic { key: "servers", title: "Servers", note: "" };
const PLACEMENT: Topic = Topic { key: "placement", title: "Placement", note: "" };

/// The tables for people to read, the main one first. Some may have no rows.
pub fn all(saved: &Saved) -> Vec<Table> {
    if let Some(findings) = &saved.overlap {
        return vec![findings.table()];
    }
    let [profile, files, suggestions] = super::profile::tables(&saved.profile);
    let file_servers = super::file_servers::table(&saved.file_servers);
    match &saved.study {
        Some(study) => vec![pairs(study), alone(study), profile],
        None => vec![programs(saved), profile, files, suggestions, clients(saved), servers(saved), file_servers],
    }
}

fn pairs(study: &Study) -> Table {
    Table::new(
        PAIRS,
        study.pairs.iter().chain(&study.other_layouts).sorted_by(|a, b| b.m1.total_cmp(&a.m1)),
        &[
            ("a", "a", |pair| Cell::text(&pair.a)),
            ("b", "b", |pair| Cell::text(&pair.b)),
            ("layout", "layout", |pair| Cell::text(&pair.layout)),
            ("speed_a", "speed of a", |pair| Cell::ratio(pair.speed_a)),
            ("speed_b", "speed of b", |pair| Cell::ratio(pair.speed_b)),
            ("m1", "M1", |pair| Cell::ratio(pair.m1)),
            ("m1_spread", "±", |pair| Cell::ratio(pair.m1_spread)),
            ("m1_effect", "", |pair| Cell::text(pair.m1_effect)),
            ("m2", "M2", |pair| Cell::ratio(pair.m2)),
            ("m2_spread", "±", |pair| Cell::ratio(pair.m2_spread)),
            ("m2_effect", "", |pair| Cell::text(pair.m2_effect)),
        ],
    )
}

fn alone(study: &Study) -> Table {
    Table::new(
        ALONE,
        &study.alone,
        &[
            ("name", "program", |alone| Cell::text(&alone.name)),
            ("ranks", "ranks", |alone| Cell::count(alone.ranks)),
            ("time_s", "time", |alone| Cell::seconds(alone.time_s.mean)),
            ("time_spread_s", "±", |alone| Cell::seconds(alone.time_s.spread)),
            ("rate", "rate", |alone| Cell::number(alone.rate.map(|rate| rate.mean))),
            ("rate_spread", "±", |alone| Cell::number(alone.rate.and_then(|rate| rate.spread))),
            ("best", "", |alone| Cell::text(if alone.best { "best" } else { "" })),
        ],
    )
}

fn programs(saved: &Saved) -> Table {
    Table::new(
        PROGRAMS,
        saved.programs().iter().sorted_by_key(|app| !app.has_failed()),
        &[
            ("name", "program", |app| Cell::text(&app.name)),
            ("ranks", "ranks", |app| Cell::count(app.ranks)),
            ("start_s", "start", |app| Cell::seconds(app.start_s)),
            ("wall_s", "wall time", |app| Cell::seconds(app.wall_s)),
            ("state", "state", |app| Cell::text(app.state.replace('_', " "))),
            ("exit_code", "exit status", |app| Cell::figure(app.exit_code, |code| code.to_string())),
        ],
    )
}

fn clients(saved: &Saved) -> Table {
    Table::new(
        CLIENTS,
        &saved.clients,
        &[
            ("app", "program", |client| Cell::text(&client.app)),
            ("rank", "rank", |client| Cell::count(client.rank)),
            ("calls", "calls", |client| Cell::count(client.calls)),
            ("bytes_sent", "sent", |client| Cell::figure(Some(client.bytes_sent), size::show)),
            ("bytes_received", "received", |client| Cell::figure(Some(client.bytes_received), size::show)),
            ("stalled_s", "stood still", |client| Cell::seconds(client.stalled_s)),
        ],
    )
}

fn servers(saved: &Saved) -> Table {
    Table::new(
        SERVERS,
        &saved.servers,
        &[
            ("app", "program", |server| Cell::text(&server.app)),
            ("rank", "rank", |server| Cell::count(server.rank)),
            ("calls", "calls", |server| Cell::count(server.calls)),
            ("busy_s", "busy", |server| Cell::seconds(server.busy_s)),
            ("lifetime_s", "lifetime", |server| Cell::seconds(server.lifetime_s)),
        ],
    )
}

/// For scripts only: people have the node map.
pub fn placement(saved: &Saved) -> Table {
    Table::new(
        PLACEMENT,
        &saved.placement,
        &[
            ("host", "host", |placed| Cell::text(&placed.host)),
            ("app", "program", |placed| Cell::text(&placed.app)),
            ("role", "role", |placed| Cell::text(placed.role())),
            ("rank", "rank", |placed| Cell::count(placed.rank)),
            // A spreadsheet would take `1-3` for a date.
            ("cpus", "CPUs", |placed| Cell::figure(Some(placed.cpus.iter().join(" ")), |cpus| cpus)),
        ],
    )
}
