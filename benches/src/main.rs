//! `fatnode-bench JSON [PREFIX]...`: runs the benchmarks whose names start with all the prefixes,
//! prints a table and adds the rows to those in the file.

mod languages;
mod row;
mod slow_disk;
mod suites;

fn main() -> std::io::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let json = arguments.next().expect("usage: fatnode-bench JSON [PREFIX]...");
    let prefixes: Vec<_> = arguments.collect();
    let prefix = prefixes.iter().max_by_key(|prefix| prefix.len()).cloned().unwrap_or_default();
    if !prefixes.iter().all(|shorter| prefix.starts_with(shorter)) {
        return Ok(());
    }
    let mut rows = Vec::new();
    for (name, suite) in suites::ALL.iter().filter(|(name, _)| name.starts_with(&prefix) || prefix.starts_with(name)) {
        eprintln!("measuring {name}");
        rows.extend(suite().into_iter().filter(|row| row.name.starts_with(&prefix)));
    }
    println!("{}", row::table(&rows));
    let mut all: Vec<serde_json::Value> =
        std::fs::read(&json).map_or(Ok(Vec::new()), |earlier| serde_json::from_slice(&earlier))?;
    all.extend(rows.iter().map(|row| serde_json::json!(row)));
    std::fs::write(json, serde_json::to_string_pretty(&all)?)
}
