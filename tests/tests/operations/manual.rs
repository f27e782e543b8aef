//! The timelines and the plans that the docs show are what the library draws.

use lifespan::{Task, lifespan};

use crate::timelines::timelines_of;
use crate::work;

const MANUAL: &str = include_str!("../../../docs/operations.md");
const PAGES: &[&str] = &[MANUAL, include_str!("../../../README.md")];

/// The steps are sleeps, so that the drawing is the same on every machine.
#[lifespan]
struct AppState {
    #[input]
    config: (),
    #[resource(acquire = work(180).await, release = work(60).await, after = [config])]
    db: (),
    #[resource(acquire = work(90).await, release = work(10).await, after = [config])]
    cache: (),
    #[resource(acquire = work(130).await, release = work(40).await, after = [config])]
    queue: (),
    #[resource(acquire = work(240).await, after = [db])]
    search: (),
    #[task(run = { stop.await; work(90).await }, after = [db, queue])]
    outbox: Task,
}

#[track_caller]
fn assert_shown(pages: &[&str], language: &str, drawing: &str) {
    let block = format!("```{language}\n{}\n```", drawing.trim_end());
    assert!(pages.iter().all(|page| page.contains(&block)), "the docs should have\n{block}");
}

#[tokio::test(start_paused = true)]
async fn the_timelines_are_real() {
    let a_request = async |app: lifespan::Handle<'_, AppState>| {
        lifespan::Handle::spawn(&app, async |_| work(120).await);
    };
    let run = async |builder: lifespan::Builder<_>| builder.scope(a_request).await;
    let [start, stop] = timelines_of(AppState::builder(()), run).await;
    assert_shown(PAGES, "text", &format!("{start}\n{stop}"));
}

#[test]
fn the_plan_as_text_is_real() {
    assert_shown(&[MANUAL], "text", &AppState::plan().to_string());
}

#[test]
fn the_plan_as_mermaid_is_real() {
    assert_shown(&[MANUAL], "mermaid", &AppState::plan().mermaid());
}
