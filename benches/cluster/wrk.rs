//! Load from wrk.

use std::process::Command;

pub struct Run {
    pub requests: u64,
    /// In microseconds.
    pub p50: f64,
    pub p99: f64,
}

/// Any failed request ends the benchmark, since its figures would mean nothing.
pub fn run(url: &str, connections: u32, seconds: u32) -> Run {
    let arguments = ["--latency", "-t1", &format!("-c{connections}"), &format!("-d{seconds}"), "--timeout=30", url];
    let output = String::from_utf8(Command::new("wrk").args(arguments).output().expect("wrk runs").stdout).unwrap();
    assert!(!output.contains("Non-2xx") && !output.contains("Socket errors"), "{output}");
    let word = |marker: &str, index| {
        let line = output
            .lines()
            .find(|line| line.trim_start().starts_with(marker) || line.contains(&format!(" {marker} in")));
        line.and_then(|line| line.split_whitespace().nth(index)).unwrap_or_else(|| panic!("{output}")).to_owned()
    };
    let microseconds = |time: String| {
        let (number, unit) = time.split_at(time.find(char::is_alphabetic).unwrap());
        number.parse::<f64>().unwrap()
            * if unit == "us" {
                1.0
            } else if unit == "ms" {
                1e3
            } else {
                1e6
            }
    };
    Run {
        requests: word("requests", 0).parse().unwrap(),
        p50: microseconds(word("50%", 1)),
        p99: microseconds(word("99%", 1)),
    }
}
