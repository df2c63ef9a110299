//! `fatnode-bench JSON [PREFIX]`: runs the benchmarks whose names start with the prefix, prints a
//! table and writes the rows to the file.

mod row;
mod suites;

fn main() -> std::io::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (json, prefix) =
        (arguments.next().expect("usage: fatnode-bench JSON [PREFIX]"), arguments.next().unwrap_or_default());
    let mut rows = Vec::new();
    for (name, suite) in suites::ALL.iter().filter(|(name, _)| name.starts_with(&prefix) || prefix.starts_with(name)) {
        eprintln!("measuring {name}");
        rows.extend(suite().into_iter().filter(|row| row.name.starts_with(&prefix)));
    }
    println!("{}", row::table(&rows));
    std::fs::write(json, serde_json::to_string_pretty(&rows)?)
}
