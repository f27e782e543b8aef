//! A random struct whose values can be replaced, and how rough its run will be.

use std::time::Duration;

use fastrand::Rng;

use super::super::case::Pace;

/// Not counting its input. The number is fixed because each has an extractor type.
pub const ROOT_FIELDS: usize = 7;

#[derive(Debug)]
pub struct Case {
    pub seed: u64,
    pub pace: Pace,
    /// In declaration order, each mount before its fields.
    pub fields: Vec<Spec>,
    /// The chance that a step goes wrong in the storm.
    pub faults: f32,
    pub storm: Duration,
    /// The storm passes before the stop, so that all can heal.
    pub calms_down: bool,
    /// One handle is kept until the run has given its result.
    pub overstays: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Resource,
    Task,
    Mount,
}

/// One field. Other fields are named by their position in [`Case::fields`].
#[derive(Debug, Default)]
pub struct Spec {
    pub role: Role,
    pub parent: Option<usize>,
    pub mentions: Vec<usize>,
    pub reloads: bool,
    pub reload_every: Option<Duration>,
    pub degrades: bool,
    pub restarts: bool,
    pub rebuilds: bool,
    pub keeps: bool,
    /// It has no release, and often comes out equal.
    pub plain: bool,
    pub checks: bool,
    pub helpers: usize,
    pub retries: u32,
}

impl Spec {
    pub fn heals(&self) -> bool {
        self.degrades || self.restarts
    }
}

impl Case {
    pub fn random(seed: u64, pace: Pace) -> Self {
        let (rng, is_timed) = (&mut Rng::with_seed(seed), pace == Pace::Timed);
        let mut case = Self {
            seed,
            pace,
            fields: Vec::new(),
            faults: rng.choice([0.0, 0.05, 0.1, 0.25]).unwrap(),
            storm: Duration::from_millis(if is_timed {
                rng.u64(0..200) * 50
            } else {
                rng.u64(0..8)
            }),
            calms_down: is_timed && rng.bool(),
            overstays: is_timed && rng.u8(..4) == 0,
        };
        for _ in 0..ROOT_FIELDS {
            let id = case.fields.len();
            case.add(rng, None);
            if case.fields[id].role == Role::Mount {
                (0..rng.usize(1..4)).for_each(|_| case.add(rng, Some(id)));
            }
        }
        case
    }

    fn add(&mut self, rng: &mut Rng, parent: Option<usize>) {
        let role = match rng.u8(..7) {
            0 => Role::Task,
            1 if parent.is_none() => Role::Mount,
            _ => Role::Resource,
        };
        let mut spec = Spec { role, parent, ..Spec::default() };
        let earlier = self.members(parent).filter(|id| self.fields[*id].role != Role::Task);
        spec.mentions = earlier.filter(|_| rng.u8(..3) == 0).collect();
        if role == Role::Resource {
            spec.reloads = rng.u8(..3) == 0;
            let has_timer = spec.reloads && self.pace == Pace::Timed && rng.u8(..6) == 0;
            spec.reload_every = has_timer.then_some(Duration::from_secs(4));
            let on_error = rng.u8(..7);
            (spec.degrades, spec.restarts) = (on_error == 0, on_error == 1);
            spec.plain = rng.u8(..4) == 0;
            spec.checks = rng.u8(..3) == 0;
            let has_helpers = !spec.plain && (spec.heals() || rng.u8(..4) == 0);
            spec.helpers = if has_helpers { rng.usize(1..3) } else { 0 };
            spec.retries = rng.choice([0, 0, 1, 2]).unwrap();
        }
        let must_choose = spec.mentions.iter().any(|id| self.is_replaceable(*id));
        spec.keeps = must_choose && !spec.reloads && (role == Role::Mount || rng.u8(..4) == 0);
        spec.rebuilds = spec.reloads || (must_choose && !spec.keeps);
        self.fields.push(spec);
    }

    /// The fields of a mount or, for `None`, of the outermost struct.
    pub fn members(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        (0..self.fields.len()).filter(move |id| self.fields[*id].parent == parent)
    }

    fn is_replaceable(&self, id: usize) -> bool {
        let spec = &self.fields[id];
        (spec.role == Role::Resource && (spec.rebuilds || spec.heals()))
            || self.members(Some(id)).any(|id| self.is_replaceable(id))
    }

    /// Only `link.reload()` can change it, so each change has a known cause.
    pub fn is_steady(&self, id: usize) -> bool {
        let spec = &self.fields[id];
        let sources = spec.mentions.iter().copied().filter(|_| spec.rebuilds);
        !spec.heals()
            && spec.reload_every.is_none()
            && sources.chain(self.members(Some(id))).all(|id| self.is_steady(id))
    }

    /// Whether `spec` mentions the field, or the mount that has it.
    pub fn mentions(&self, spec: &Spec, id: usize) -> bool {
        spec.mentions.iter().any(|it| *it == id || Some(*it) == self.fields[id].parent)
    }

    /// As a reload names it.
    pub fn path(&self, id: usize) -> String {
        self.fields[id].parent.map_or(format!("s{id}"), |mount| format!("s{mount}.s{id}"))
    }
}
