//! The vocabulary: field attributes, their keys, and the names that expressions are given.

use std::fmt;

/// A field's attribute.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Input,
    Resource,
    Task,
    Hook,
    Mount,
    PerRequest,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Input, Self::Resource, Self::Task, Self::Hook, Self::Mount, Self::PerRequest];

    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Resource => "resource",
            Self::Task => "task",
            Self::Hook => "hook",
            Self::Mount => "mount",
            Self::PerRequest => "per_request",
        }
    }

    pub fn keys(self) -> &'static [Key] {
        use Key::*;
        match self {
            Self::Input => &[FromRef],
            Self::Resource => &[
                Acquire,
                With,
                Release,
                Check,
                Timeout,
                ReleaseTimeout,
                CheckTimeout,
                Retry,
                When,
                OnError,
                Reload,
                ReloadEvery,
                ReloadOn,
                OnChange,
                Blocking,
                Take,
                After,
                FromRef,
            ],
            Self::Task => &[
                Run, Every, At, Zone, FirstAfter, Jitter, Timeout, Claim, Workers, Once, StopEarly,
                When, OnError, OnChange, Blocking, Take, After,
            ],
            Self::Hook => &[
                OnStartup,
                OnDrain,
                OnShutdown,
                Timeout,
                ReleaseTimeout,
                When,
                OnChange,
                Blocking,
                After,
            ],
            Self::Mount => &[With, Retry, When, OnError, OnChange, Take, After],
            Self::PerRequest => &[Acquire, With, Release, Timeout, ReleaseTimeout, Shared, After],
        }
    }

    /// The values that `on_error` or `on_change` may have on this kind of field.
    pub fn choices(self, key: Key) -> &'static [Choice] {
        use Choice::*;
        match (key, self) {
            (Key::OnError, Self::Resource) => &[Degrade, Restart],
            (Key::OnError, Self::Mount) => &[Degrade],
            (Key::OnError, _) => &[Restart, Skip],
            (_, Self::Resource | Self::Task) => &[Rebuild, Keep],
            _ => &[Keep],
        }
    }

    /// The key whose expression starts the field, unless a provider does.
    pub fn start(self) -> Option<Key> {
        self.keys().first().copied().filter(|_| self != Self::Input)
    }

    /// The key that `word` stands for in other libraries.
    pub fn synonym(self, word: &str) -> Option<Key> {
        let key = match word {
            "init" | "new" | "create" | "build" | "setup" | "start" | "startup" => self.start()?,
            "cleanup" | "close" | "drop" | "teardown" | "stop" | "shutdown" => self.end(),
            "provider" | "using" => Key::With,
            "health" | "health_check" | "ready" => Key::Check,
            "if" | "enabled" | "condition" => Key::When,
            "retries" | "attempts" => Key::Retry,
            "interval" | "period" => Key::Every,
            "cron" | "schedule" => Key::At,
            "tz" | "timezone" | "time_zone" => Key::Zone,
            "delay" | "initial_delay" => Key::FirstAfter,
            "lock" | "singleton" | "leader" => Key::Claim,
            "refresh" | "reloadable" | "hot_reload" => Key::Reload,
            "refresh_every" | "ttl" => Key::ReloadEvery,
            "watch" => Key::ReloadOn,
            "on_reload" | "rebuild" | "keep" => Key::OnChange,
            "from_state" | "state" | "substate" => Key::FromRef,
            "read_only" | "readonly" => Key::Shared,
            "depends_on" | "deps" | "requires" => Key::After,
            _ => return None,
        };
        self.keys().contains(&key).then_some(key)
    }

    /// Whether the first value of `key` holds for the whole run, even if its field is built again.
    pub fn evaluates_once(self, key: Key) -> bool {
        matches!(key, Key::When | Key::ReloadEvery | Key::ReloadOn)
            || self == Self::Task && key.is_setting()
    }

    /// The key whose expression ends the field.
    pub fn end(self) -> Key {
        if self == Self::Hook { Key::OnShutdown } else { Key::Release }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#[{}]", self.name())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Acquire,
    Release,
    Check,
    Run,
    OnStartup,
    OnDrain,
    OnShutdown,
    With,
    When,
    Timeout,
    ReleaseTimeout,
    CheckTimeout,
    Retry,
    Every,
    At,
    Zone,
    FirstAfter,
    Jitter,
    Claim,
    StopEarly,
    Workers,
    OnError,
    Reload,
    ReloadEvery,
    ReloadOn,
    OnChange,
    Blocking,
    Once,
    Take,
    After,
    Shared,
    FromRef,
}

