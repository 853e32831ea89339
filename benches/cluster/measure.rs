//! Runs contenders by turns under the same load, and prints what each cost.

use crate::wrk;
use a2z_harness::{Process, usage};
use std::time::Instant;

/// Each figure is the median of this many runs.
pub const ROUNDS: usize = 11;
const SECONDS: u32 = 1;

pub struct Contender {
    name: String,
    pub url: String,
    /// Those whose CPU time and memory count.
    processes: Vec<u32>,
    /// Done again and again in place of the load, for a peer that works on one request at a time.
    job: Option<Box<dyn Fn()>>,
}

impl Contender {
    pub fn new<'a>(name: &str, url: String, processes: impl IntoIterator<Item = &'a Process>) -> Self {
        Self::of_ids(name, url, processes.into_iter().map(Process::id).collect())
    }

    pub fn of_ids(name: &str, url: String, processes: Vec<u32>) -> Self {
        Self { name: name.into(), url, processes, job: None }
    }

    pub fn of_job(name: &str, processes: Vec<u32>, job: impl Fn() + 'static) -> Self {
        Self { job: Some(Box::new(job)), ..Self::of_ids(name, String::new(), processes) }
    }

    /// Requests a second, then p50, p99 and CPU time in microseconds.
    fn run(&self, connections: u32, seconds: u32) -> [f64; 4] {
        let cpu = || self.processes.iter().map(|id| usage::cpu_time(*id).as_secs_f64()).sum::<f64>();
        let before = cpu();
        let (run, seconds) = match &self.job {
            Some(job) => repeat(job, seconds),
            None => (wrk::run(&self.url, connections, seconds), f64::from(seconds)),
        };
        let requests = run.requests as f64;
        [requests / seconds, run.p50, run.p99, (cpu() - before) * 1e6 / requests]
    }
}

/// Also gives the seconds that it took, since one job may outlast those asked for.
fn repeat(job: &dyn Fn(), seconds: u32) -> (wrk::Run, f64) {
    let (started, mut times) = (Instant::now(), Vec::new());
    while started.elapsed().as_secs() < seconds.into() {
        let begun = Instant::now();
        job();
        times.push(begun.elapsed().as_secs_f64() * 1e6);
    }
    let seconds = started.elapsed().as_secs_f64();
    times.sort_by(f64::total_cmp);
    let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    (wrk::Run { requests: times.len() as u64, p50, p99 }, seconds)
}

pub struct Figures {
    name: String,
    medians: [f64; 4],
    /// To the first contender's figures, taken within each round, since a machine's speed drifts.
    pub ratios: [f64; 4],
    megabytes: f64,
}

pub fn alternate(contenders: &[Contender], connections: u32) -> Vec<Figures> {
    alternate_for(ROUNDS, contenders, connections)
}

pub fn alternate_for(rounds: usize, contenders: &[Contender], connections: u32) -> Vec<Figures> {
    contenders.iter().for_each(|warming| _ = warming.run(connections, 1));
    let round = |_| contenders.iter().map(|contender| contender.run(connections, SECONDS)).collect();
    let rounds: Vec<Vec<_>> = (0..rounds).map(round).collect();
    let median = |of: &dyn Fn(&[[f64; 4]]) -> f64| {
        let mut all: Vec<_> = rounds.iter().map(|round| of(round)).collect();
        all.sort_by(f64::total_cmp);
        all[all.len() / 2]
    };
    let figures = |(index, contender): (usize, &Contender)| Figures {
        name: contender.name.clone(),
        medians: std::array::from_fn(|figure| median(&|round| round[index][figure])),
        ratios: std::array::from_fn(|figure| median(&|round| round[index][figure] / round[0][figure])),
        megabytes: contender.processes.iter().map(|id| usage::megabytes(*id, "VmHWM")).sum(),
    };
    contenders.iter().enumerate().map(figures).collect()
}

pub struct Table;

impl Table {
    pub fn new(case: &str) -> Self {
        println!("| {case} | Server | Requests/s | p50 µs | p99 µs | CPU µs | Against the first | Peak MB |");
        println!("|---|---|---|---|---|---|---|---|");
        Self
    }

    pub fn add(&self, case: &str, all: &[Figures]) {
        for Figures { name, medians: [rate, p50, p99, cpu], ratios: [.., ratio], megabytes } in all {
            println!("| {case} | {name} | {rate:.0} | {p50:.0} | {p99:.0} | {cpu:.1} | {ratio:.2} | {megabytes:.0} |");
        }
    }
}
