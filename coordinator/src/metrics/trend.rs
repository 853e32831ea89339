//! The last few minutes, second by second, so that the status page opens with its charts drawn.

use serde::Serialize;
use std::collections::VecDeque;
use std::time::Duration;

const SECONDS: usize = 300;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Second {
    /// Since 1970.
    pub time: u64,
    pub requests: u32,
    /// Those answered with 5xx.
    pub failures: u32,
    pub total_ms: f32,
    pub slowest_ms: f32,
}

#[derive(Default)]
pub struct Trend {
    past: VecDeque<Second>,
    now: Second,
}

impl Trend {
    pub fn count(&mut self, status: Option<u16>, elapsed: Duration) {
        let milliseconds = elapsed.as_secs_f32() * 1000.0;
        self.now.requests += 1;
        self.now.failures += u32::from(status >= Some(500));
        self.now.total_ms += milliseconds;
        self.now.slowest_ms = self.now.slowest_ms.max(milliseconds);
    }

    pub fn tick(&mut self, time: u64) {
        if time != self.now.time {
            let ended = std::mem::replace(&mut self.now, Second { time, ..Second::default() });
            self.past.extend((ended.time > 0).then_some(ended));
            self.past.drain(..self.past.len().saturating_sub(SECONDS));
        }
    }

    pub fn seconds(&self) -> Vec<Second> {
        self.past.iter().copied().collect()
    }
}
