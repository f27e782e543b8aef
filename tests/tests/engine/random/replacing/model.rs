//! The promises about replaced values. That none is released while it is in use, by a handle or by
//! what was built from it, the [`World`] checks at each release.

use lifespan::{Error, FailureKind, Reloaded};

use super::super::case::Pace;
use super::case::Role;
use super::world::{Sight, Value, World, show};

/// What one extractor gave.
pub struct Glimpse {
    pub sight: Sight,
    pub through_a_struct: bool,
}

fn value_of(sight: &Sight, field: usize) -> Option<Value> {
    sight.iter().find(|(id, _)| *id == field)?.1
}

/// Equal plain data is as good as the same.
fn alike(one: Option<Value>, other: Option<Value>) -> bool {
    one.map(|it| it.content) == other.map(|it| it.content)
}

fn built_from(world: &World, value: Value) -> Sight {
    world.ledger().values[value.number].built_from.clone()
}

/// What has `rebuild` is published with what it was built from. A loss does not wait for that.
pub fn is_one_generation(world: &World, sight: &Sight) {
    let fields = &world.case.fields;
    for &(id, value) in sight {
        let follows = fields[id].rebuilds && !fields[id].plain && !fields[id].degrades;
        let Some(value) = value.filter(|_| follows) else { continue };
        for (mention, old) in built_from(world, value) {
            world.require(fields[mention].degrades || alike(old, value_of(sight, mention)), || {
                format!("s{id} was built from another s{mention} than that of {}", show(sight))
            });
        }
    }
}

pub fn a_request_sees_one_generation(world: &World, glimpses: &[Glimpse]) {
    for (one, other) in glimpses.iter().flat_map(|one| glimpses.iter().map(move |it| (one, it))) {
        for &(id, seen) in one.sight.iter().filter(|(_, seen)| seen.is_some()) {
            let Some(&(_, also)) = other.sight.iter().find(|(field, _)| *field == id) else {
                continue;
            };
            // A struct sees an absent value arrive, and still has one that is being restarted.
            let may_differ =
                also.is_none() && one.through_a_struct && world.case.fields[id].heals();
            world.require(seen == also || may_differ, || {
                format!("one request saw {} and {}", show(&one.sight), show(&other.sight))
            });
        }
    }
}

pub fn only_what_changed_is_replaced(
    world: &World,
    before: &Sight,
    after: &Sight,
    reloaded: &Reloaded,
) {
    let case = &world.case;
    let changed = |id| value_of(before, id) != value_of(after, id);
    for &(id, old) in before.iter().filter(|(id, _)| case.is_steady(*id)) {
        let spec = &case.fields[id];
        let has_news = before.iter().any(|(it, _)| case.mentions(spec, *it) && changed(*it));
        let is_acquired = spec.reloads || (spec.rebuilds && has_news);
        let is_right = match spec.plain && changed(id) {
            true => is_acquired && !alike(old, value_of(after, id)),
            false => spec.plain || changed(id) == is_acquired,
        };
        let is_named = reloaded.fields().any(|path| path == case.path(id));
        world.require(is_right && is_named == changed(id), || {
            format!("s{id} is wrong in a reload from {} to {}", show(before), show(after))
        });
    }
}

/// `first_new` is the number of the first value that the reload can have made.
pub fn a_failed_reload_changes_nothing(
    world: &World,
    before: &Sight,
    after: Option<Sight>,
    first_new: usize,
    error: &Error,
) {
    let case = &world.case;
    for &(id, old) in before.iter().filter(|(id, _)| case.is_steady(*id)) {
        let stayed = after.as_ref().is_none_or(|after| value_of(after, id) == old);
        world.require(stayed, || format!("a reload failed, but changed s{id}"));
    }
    let is_abandoned = error.failures()[0].kind() == FailureKind::Cancelled;
    let made = world.ledger().values.len();
    for number in first_new..made {
        let mut ledger = world.ledger();
        let entry = &mut ledger.values[number];
        entry.was_vetoed = case.is_steady(entry.field);
        let is_left = entry.was_vetoed && entry.releases == 0 && !case.fields[entry.field].plain;
        drop(ledger);
        world.require(!is_left || is_abandoned || case.pace == Pace::Instant, || {
            format!("a reload failed, but left #{number} unreleased")
        });
    }
}

/// Long after the storm, every field has a value, and all with `rebuild` have caught up.
pub fn everything_has_healed(world: &World, sight: &Sight) {
    for (id, spec) in world.case.fields.iter().enumerate() {
        let given = match spec.role {
            Role::Resource => value_of(sight, id).map(|value| built_from(world, value)),
            _ => world.ledger().given[id].clone(),
        };
        let Some(given) = given else {
            world.require(false, || format!("s{id} is not up in {}", show(sight)));
            continue;
        };
        let is_current = given.iter().all(|(mention, old)| alike(*old, value_of(sight, *mention)));
        world.require(is_current || !spec.rebuilds || spec.plain, || {
            format!("s{id} still has {} in {}", show(&given), show(sight))
        });
    }
}

/// When nothing is in progress, a value that is neither `current` nor in use has been released.
pub fn nothing_unreachable_lingers(world: &World, current: &Sight) {
    let case = &world.case;
    // The ledger does not know what plain data or a mount holds, or what a struct has seen arrive.
    let may_be_held = |id: usize| {
        let mut holders = case.fields.iter().filter(|spec| case.mentions(spec, id));
        let may_have_arrived = case.fields[id].degrades && case.overstays;
        let in_a_struct = case.fields[id].degrades && case.fields[id].parent.is_some();
        may_have_arrived || holders.any(|it| it.plain || it.role == Role::Mount || in_a_struct)
    };
    let lingers = world.ledger().values.iter().enumerate().position(|(number, entry)| {
        let is_current = value_of(current, entry.field).is_some_and(|it| it.number == number);
        let is_owed = entry.releases == 0 && !case.fields[entry.field].plain;
        is_owed && entry.users == 0 && !is_current && !may_be_held(entry.field)
    });
    world.require(lingers.is_none(), || {
        format!("nothing can reach {lingers:?}, which is not released")
    });
}

/// Neither a failed reload, nor a loss, nor the release of an old value ends or fails the run.
pub fn the_run_survives(world: &World, stopped_itself: bool, result: &Result<(), Error>) {
    let (case, may_stop_itself) = (&world.case, world.ledger().may_stop_itself);
    world.require(!stopped_itself || may_stop_itself, || format!("it stopped: {result:?}"));
    for failure in result.as_ref().err().map_or(&[][..], Error::failures) {
        let is_explained = match failure.kind() {
            FailureKind::Kept | FailureKind::Overstayed => case.overstays,
            _ => case.faults > 0.0 && (!case.calms_down || may_stop_itself),
        };
        world.require(is_explained, || format!("nothing explains `{failure}`"));
    }
}

pub fn each_value_was_released_once(world: &World) {
    let mut ledger = world.ledger();
    let wrong = ledger.values.iter().enumerate().filter_map(|(number, entry)| {
        if entry.releases != usize::from(!world.case.fields[entry.field].plain) {
            return Some(format!("#{number} was released {} times", entry.releases));
        }
        (entry.was_vetoed && entry.was_seen)
            .then(|| format!("#{number} was seen, but its reload failed"))
    });
    let wrong: Vec<_> = wrong.collect();
    ledger.broken.extend(wrong);
}
