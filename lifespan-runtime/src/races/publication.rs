//! Threads that take handles while new values are published.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use shuttle::future::block_on;
use shuttle::thread;

use super::{explore, fields_of, join, stop};
use crate::state::{Access, Newest, Pin, Reservation};
use crate::step::{Cell, Fields};
use crate::{Handle, Link, lifespan};

/// In each generation, both fields have its number.
#[lifespan(crate = crate)]
struct App {
    #[resource(acquire = 0, reload)]
    first: u32,
    #[resource(acquire = 0, reload)]
    second: u32,
}

type Cells = Vec<Option<Arc<dyn Cell>>>;

/// Those of the two fields, and that of the struct.
fn cells(fields: &Fields, number: u32) -> Cells {
    let mut cells = Cells::new();
    for (id, steps) in fields.steps.iter().enumerate() {
        let cell = (steps.cell)();
        cell.fill(match steps.assemble {
            Some(assemble) => assemble(&fields.mentions(id, &cells)),
            None => Box::new(number),
        });
        cells.push(Some(cell));
    }
    cells
}

fn start() -> (Arc<Access>, Reservation, Link<App>) {
    let (fields, links) = (fields_of::<App>(), Reservation::new());
    for (id, cell) in cells(&fields, 0).into_iter().flatten().enumerate() {
        fields.store.put(id, cell);
    }
    let (access, link) = (Access::new(fields, links.0, Arc::default()), Link::new(links.0, 0));
    links.open(&access);
    (access, links, link)
}

/// Gives the old cells.
fn publish(access: &Access, number: u32) -> Cells {
    let mut cells = cells(&access.fields, number);
    access.publish(&mut cells, None);
    cells
}

#[test]
fn no_thread_sees_the_old_generation_after_another_has_seen_the_new() {
    explore(|| {
        let (access, _links, link) = start();
        let newest_seen = Arc::new(AtomicU32::new(0));
        let look_with = |look: Box<dyn Fn() -> u32 + Send>| {
            let newest_seen = newest_seen.clone();
            thread::spawn(move || {
                for _ in 0..3 {
                    let (before, seen) = (newest_seen.load(SeqCst), look());
                    assert!(seen >= before, "generation {seen} was seen after {before}");
                    newest_seen.fetch_max(seen, SeqCst);
                }
            })
        };
        let whole = || link.handle::<App>().expect("it is up");
        let (held, running) = (whole(), Newest::new(whole()));
        let first = move || *link.field::<app::First>().expect("it is up");
        let threads = [
            look_with(Box::new(first)),
            look_with(Box::new(first)),
            look_with(Box::new(move || *Handle::latest(&held).second())),
            look_with(Box::new(move || *running.get().second())),
        ];
        publish(&access, 1);
        publish(&access, 2);
        join(threads);
    });
}

#[test]
fn a_pin_never_mixes_two_generations() {
    explore(|| {
        let (access, _links, link) = start();
        // Two threads of one request, which race for its first extraction.
        let pin = Arc::new(Pin::default());
        let other_pin = pin.clone();
        let first = thread::spawn(move || {
            *link.pinned::<app::key::First>(|| Some(&*other_pin)).expect("it is up")
        });
        let rest = thread::spawn(move || {
            let second = *link.pinned::<app::key::Second>(|| Some(&*pin)).expect("it is up");
            let whole = link.pinned::<App>(|| Some(&*pin)).expect("it is up");
            [second, *whole.first(), *whole.second()]
        });
        publish(&access, 1);
        publish(&access, 2);
        assert_eq!([first.join().expect("no panic"); 3], rest.join().expect("no panic"));
    });
}

#[test]
fn the_last_holder_of_an_old_value_wakes_its_release() {
    explore(|| {
        let (access, _links, link) = start();
        let handle = thread::spawn(move || {
            let held = Handle::hold(&link.field::<app::First>().expect("it is up"));
            thread::sleep(Duration::ZERO);
            drop((Handle::latest(&held), held));
        });
        // It holds the old value without ever having a handle to it.
        let request = thread::spawn(move || {
            let pin = Pin::default();
            drop(link.pinned::<app::key::Second>(|| Some(&pin)));
            pin.open();
        });
        let mut old = publish(&access, 1);
        // In reverse, since the struct holds its fields.
        while let Some(mut cell) = old.pop().flatten() {
            block_on(access.fields.store.once_let_go(|| Arc::get_mut(&mut cell).map(drop)));
        }
        join([handle, request]);
    });
}

#[test]
fn the_stop_waits_for_a_request_that_has_only_just_pinned() {
    explore(|| {
        let (access, links, link) = start();
        let request = thread::spawn(move || {
            let pin = Pin::default();
            drop(link.pinned::<app::key::First>(|| Some(&pin)));
        });
        stop(&access, links);
        for id in (0..3).rev() {
            assert!(access.fields.store.try_remove(id).is_ok(), "the stop ended too soon");
        }
        join([request]);
    });
}