impl Key {
    /// Every spelling, with an example of its use. A key's first spelling is its name.
    const SPELLINGS: [(&str, Self, &str); 34] = [
        ("acquire", Self::Acquire, "acquire = connect().await?"),
        ("release", Self::Release, "release = value.close().await"),
        ("check", Self::Check, "check = value.ping().await?"),
        ("run", Self::Run, "run = work(stop).await?"),
        ("on_startup", Self::OnStartup, "on_startup = warm_up().await?"),
        ("before_serving", Self::OnStartup, "before_serving = warm_up().await?"),
        ("on_drain", Self::OnDrain, "on_drain = registry.leave().await?"),
        ("on_shutdown", Self::OnShutdown, "on_shutdown = flush().await?"),
        ("after_serving", Self::OnShutdown, "after_serving = flush().await?"),
        ("with", Self::With, "with = Child::builder()"),
        ("when", Self::When, "when = config.enabled"),
        ("timeout", Self::Timeout, "timeout = \"10s\""),
        ("release_timeout", Self::ReleaseTimeout, "release_timeout = \"10s\""),
        ("check_timeout", Self::CheckTimeout, "check_timeout = \"5s\""),
        ("retry", Self::Retry, "retry = 3"),
        ("every", Self::Every, "every = \"30s\""),
        ("at", Self::At, "at = \"0 3 * * *\""),
        ("zone", Self::Zone, "zone = \"Europe/Berlin\""),
        ("first_after", Self::FirstAfter, "first_after = \"5m\""),
        ("jitter", Self::Jitter, "jitter = \"30s\""),
        ("claim", Self::Claim, "claim = claims(db, \"billing\")"),
        ("stop_early", Self::StopEarly, "stop_early"),
        ("workers", Self::Workers, "workers = 4"),
        ("on_error", Self::OnError, "on_error = .."),
        ("reload", Self::Reload, "reload"),
        ("reload_every", Self::ReloadEvery, "reload_every = \"10m\""),
        ("reload_on", Self::ReloadOn, "reload_on = changes(path)?"),
        ("on_change", Self::OnChange, "on_change = .."),
        ("blocking", Self::Blocking, "blocking"),
        ("once", Self::Once, "once"),
        ("take", Self::Take, "take = [field]"),
        ("after", Self::After, "after = [field]"),
        ("shared", Self::Shared, "shared"),
        ("from_ref", Self::FromRef, "from_ref"),
    ];

    /// The keys that are evaluated just before their field starts, and only if `when` holds.
    pub const SETTINGS: [Self; 11] = [
        Self::Timeout,
        Self::ReleaseTimeout,
        Self::CheckTimeout,
        Self::Retry,
        Self::Every,
        Self::At,
        Self::Zone,
        Self::FirstAfter,
        Self::Jitter,
        Self::Workers,
        Self::ReloadEvery,
    ];

    /// The keys that make a reload acquire their field again.
    pub const RELOADS: [Self; 3] = [Self::Reload, Self::ReloadEvery, Self::ReloadOn];

    pub fn named(word: &str) -> Option<Self> {
        Self::SPELLINGS.iter().find(|(name, ..)| *name == word).map(|(_, key, _)| *key)
    }

    pub fn spellings(self) -> impl Iterator<Item = &'static str> {
        Self::SPELLINGS.iter().filter(move |(_, key, _)| *key == self).map(|(name, ..)| *name)
    }

    pub fn name(self) -> &'static str {
        self.spellings().next().unwrap_or_default()
    }

    pub fn example(self) -> &'static str {
        Self::SPELLINGS.iter().find(|(_, key, _)| *key == self).map_or("", |(.., example)| example)
    }

    pub fn is_setting(self) -> bool {
        self == Self::When || Self::SETTINGS.contains(&self)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A value of `on_error` or of `on_change`.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Degrade,
    Restart,
    Skip,
    Rebuild,
    Keep,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Degrade => "degrade",
            Self::Restart => "restart",
            Self::Skip => "skip",
            Self::Rebuild => "rebuild",
            Self::Keep => "keep",
        })
    }
}

/// A name that the library gives to some expressions.
#[derive(Clone, Copy, PartialEq)]
pub enum Supplied {
    Cx,
    Stop,
    App,
    Request,
    Outcome,
}

impl Supplied {
    pub fn named(word: &str) -> Option<Self> {
        Some(match word {
            "cx" => Self::Cx,
            "stop" => Self::Stop,
            "app" => Self::App,
            "request" => Self::Request,
            "outcome" => Self::Outcome,
            _ => return None,
        })
    }

    /// The only attribute and key whose expression may use this name. `request` may also be used
    /// where `with` takes the place of `acquire`.
    pub fn home(self) -> (Kind, Key) {
        match self {
            Self::Cx => (Kind::Resource, Key::Acquire),
            Self::Stop | Self::App => (Kind::Task, Key::Run),
            Self::Request => (Kind::PerRequest, Key::Acquire),
            Self::Outcome => (Kind::PerRequest, Key::Release),
        }
    }
}
