//! `fatnode checkpoint interval`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use fatnode_node::time;
use fatnode_offload_services::checkpoint::daly::Costs;

use super::options::positive_time;
use crate::cli::Format;
use crate::report::table::{percent, seconds};
use crate::report::{FORMAT, print, print_json};

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// The time for which one checkpoint holds the program up
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    cost: Duration,
    /// The mean time between failures of the whole job
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    mtbf: Duration,
    /// The time from a failure until the program computes again
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = time::parse)]
    restart: Duration,
    /// Also give the longest interval that loses no more than this share of the time, such as 20% or 0.2
    #[arg(long, visible_alias = "max-loss", value_name = "SHARE", value_parser = share)]
    loss: Option<f64>,
    #[command(flatten)]
    format: Format,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let [checkpoint, restart, mtbf] = [self.cost, self.restart, self.mtbf].map(|time| time.as_secs_f64());
        let costs = Costs { checkpoint, restart, mtbf };
        let (interval, longest) = (costs.interval(), self.loss.and_then(|loss| costs.longest_within(loss)));
        let efficiency = costs.efficiency(interval);
        if self.format.json {
            return print_json(&serde_json::json!({
                "format": FORMAT, "interval_s": interval, "efficiency": efficiency, "longest_interval_s": longest,
            }));
        }
        let within = match (self.loss.map(percent), longest) {
            (Some(loss), Some(longest)) => {
                format!("\nlongest interval that loses at most {loss}: {}", seconds(longest))
            }
            (Some(loss), None) => format!("\nevery interval loses more than {loss}"),
            (None, _) => String::new(),
        };
        print(&format!("best interval: {}\nexpected efficiency: {}{within}", seconds(interval), percent(efficiency)))
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse().ok().map(|number: f64| number / whole);
    share.filter(|share| *share > 0.0 && *share < 1.0).ok_or("expected a share such as 20% or 0.2")
}
