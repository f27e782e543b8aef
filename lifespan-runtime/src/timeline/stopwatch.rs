//! Times the steps of a run, if anyone asked for its timelines.

use tokio::time::Instant;

use super::path::concurrent_plan;
use super::sheet::{Entry, Lap, Sheet};
use super::{Story, Timeline};
use crate::Phase;
use crate::control::Cause;
use crate::journal::{shielded, to_stderr};
use crate::plan::{NodeId, Table};
use crate::run::Run;
use crate::sync::Mutex;

pub(crate) type OnTimeline = Box<dyn FnMut(Timeline) + Send>;

pub(crate) struct Stopwatch(Option<Box<Recorder>>);

struct Recorder {
    print: bool,
    on_timeline: Mutex<Option<OnTimeline>>,
    sheet: Mutex<Sheet>,
}

/// Ends the lap when it is dropped.
pub(crate) struct Timing<'s>(&'s Recorder, usize);

impl Drop for Timing<'_> {
    fn drop(&mut self) {
        self.0.sheet.lock().entries[self.1].to = Some(Instant::now());
    }
}

impl Stopwatch {
    pub(crate) fn new(table: fn() -> Table, on_timeline: Option<OnTimeline>, print: bool) -> Self {
        Self((print || on_timeline.is_some()).then(|| {
            Box::new(Recorder {
                print,
                on_timeline: Mutex::new(on_timeline),
                sheet: Mutex::new(Sheet::new(concurrent_plan(table()))),
            })
        }))
    }

    pub(crate) fn time(&self, lap: Lap, node: NodeId) -> Option<Timing<'_>> {
        let recorder = self.0.as_deref()?;
        let entries = &mut recorder.sheet.lock().entries;
        entries.push(Entry { lap, node, from: Instant::now(), to: None });
        Some(Timing(recorder, entries.len() - 1))
    }

    pub(crate) fn stopping(&self, run: &Run, cause: Cause) {
        let Some(recorder) = &self.0 else { return };
        if run.board.phase() == Phase::Starting {
            let failed = cause == Cause::Failure;
            let story = if failed { Story::FailedToStart } else { Story::Interrupted };
            recorder.report(|sheet| sheet.start(run, story));
        }
        recorder.sheet.lock().began = Instant::now();
    }

    pub(crate) fn requests_ended(&self) {
        if let Some(recorder) = &self.0 {
            recorder.sheet.lock().requests_ended = Some(Instant::now());
        }
    }

    pub(crate) fn entered(&self, run: &Run, phase: Phase) {
        let Some(recorder) = &self.0 else { return };
        match phase {
            Phase::Starting | Phase::Draining => {}
            Phase::Ready => recorder.report(|sheet| sheet.start(run, Story::Started)),
            Phase::Stopping => recorder.sheet.lock().stopping = Some(Instant::now()),
            Phase::Releasing => recorder.sheet.lock().releases_begin(run),
            Phase::Stopped => {
                recorder.report(|sheet| sheet.stop(run));
                // What it captured should not live as long as some handle does.
                let on_timeline = recorder.on_timeline.lock().take();
                shielded(|| drop(on_timeline));
            }
        }
    }
}

impl Recorder {
    fn report(&self, draw: impl FnOnce(&Sheet) -> Timeline) {
        let timeline = draw(&self.sheet.lock());
        if self.print {
            to_stderr(&timeline);
        }
        if let Some(on_timeline) = &mut *self.on_timeline.lock() {
            shielded(|| on_timeline(timeline));
        }
    }
}
