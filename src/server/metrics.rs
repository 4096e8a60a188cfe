use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use parking_lot::Mutex;

/// In seconds.
const BUCKETS: [f64; 8] = [0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 2.5, f64::INFINITY];

#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    /// By method, route and status.
    requests: BTreeMap<(&'static str, &'static str, u16), u64>,
    durations: [u64; BUCKETS.len()],
    seconds: f64,
    commits: u64,
    turns: usize,
}

impl Metrics {
    pub fn count_request(&self, method: &'static str, route: &'static str, status: u16, took: Duration) {
        let counts = &mut *self.0.lock();
        *counts.requests.entry((method, route, status)).or_default() += 1;
        counts.seconds += took.as_secs_f64();
        counts
            .durations
            .iter_mut()
            .zip(BUCKETS)
            .filter(|(_, bound)| took.as_secs_f64() <= *bound)
            .for_each(|(count, _)| *count += 1);
    }

    pub fn count_commit(&self, turns: usize) {
        let counts = &mut *self.0.lock();
        (counts.commits, counts.turns) = (counts.commits + 1, counts.turns + turns);
    }

    /// In Prometheus's text format.
    pub fn render(&self, queued: usize) -> String {
        let (counts, mut out) = (self.0.lock(), "# TYPE askflow_requests_total counter\n".to_owned());
        for ((method, route, status), count) in &counts.requests {
            let _ = writeln!(
                out,
                r#"askflow_requests_total{{method="{method}",route="{route}",status="{status}"}} {count}"#
            );
        }
        out += "# TYPE askflow_request_seconds histogram\n";
        for (bound, count) in BUCKETS.iter().zip(counts.durations) {
            let _ = writeln!(
                out,
                r#"askflow_request_seconds_bucket{{le="{}"}} {count}"#,
                bound.to_string().replace("inf", "+Inf")
            );
        }
        let _ = writeln!(
            out,
            "askflow_request_seconds_sum {}\naskflow_request_seconds_count {}",
            counts.seconds,
            counts.durations[BUCKETS.len() - 1]
        );
        for (name, kind, value) in [
            ("turns_total", "counter", counts.turns as u64),
            ("turn_commits_total", "counter", counts.commits),
            ("turns_queued", "gauge", queued as u64),
        ] {
            let _ = writeln!(out, "# TYPE askflow_{name} {kind}\naskflow_{name} {value}");
        }
        out
    }
}
