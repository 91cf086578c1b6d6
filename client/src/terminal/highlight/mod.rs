//! Colours the code in the rows that are drawn.
//!
//! A row in the scrollback can't be changed. So a settled row whose colours are not there yet is
//! held back, with all that follow it, and drawn among the live rows meanwhile.

mod grammar;
mod worker;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::output::Line;
use worker::Worker;

/// Beyond either of these, a row goes to the scrollback without its colours.
const MAX_HELD_TIME: Duration = Duration::from_secs(2);
const MAX_HELD_ROWS: usize = 2000;

#[derive(Default)]
pub struct Highlighter {
    /// It starts with the first line of code.
    worker: Option<Worker>,
    /// Each row comes with the time at which it settled.
    held: VecDeque<(Instant, Line)>,
}

impl Highlighter {
    /// Gives the rows that can go to the scrollback now, and those to draw below them. A frame
    /// without live rows is the last, and holds nothing back.
    pub fn frame(
        &mut self,
        settled: &[Line],
        live: &[Line],
        height: usize,
    ) -> (Vec<Line>, Vec<Line>) {
        let now = Instant::now();
        self.held.extend(settled.iter().map(|row| (now, row.clone())));
        let excess = self.held.len().saturating_sub(MAX_HELD_ROWS);
        for (_, row) in self.held.iter_mut().skip(excess) {
            color(&mut self.worker, row);
        }
        let waits = |(since, row): &(Instant, Line)| {
            row.awaits_colors() && now - *since < MAX_HELD_TIME && !live.is_empty()
        };
        let first_waiting = self.held.iter().skip(excess).position(waits);
        let count = first_waiting.map_or(self.held.len(), |index| excess + index);
        let released = self.held.drain(..count).map(|(_, row)| row).collect();

        let hidden = self.held.len().saturating_sub(height.saturating_sub(live.len() + 1));
        let mut below: Vec<_> = self.held.range(hidden..).map(|(_, row)| row.clone()).collect();
        below.extend(self.colored(live));
        (released, below)
    }

    /// The rows with the colours that are known by now.
    pub fn colored(&mut self, rows: &[Line]) -> Vec<Line> {
        let mut rows = rows.to_vec();
        for row in &mut rows {
            color(&mut self.worker, row);
        }
        rows
    }

    pub fn holds_rows(&self) -> bool {
        !self.held.is_empty()
    }

    /// Waits until another frame would differ. It is safe in `select!`.
    pub async fn changed(&self) {
        let Some(worker) = &self.worker else { return std::future::pending().await };
        tokio::select! {
            () = worker.has_results() => {}
            () = tokio::time::sleep(MAX_HELD_TIME), if self.holds_rows() => {}
        }
    }
}

fn color(worker: &mut Option<Worker>, row: &mut Line) {
    if row.awaits_colors() {
        worker.get_or_insert_with(Worker::start).color(row);
    }
}
