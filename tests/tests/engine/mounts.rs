//! One lifespan inside another.

use lifespan::{Handle, Task, lifespan};

use crate::script::Act::*;
use crate::script::{Script, Value, failures, report, secs, up_and_down};

#[lifespan]
struct Child {
    #[input]
    s: Script,
    #[input]
    given: Value,
    #[resource(acquire = s.step("+db").await?, release = s.step("-db").await?)]
    db: (),
    #[task(run = s.work("inner", stop).await?)]
    inner: Task,
}

#[lifespan]
struct Parent {
    #[input]
    s: Script,
    #[resource(acquire = s.step("+a").await?, release = s.step("-a").await?)]
    a: (),
    #[task(run = s.work("first", stop).await?)]
    first: Task,
    #[mount(with = { s.step("with").await?; Child::builder(*s, s.value("given")) })]
    child: Child,
    #[resource(acquire = s.step("+b").await?, release = s.note(format!("-b {}", child.given().name)))]
    b: (),
    #[task(run = s.work("last", stop).await?)]
    last: Task,
}

#[tokio::test(start_paused = true)]
async fn a_child_starts_and_stops_at_its_turn_and_its_tasks_run_with_the_parents() {
    let s = Script::new();
    up_and_down(Parent::builder(s)).await.unwrap();
    assert_eq!(
        s.timeline(),
        "+a, with, +db, +b, run first, run inner, run last; \
         10s stop last, stop inner, stop first, -b given, -db, drop given, -a"
    );
}

#[tokio::test(start_paused = true)]
async fn a_child_also_runs_alone() {
    let s = Script::new();
    up_and_down(Child::builder(s, s.value("given"))).await.unwrap();
    assert_eq!(s.events(), "+db, run inner, stop inner, -db, drop given");
}

#[tokio::test(start_paused = true)]
async fn a_failure_in_a_child_is_named_by_its_path_and_unwinds_both() {
    for (step, failure, events) in [
        ("with", "child acquire Error", "+a, with, -a"),
        ("+db", "child.db acquire Error", "+a, with, +db, drop given, -a"),
        ("+b", "b acquire Error", "+a, with, +db, +b, -db, drop given, -a"),
    ] {
        let s = Script::new().on(step, Fails);
        assert_eq!(failures(&up_and_down(Parent::builder(s)).await), [failure]);
        assert_eq!(s.events(), events);
    }
    let s = Script::new().on("run inner", Panics);
    assert_eq!(failures(&up_and_down(Parent::builder(s)).await), ["child.inner run Panic"]);
}

#[tokio::test(start_paused = true)]
async fn without_tasks_reaches_into_children() {
    let s = Script::new();
    up_and_down(Parent::builder(s).without_tasks()).await.unwrap();
    assert_eq!(s.events(), "+a, with, +db, +b, -b given, -db, drop given, -a");
}

#[tokio::test(start_paused = true)]
async fn a_replaced_mount_brings_its_own_replacements() {
    let s = Script::new();
    let child = Child::builder(s, s.value("other")).with_db(()).without_tasks();
    up_and_down(Parent::builder(s).with_child(child)).await.unwrap();
    assert_eq!(
        s.events(),
        "+a, +b, run first, run last, stop last, stop first, -b other, drop other, -a"
    );
}

#[tokio::test(start_paused = true)]
async fn a_setting_of_the_whole_run_on_a_childs_builder_fails_the_start() {
    let s = Script::new();
    let child = Child::builder(s, s.value("given")).stop_timeout(secs(1));
    assert_eq!(
        report(up_and_down(Parent::builder(s).with_child(child)).await),
        "Parent failed to start\n  - child (configure): \
         `stop_timeout` is for the whole run; call it on the outermost builder"
    );
    assert_eq!(s.events(), "drop given");
}

#[lifespan(concurrent)]
struct Switched {
    #[input]
    s: Script,
    #[input]
    enabled: bool,
    #[resource(acquire = { s.step("+ticket").await?; s.value("ticket") })]
    ticket: Value,
    #[mount(with = Child::builder(*s, ticket), take = [ticket], when = enabled)]
    child: Option<Child>,
    #[resource(acquire = s.step("+beside").await?)]
    beside: (),
    #[resource(acquire = s.note(format!("child is {}", child.is_some())))]
    user: (),
}

#[tokio::test(start_paused = true)]
async fn a_mount_composes_with_when_take_and_concurrent() {
    let s = Script::new().on("+ticket", Takes(1000)).on("+db", Takes(1000));
    up_and_down(Switched::builder(s, true)).await.unwrap();
    assert_eq!(
        s.timeline(),
        "+ticket, +beside; 1s +db; 2s child is true, run inner; 12s stop inner, -db, drop ticket"
    );

    let s = Script::new();
    let absent = Switched::builder(s, false).scope(async |app| app.child().is_none()).await;
    assert!(absent.unwrap());
    assert_eq!(s.events(), "+ticket, +beside, child is false, drop ticket");
}

#[tokio::test(start_paused = true)]
async fn a_type_mounted_twice_and_a_grandchild_are_each_their_own() {
    #[lifespan]
    struct Top {
        #[input]
        s: Script,
        #[mount(with = Parent::builder(*s).without_tasks())]
        parent: Parent,
        #[mount(with = Child::builder(*s, s.value("left")).without_tasks())]
        left: Child,
        #[mount(with = Child::builder(*s, s.value("right")).without_tasks())]
        right: Child,
    }

    let s = Script::new().on("-db", Works).on("-db", Fails).on("-db", Panics);
    let result = Top::builder(s)
        .scope(async |app| {
            let link = Handle::link(&app);
            assert_eq!(link.mount::<top::Right>().get().unwrap().given().name, "right");
            assert_eq!(app.left().given().name, "left");
            assert_eq!(app.parent().child().given().name, "given");
        })
        .await;
    assert_eq!(failures(&result), ["left.db release Error", "parent.child.db release Panic"]);
    assert!(s.events().ends_with("drop right, -db, drop left, -b given, -db, drop given, -a"));
}
